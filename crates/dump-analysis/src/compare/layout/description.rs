//! Describes the layouts of a comparison, and what could not be merged.

use super::pairing::{PairedCall, PairedTensor};
use super::placement::Placement;
use super::search::TensorRole;
use super::shards::get_shard;
use super::topology::{DimensionKind, Stage};
use crate::compare::sides::{Side, Sides};
use crate::coverage::{format_ranges, prefix_reference};
use dump_api::{
    LayoutReport, MeshDimension, Message, ParallelLayout, Parallelism, SplitParameter, message,
};
use dump_core::model::CallKind;
use dump_store::Step;
use itertools::Itertools;
use std::sync::Arc;

/// The number of unmerged tensors that a report lists, and that its text names.
const MAX_LISTED_COUNT: usize = 100;
const MAX_NAMED_COUNT: usize = 5;

/// The outcome of merging one or more iterations.
#[derive(Clone)]
pub struct LayoutSummary {
    /// Those of the first iteration.
    pub(super) layouts: Sides<ParallelLayout>,
    pub(super) missing_ranks: Sides<Vec<u32>>,
    pub(super) unmerged: Vec<String>,
    /// Whether the sides agree on a tensor that they hold in shards of different shapes.
    pub(super) is_resharded: bool,
    /// The calls of each side, each counted once for all its ranks and micro-batches.
    pub(super) call_counts: Sides<u64>,
    pub(super) paired_call_count: u64,
    pub(super) merged_call_count: u64,
}

impl LayoutSummary {
    pub fn add_iteration(&mut self, other: &Self) {
        for side in Side::BOTH {
            self.call_counts[side] += other.call_counts[side];
            let ranks = self.missing_ranks[side].iter().merge(&other.missing_ranks[side]);
            self.missing_ranks[side] = ranks.dedup().copied().collect();
        }
        self.unmerged = self.unmerged.iter().chain(&other.unmerged).unique().cloned().collect();
        self.paired_call_count += other.paired_call_count;
        self.merged_call_count += other.merged_call_count;
    }

    pub fn build_report(&self) -> LayoutReport {
        let Sides { target: run, reference } = Sides::from_fn(|side| {
            if self.missing_ranks[side].is_empty() {
                return self.layouts[side].clone();
            }
            let description =
                message!("compare.layout.unknown", "unknown, since ranks are missing");
            ParallelLayout { description: vec![description], ..ParallelLayout::default() }
        });
        LayoutReport {
            run,
            reference,
            merged_calls: self.merged_call_count,
            local_calls: self.call_counts.target - self.merged_call_count,
            unmerged: self.unmerged.iter().take(MAX_LISTED_COUNT).cloned().collect(),
        }
    }

    /// Lists the reasons why the merged steps do not stand for the whole runs.
    pub fn list_gaps(&self) -> Vec<Message> {
        let mut gaps = Vec::new();
        for side in Side::BOTH.into_iter().filter(|&side| !self.missing_ranks[side].is_empty()) {
            let gap = message!(
                "compare.layout.missing_ranks",
                "The layouts differ, and no tensor can be merged without the ranks that are missing: %{ranks}.",
                ranks = format_ranges(&self.missing_ranks[side]),
            );
            gaps.push(match side {
                Side::Target => gap,
                Side::Reference => prefix_reference(gap),
            });
        }
        if !self.unmerged.is_empty() {
            let ellipsis = if self.unmerged.len() > MAX_NAMED_COUNT { ", …" } else { "" };
            gaps.push(message!(
                "compare.layout.unmerged",
                "Tensors and modules that could not be merged: %{count} (%{names}). Expert parallelism, \
                 interleaved pipeline stages and padded shards are unsupported.",
                count = self.unmerged.len(),
                names = self.unmerged.iter().take(MAX_NAMED_COUNT).join(", ") + ellipsis,
            ));
        }
        let call_count = self.call_counts.target.min(self.call_counts.reference);
        if gaps.is_empty()
            && (self.merged_call_count == 0 || 2 * self.paired_call_count < call_count)
        {
            gaps.push(message!(
                "compare.layout.few_merged_calls",
                "The layouts differ, and only %{merged} of %{calls} calls could be merged.",
                merged = self.merged_call_count,
                calls = call_count,
            ));
        }
        gaps
    }
}

