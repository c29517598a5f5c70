//! The list of non-finite values that have no impact.

use super::roots::find_roots;
use crate::diagnosis::findings::BenignCause;
use crate::diagnosis::messages::render_benign_cause;
use crate::diagnosis::steps::NonFiniteGraph;
use crate::diagnosis::steps::graph_queries::{
    find_invalid_probability, get_source, is_result_tensor,
};
use crate::diagnosis::tracing::PropagationGraph;
use crate::tensor_rows::locate_tensor;
use dump_api::{BenignNonFinite, BenignReason};
use dump_core::model::{Io, TensorId, TensorKey};
use foldhash::HashMap;

/// The number of entries that a report lists, at about 1 kB each. Further ones are only counted,
/// except skipped updates.
const MAX_LISTED_ENTRIES: usize = 500;

#[derive(Clone, Copy)]
pub struct EntryId(usize);

/// One entry covers the same tensor with the same reason in all steps of a run.
#[derive(Default)]
pub struct BenignValues {
    entries: Vec<BenignNonFinite>,
    /// The value is `None` for an entry that is counted but not listed.
    id_by_key: HashMap<(BenignReason, TensorKey), Option<EntryId>>,
}

impl BenignValues {
    /// Adds the values of a step in an iteration without a finding, and returns the listed entries.
    pub fn add_healthy_step(&mut self, graph: &NonFiniteGraph<'_>) -> Vec<EntryId> {
        let mut ids = Vec::new();
        for &tensor in graph.non_finite_tensors() {
            let record = graph.get_tensor(tensor);
            if record.io == Io::Output && !is_result_tensor(graph, tensor) {
                let cause = BenignCause::Uninitialized { op_type: record.call().op_type() };
                ids.extend(self.add_value(graph, tensor, cause));
            }
        }
        for root in find_roots(graph) {
            let cause = match root.absorber {
                Some(call) => BenignCause::Absorbed { op_type: graph.get_call(call).op_type() },
                None => BenignCause::Inert,
            };
            ids.extend(self.add_value(graph, root.tensor, cause));
        }
        ids
    }

    /// Adds the values of a step in an iteration with a finding, and returns the listed entries.
    /// There, only an absorbed Inf that is no part of the fault counts as benign.
    pub fn add_faulty_step(
        &mut self,
        graph: &NonFiniteGraph<'_>,
        propagation: &PropagationGraph,
    ) -> Vec<EntryId> {
        let mut ids = Vec::new();
        for root in find_roots(graph) {
            if let Some(absorber) = root.absorber
                && find_invalid_probability(graph, absorber).is_none()
                && !graph.get_non_finite(root.tensor).nan
                && !propagation.is_tainted(graph.step().id, graph.get_owner(root.tensor))
            {
                let cause = BenignCause::Absorbed { op_type: graph.get_call(absorber).op_type() };
                ids.extend(self.add_value(graph, root.tensor, cause));
            }
        }
        ids
    }

    /// Finds or adds the entry for `tensor`, and returns it if it is listed.
    pub fn add_value(
        &mut self,
        graph: &NonFiniteGraph<'_>,
        tensor: TensorId,
        cause: BenignCause<'_>,
    ) -> Option<EntryId> {
        let (record, reason) = (graph.get_tensor(tensor), cause.to_reason());
        *self.id_by_key.entry((reason, record.key())).or_insert_with(|| {
            ::tracing::debug!(criterion = ?cause, step = ?graph.step().id, ?tensor, "value is benign");
            if self.entries.len() >= MAX_LISTED_ENTRIES && reason != BenignReason::Skipped {
                return None;
            }
            let non_finite = graph.get_non_finite(tensor);
            self.entries.push(BenignNonFinite {
                location: locate_tensor(graph, record),
                non_finite,
                category: reason,
                reason: render_benign_cause(cause, non_finite).into(),
                source: get_source(graph, record.call().id()),
                step_count: 0,
            });
            Some(EntryId(self.entries.len() - 1))
        })
    }

    /// Records that the entries `ids` occur in `step_count` more steps.
    pub fn add_occurrences(&mut self, ids: &[EntryId], step_count: u64) {
        for id in ids {
            self.entries[id.0].step_count += step_count;
        }
    }

    /// Returns the number of entries, listed or not.
    pub fn get_total_count(&self) -> u64 {
        self.id_by_key.len() as u64
    }

    pub fn into_entries(self) -> Vec<BenignNonFinite> {
        self.entries
    }
}
