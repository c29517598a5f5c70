//! What the passes of matching know about a pair of steps.

use super::call_pair::{CallPair, MatchBasis, TensorPair};
use super::labels::{CallLabel, label_calls};
use super::pair_meter::PairMeter;
use super::tensors::match_tensors;
use crate::compare::calls::{CallInfo, GraphPair, get_calls};
use crate::compare::links::{LinkEvidence, StepLinks};
use crate::compare::measurement::TensorSignature;
use crate::compare::options::CompareOptions;
use crate::compare::sides::{Side, Sides};
use dump_core::Stat;
use dump_core::model::{CallId, Tensor, TensorId};
use dump_store::TaskContext;
use parking_lot::Mutex;
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

pub struct MatchContext<'a> {
    pub graphs: GraphPair<'a>,
    pub task: &'a TaskContext,
    pub meter: PairMeter<'a>,
    /// The rules of the user's map that apply to a call of the target.
    pub applied_rules: BTreeSet<String>,
    /// By call. `None` for a call that the options exclude.
    labels: Sides<Vec<Option<CallLabel>>>,
    links: Sides<OnceLock<Arc<StepLinks>>>,
}

impl<'a> MatchContext<'a> {
    pub fn new(graphs: GraphPair<'a>, options: &CompareOptions, task: &'a TaskContext) -> Self {
        let applied_rules = Mutex::default();
        let labels =
            Sides::from_fn(|side| label_calls(graphs[side], side, options, &applied_rules));
        Self {
            graphs,
            task,
            meter: PairMeter::new(graphs, options.tolerance.unwrap_or_default(), task),
            applied_rules: applied_rules.into_inner(),
            labels,
            links: Sides::default(),
        }
    }

    /// Iterates over the calls that the options include.
    pub fn iter_calls(&self, side: Side) -> impl DoubleEndedIterator<Item = CallId> {
        let labels = self.labels[side].iter().enumerate();
        labels.filter(|(_, label)| label.is_some()).map(|(index, _)| CallId::from_index(index))
    }

    pub fn is_included(&self, side: Side, call: CallId) -> bool {
        self.labels[side][call.index()].is_some()
    }

    /// Panics if the options exclude `call`.
    pub(super) fn get_label(&self, side: Side, call: CallId) -> &CallLabel {
        self.labels[side][call.index()].as_ref().expect("only included calls are compared")
    }

    /// Panics if the options exclude `call`.
    pub fn get_info(&self, side: Side, call: CallId) -> &CallInfo {
        &self.get_label(side, call).info
    }

    pub fn iter_results(&self, side: Side, call: CallId) -> impl Iterator<Item = Tensor<'a>> {
        let info = self.get_info(side, call);
        self.graphs[side].get_call(call).tensors().filter(|&tensor| info.is_result(tensor))
    }

    pub fn load_signature(&self, side: Side, tensor: TensorId) -> TensorSignature {
        self.meter.load_signature(side, self.graphs[side].get_tensor(tensor))
    }

    /// Returns the included calls that are not in `pairs`, in execution order.
    pub fn list_unmatched_calls(&self, pairs: &[CallPair]) -> Sides<Vec<CallId>> {
        Sides::from_fn(|side| {
            let mut is_matched = vec![false; self.labels[side].len()];
            for pair in pairs {
                is_matched[pair.ids[side].index()] = true;
            }
            self.iter_calls(side).filter(|call| !is_matched[call.index()]).collect()
        })
    }

    /// Returns the dataflow of `side`, which is built on first use. It reads the unmeasured tensors
    /// in parallel, so it must not be called from a parallel iterator.
    pub fn get_links(&self, side: Side) -> &Arc<StepLinks> {
        self.links[side].get_or_init(|| Arc::new(self.build_links(side, true)))
    }

    pub fn build_links(&self, side: Side, uses_graph_files: bool) -> StepLinks {
        let graph = self.graphs[side];
        let tensor_indices = (0..graph.step().table.records().len()).into_par_iter();
        let signatures = tensor_indices.map(|index| {
            let tensor = graph.get_tensor(TensorId::from_index(index));
            if !self.is_included(side, tensor.call().id()) {
                return None;
            }
            let signature = self.meter.load_signature(side, tensor);
            let is_known = signature.estimate_norm().is_some()
                || tensor.stats.get(Stat::Max).is_some()
                || tensor.checksum().is_some();
            if is_known { Some(signature) } else { None }
        });
        let infos = self.labels[side].iter().map(|label| Some(label.as_ref()?.info));
        StepLinks::new(&LinkEvidence {
            graph,
            uses_graph_files,
            infos: &infos.collect::<Vec<_>>(),
            signatures: &signatures.collect::<Vec<_>>(),
        })
    }

    /// Pairs and measures the tensors of two calls of one operator.
    pub(super) fn measure_calls(&self, ids: Sides<CallId>, basis: MatchBasis) -> CallPair {
        let info = *self.get_info(Side::Target, ids.target);
        let mut pair = CallPair { ids, basis, info, tensors: Vec::new() };
        self.measure_other_tensors(&mut pair);
        pair
    }

    /// Pairs and measures the tensors that `pair`, whose calls have one operator, does not have yet.
    pub(super) fn measure_other_tensors(&self, pair: &mut CallPair) {
        let mut tensors =
            match_tensors(get_calls(self.graphs, pair.ids), pair.info.is_backward_hook);
        tensors.retain(|tensors| pair.find_tensor(tensors.target.id()).is_none());
        pair.tensors.reserve_exact(tensors.len());
        for &tensors in &tensors {
            pair.set_tensor(self.meter.measure_tensors(tensors));
        }
        // Measurement has cached the signatures, which tell whether the operands are commuted.
        if pair.iter_differences().any(|difference| difference.is_unequal)
            && self.meter.commute_operands(&mut tensors, &pair.info)
        {
            for &operands in &tensors[..2] {
                pair.set_tensor(self.meter.measure_tensors(operands));
            }
        }
    }

    pub(super) fn measure_tensors(&self, ids: Sides<TensorId>) -> TensorPair {
        self.meter.measure_tensors(Sides::from_fn(|side| self.graphs[side].get_tensor(ids[side])))
    }

    /// Pairs the calls of `result`, and none of their other tensors.
    pub(super) fn pair_owners(&self, result: TensorPair, basis: MatchBasis) -> CallPair {
        let ids = Sides::from_fn(|side| self.graphs[side].get_owner(result.ids[side]));
        let info = *self.get_info(Side::Target, ids.target);
        CallPair { ids, basis, info, tensors: vec![result] }
    }
}
