//! The state of one step that the classification of an input or a result reads.

use super::accumulated_error::AccumulatedError;
use super::difference_graph::DifferenceGraph;
use super::error_bound::{GROWTH_FACTOR, compute_base_bound};
use super::matched_step::MatchedStep;
use super::undumped_error::UndumpedErrorModel;
use crate::compare::arguments::find_changed_argument;
use crate::compare::calls::{GraphPair, classify_parameter};
use crate::compare::matching::{CallPair, TensorPair};
use crate::compare::measurement::{RelativeError, TensorDifference};
use crate::compare::precision::{
    find_coarsest_dtype, get_computed_dtype, get_epsilon, is_narrower,
};
use crate::compare::sides::Sides;
use dump_api::{ComparedBy, PairVerdict};
use dump_core::DType;
use dump_core::model::TensorId;
use dump_graph::{StepGraph, VariableKind};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

/// A narrower dtype in at most one of this many tensors is an exception, and not a policy.
const MIN_TENSORS_PER_NARROWING: usize = 3;

/// The error between the reference and its rerun, by the reference's tensor.
pub type RerunErrors = HashMap<TensorId, RelativeError>;

pub struct StepContext<'a> {
    pub graphs: GraphPair<'a>,
    pub step: MatchedStep<'a>,
    /// Whether the user's tolerance replaces the error bounds.
    pub has_tolerance: bool,
    pub rerun_errors: &'a RerunErrors,
    /// The state after the previous step.
    pub previous: &'a AccumulatedError,
    /// The state after the calls that are classified so far.
    pub accumulated: AccumulatedError,
    /// The tensors so far that differ by more than rounding.
    pub differing: DifferenceGraph,
    /// The fingerprints of the unequal pairs so far that agree.
    pub accepted_pairs: HashSet<u64>,
    pub undumped: UndumpedErrorModel,
    /// Whether the runs use the same dtypes, except that a few tensors of the target are narrower.
    pub has_isolated_narrowing: bool,
    /// By the target's tensor.
    differences: Vec<Option<&'a TensorDifference>>,
    batch_fingerprints: HashSet<u64>,
}

impl<'a> StepContext<'a> {
    pub fn new(
        step: MatchedStep<'a>,
        has_tolerance: bool,
        previous: &'a AccumulatedError,
        rerun_errors: &'a RerunErrors,
    ) -> Self {
        let (graphs, pairs) = (step.matching.graphs, step.pairs);
        let mut accumulated = previous.clone();
        let dtypes = Sides::from_fn(|side| {
            // All iterations run the same graphs, so only the first reads the graph files.
            let declared = if previous.iteration.is_none() {
                find_coarsest_graph_dtype(graphs[side])
            } else {
                None
            };
            let records = graphs[side].step().table.records().iter();
            // Equal tensors add no rounding error, however few digits they have. A float32 run of
            // bfloat16 weights has such embeddings.
            let unequal = (pairs.iter().flat_map(|pair| &pair.tensors))
                .filter(|tensor| tensor.difference.is_unequal)
                .map(|tensor| get_computed_dtype(&graphs[side].get_tensor(tensor.ids[side])));
            let recorded = records.map(|record| record.declared_dtype.or(record.dtype));
            let recorded = recorded.chain(unequal);
            let measured = pairs
                .iter()
                .flat_map(CallPair::iter_differences)
                .map(|difference| difference.dtypes[side]);
            find_coarsest_dtype(recorded.chain(measured).chain([declared]))
        });
        accumulated.has_dtype_difference |= dtypes.are_known_to_differ();
        accumulated.coarsest_dtype =
            find_coarsest_dtype([dtypes.target, dtypes.reference, previous.coarsest_dtype]);
        let undumped = UndumpedErrorModel::new(step, &accumulated);
        accumulated.iteration = graphs.target.step().id.iteration;

        let mut differences = vec![None; graphs.target.step().table.records().len()];
        let mut batch_fingerprints = HashSet::default();
        for pair in pairs {
            for tensor in &pair.tensors {
                differences[tensor.ids.target.index()] = Some(&tensor.difference);
            }
            if classify_parameter(graphs.target.get_call(pair.ids.target))
                == Some(VariableKind::Batch)
            {
                batch_fingerprints
                    .extend(pair.iter_differences().map(TensorDifference::compute_fingerprint));
            }
        }
        let narrower_count = differences
            .iter()
            .flatten()
            .filter(|difference| is_narrower(difference.dtypes))
            .count();
        Self {
            graphs,
            step,
            has_tolerance,
            rerun_errors,
            previous,
            has_isolated_narrowing: !accumulated.has_dtype_difference
                && narrower_count * MIN_TENSORS_PER_NARROWING < differences.len(),
            accumulated,
            differing: DifferenceGraph::default(),
            accepted_pairs: HashSet::default(),
            undumped,
            differences,
            batch_fingerprints,
        }
    }