/// `steps` and `stages` are those of `side`.
pub fn describe_layout(
    side: Side,
    steps: &[Arc<Step>],
    stages: &[Stage],
    pairs: &[PairedCall<'_>],
) -> ParallelLayout {
    let list_ranks =
        |stage: &Stage| stage.step_indices.iter().map(|&index| steps[index].id.rank).collect_vec();
    let mut layout = ParallelLayout {
        stages: stages.iter().map(list_ranks).collect(),
        micro_batches: stages[0].micro_batch_count as u32,
        parameters: list_split_parameters(side, steps, pairs),
        ..ParallelLayout::default()
    };
    let mut stride = 1;
    for (index, dimension) in stages[0].mesh.iter().enumerate() {
        let ranks = layout.stages[0].iter().step_by(stride).take(dimension.size).copied().collect();
        let first_stage = pairs.iter().filter(|pair| pair.calls[side].stage_index == 0);
        let parallelism = classify_dimension(side, stages[0].mesh.len() - index, first_stage);
        layout.dimensions.push(MeshDimension { parallelism, ranks });
        stride *= dimension.size;
    }
    layout.description = render_layout(&layout);
    layout
}

/// `index_from_end` is 1 for the last dimension, since micro-batches may precede the mesh.
fn classify_dimension<'a>(
    side: Side,
    index_from_end: usize,
    pairs: impl Iterator<Item = &'a PairedCall<'a>>,
) -> Parallelism {
    let (mut splits_model, mut splits_sequence) = (false, false);
    for pair in pairs {
        let dimensions = &pair.calls[side].dimensions;
        let index = dimensions.len() - index_from_end;
        let has_placement = |role: TensorRole, is_expected: fn(Placement) -> bool| {
            let mut tensors =
                pair.tensors.iter().filter(|tensor| tensor.role == role && !tensor.is_scalar());
            tensors.any(|tensor| is_expected(tensor.fit.layouts[side].placements[index]))
        };
        let is_split = |placement: Placement| placement.get_split_axis().is_some();
        let has_split_weight = has_placement(TensorRole::Weight, is_split);
        splits_model |= has_split_weight
            || (dimensions[index].kind == DimensionKind::Unknown
                && pair.agrees()
                && has_placement(TensorRole::Activation, |each| each == Placement::Sum));
        splits_sequence |= !has_split_weight
            && has_placement(TensorRole::Weight, |each| each == Placement::Replicated)
            && has_placement(TensorRole::Activation, is_split);
    }
    match (splits_model, splits_sequence) {
        (true, true) => Parallelism::TensorAndSequence,
        (true, false) => Parallelism::Tensor,
        (false, _) => Parallelism::Data,
    }
}

fn list_split_parameters(
    side: Side,
    steps: &[Arc<Step>],
    pairs: &[PairedCall<'_>],
) -> Vec<SplitParameter> {
    let describe = |pair: &PairedCall<'_>, weight: &PairedTensor| {
        let tensor = get_shard(steps, weight.grids[side].ids[0]);
        let placements = &weight.fit.layouts[side].placements;
        let &Placement::Split { axis, interleaving } =
            placements.iter().find(|each| each.get_split_axis().is_some())?
        else {
            return None;
        };
        let name = match tensor.arg() {
            Some(name) if pair.calls[side].kind == CallKind::Module => {
                format!("{}.{name}", pair.path)
            }
            _ => pair.path.clone(),
        };
        Some(SplitParameter {
            name,
            axis: axis as u32,
            blocks: interleaving.count_blocks(tensor.shape()?[axis]),
        })
    };
    let parameters = pairs.iter().flat_map(|pair| {
        let weights = pair.tensors.iter().filter(|tensor| tensor.role == TensorRole::Weight);
        weights.filter_map(|weight| describe(pair, weight))
    });
    parameters.unique_by(|parameter| parameter.name.clone()).collect()
}

fn render_layout(layout: &ParallelLayout) -> Vec<Message> {
    let mut messages = Vec::new();
    for MeshDimension { parallelism, ranks } in &layout.dimensions {
        let (size, ranks) = (ranks.len(), format_ranges(ranks));
        messages.push(match parallelism {
            Parallelism::Tensor => message!(
                "compare.layout.tensor",
                "tensor parallel %{size} on ranks %{ranks}",
                size = size,
                ranks = ranks
            ),
            Parallelism::TensorAndSequence => message!(
                "compare.layout.sequence",
                "tensor and sequence parallel %{size} on ranks %{ranks}",
                size = size,
                ranks = ranks
            ),
            Parallelism::Data => message!(
                "compare.layout.data",
                "data parallel %{size} on ranks %{ranks}",
                size = size,
                ranks = ranks
            ),
        });
    }
    if layout.stages.len() > 1 {
        let ranks = layout.stages.iter().map(format_ranges).join(" → ");
        messages.push(message!(
            "compare.layout.pipeline",
            "%{count} pipeline stages on ranks %{ranks}",
            count = layout.stages.len(),
            ranks = ranks
        ));
    }
    if messages.is_empty() {
        messages.push(message!("compare.layout.single", "one process"));
    }
    if layout.micro_batches > 1 {
        messages.push(message!(
            "compare.layout.micro_batches",
            "%{count} micro-batches",
            count = layout.micro_batches
        ));
    }
    messages
}
