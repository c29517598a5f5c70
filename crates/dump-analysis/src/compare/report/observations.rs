//! Collects the differences that are no divergence: restructured regions, ties and unused rules.

use crate::compare::calls::GraphPair;
use crate::compare::explanation::describe_region;
use crate::compare::options::CompareOptions;
use crate::compare::pair_table::PairTable;
use crate::compare::sides::Side;
use dump_api::{Message, Page, RestructuredRegion, message};
use itertools::Itertools;
use std::collections::BTreeSet;

const MAX_REGION_COUNT: usize = 20;

#[derive(Default)]
pub struct Observations {
    /// One example for each pair of operator lists, since every layer repeats it.
    regions: Vec<RestructuredRegion>,
    region_count: u64,
    tie: Option<Message>,
    loss_scale: Option<Message>,
    undecided: Option<Message>,
    unused_rules: BTreeSet<String>,
}

impl Observations {
    pub fn new(options: &CompareOptions) -> Self {
        let unused_rules = options.name_map.iter_rule_names().map(str::to_owned).collect();
        Self { unused_rules, ..Self::default() }
    }

    pub fn add_step(&mut self, table: &PairTable, graphs: GraphPair<'_>) {
        let trace = &table.result.trace;
        self.unused_rules.retain(|rule| !table.result.applied_rules.contains(rule));
        self.region_count += trace.restructured.len() as u64;
        for region in &trace.restructured {
            if self.regions.len() < MAX_REGION_COUNT
                && let Some(region) = describe_region(table, graphs, region)
                && !self.regions.iter().any(|known| {
                    known.operators == region.operators
                        && known.reference_operators == region.reference_operators
                })
            {
                self.regions.push(region);
            }
        }
        let step = graphs.target.step().id;
        if self.loss_scale.is_none() {
            self.loss_scale = describe_loss_scale(graphs);
        }
        if self.tie.is_none()
            && let Some(row) = trace.tie.and_then(|tie| table.find_row(Side::Target, tie))
        {
            self.tie = Some(message!(
                "compare.remark.tie",
                "Rounding decides a near tie in %{name} (step %{step}), which changes %{count} of \
                 its elements. That is no fault, though what depends on them differs.",
                name = table.get_call(row).op_name(),
                step = step,
                count = table.get_pair(row).difference.totals.differing_count,
            ));
        }
        if self.undecided.is_none()
            && let Some(finding) = &trace.finding
            && !finding.is_decided
        {
            self.undecided = Some(message!(
                "compare.gap.undecided",
                "%{name} (step %{step}) differs, and the runs have different operators. The dump \
                 does not show whether that has an effect: dump the inputs and outputs of all \
                 operators in that step.",
                name = graphs.target.get_tensor(finding.tensor).call().op_name(),
                step = step,
            ));
        }
        if self.undecided.is_none()
            && let Some(tensor) = trace.possible_rounding
        {
            self.undecided = Some(message!(
                "compare.gap.possible_rounding",
                "%{name} (step %{step}) differs. That is rounding if operators outside the dump \
                 compute in 16 bits in one run, which the dump does not show: keep the graph \
                 files, or dump all operators in that step.",
                name = graphs.target.get_tensor(tensor).call().op_name(),
                step = step,
            ));
        }
    }

    /// Returns the first difference that may or may not be a divergence.
    pub fn find_undecided(&self) -> Option<&Message> {
        self.undecided.as_ref()
    }

    pub fn list_regions(&self) -> Page<RestructuredRegion> {
        Page { total: self.region_count, items: self.regions.clone() }
    }

    pub fn list_remarks(&self) -> Vec<Message> {
        let mut remarks = self.tie.iter().chain(&self.loss_scale).cloned().collect_vec();
        if !self.unused_rules.is_empty() {
            remarks.push(message!(
                "compare.remark.unused_rules",
                "Rules of the map that match no name in the run: %{list}.",
                list = self.unused_rules.iter().join(", "),
            ));
        }
        remarks
    }
}

fn describe_loss_scale(graphs: GraphPair<'_>) -> Option<Message> {
    let factors = graphs.map(|graph| Some(graph.step().get_scaling()?.factor));
    Some(match factors.reference {
        Some(factor) => message!(
            "compare.remark.larger_loss_scale",
            "The loss scale is %{factor} times the reference's, so the reference's gradients are \
             multiplied by that.",
            factor = factor,
        ),
        None => message!(
            "compare.remark.smaller_loss_scale",
            "The reference's loss scale is %{factor} times this run's, so this run's gradients are \
             multiplied by that.",
            factor = factors.target?,
        ),
    })
}