    pub fn find_difference(&self, target_tensor: TensorId) -> Option<&'a TensorDifference> {
        self.differences[target_tensor.index()]
    }

    /// Whether an earlier pair that agrees has the same elements on both sides.
    pub fn is_accepted(&self, difference: &TensorDifference) -> bool {
        self.accepted_pairs.contains(&difference.compute_fingerprint())
    }

    /// Returns the error that rounding explains in a result that is already classified.
    pub fn get_noise(&self, result: TensorId) -> RelativeError {
        match (self.differing.find_node(result), self.find_difference(result)) {
            (Some(node), _) => self.differing.nodes[node].noise,
            (None, Some(difference)) => difference.error,
            (None, None) => self.accumulated.get_level(),
        }
    }

    pub fn has_changed_argument(&self, call: &CallPair) -> bool {
        find_changed_argument(self.graphs, call.ids).is_some()
    }

    /// Whether the pair has the same elements as a saved part of the batch.
    pub fn is_batch(&self, difference: &TensorDifference) -> bool {
        self.batch_fingerprints.contains(&difference.compute_fingerprint())
    }

    /// Returns the error that earlier iterations may have left in a weight of this size.
    pub fn estimate_weight_error(&self, difference: &TensorDifference) -> RelativeError {
        let measured = self.previous.get_error_by_size(difference.get_element_count());
        measured.max(RelativeError::splat(self.undumped.weight_drift))
    }

    /// Returns the verdict on a difference that requires no error bound.
    pub fn find_trivial_verdict(&self, difference: &TensorDifference) -> Option<PairVerdict> {
        if difference.compared_by == ComparedBy::Nothing {
            Some(PairVerdict::Unknown)
        } else if difference.has_shape_mismatch() {
            Some(PairVerdict::ShapeMismatch)
        } else if !difference.is_unequal {
            Some(PairVerdict::Identical)
        } else if self.has_tolerance && !difference.exceeds_tolerance {
            Some(PairVerdict::Rounding)
        } else {
            None
        }
    }

    /// Attributes an accepted difference to rounding or to an earlier divergence.
    pub fn classify_accepted(&self, difference: &TensorDifference) -> PairVerdict {
        let Some(level) = self.accumulated.level_at_divergence else {
            return PairVerdict::Rounding;
        };
        let epsilon = get_epsilon(self.accumulated.coarsest_dtype, difference.compared_by);
        if self.has_tolerance || difference.error.l2 > GROWTH_FACTOR * (level + epsilon) {
            PairVerdict::Propagated
        } else {
            PairVerdict::Rounding
        }
    }

    /// Returns the base bound of `pair`. The rerun's error counts as an input error.
    pub fn compute_bound(
        &self,
        pair: &TensorPair,
        input_error: RelativeError,
        dtype: Option<DType>,
    ) -> RelativeError {
        let rerun_error = self.rerun_errors.get(&pair.ids.reference).copied().unwrap_or_default();
        compute_base_bound(&pair.difference, input_error.max(rerun_error), dtype)
    }

    /// Returns `bound` for the report, unless the user's tolerance replaces it.
    pub fn get_reported_bound(&self, bound: RelativeError) -> Option<f32> {
        if self.has_tolerance { None } else { Some(bound.l2 as f32) }
    }
}

/// Returns the coarsest output type of any node, dumped or not, in the graphs of the step's calls.
fn find_coarsest_graph_dtype(graph: &StepGraph<'_>) -> Option<DType> {
    let nodes = graph.step().table.calls().filter_map(|call| graph.structure().get_node(call));
    let compiled_graphs =
        nodes.map(|node| node.graph).unique_by(|&graph| std::ptr::from_ref(graph));
    find_coarsest_dtype(
        compiled_graphs.flat_map(|graph| &graph.nodes).map(|node| node.output.dtype),
    )
}
