//! The tensors of the target that do not agree with the reference, and their dependencies.

use super::input_errors::Source;
use crate::compare::links::StepLinks;
use crate::compare::measurement::{RelativeError, TensorDifference};
use crate::compare::sides::Side;
use dump_core::model::{Tensor, TensorId};
use foldhash::HashMap;

/// A call that reduces an error by less than this factor has carried it, and not cancelled it.
pub(super) const MIN_CANCELLATION: f64 = 8.0;

/// The reason why a tensor does not agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DivergenceCriterion {
    /// It depends on a tensor that differs, and adds nothing to that.
    Inherited,
    /// No tensor of the reference is close to it.
    Unmatched,
    ShapeMismatch,
    /// It has no counterpart of its shape because an index differs by a near tie.
    Tie,
    /// It is outside the user's tolerance.
    OutsideTolerance,
    /// The error is infinite and that of the inputs is not: a new NaN, Inf or checksum difference.
    UnboundedError,
    ExceedsBound,
    /// A recomputation contradicts the result of this side, and confirms that of the other.
    WrongKernel(Side),
    /// From equal inputs, a few elements are wrong relative to their own magnitude.
    SparseOutliers,
    /// The result is its counterpart times a factor.
    ScaleError,
    /// A batch, weight or constant differs, and the error exceeds the reduced bound.
    ExternalInput,
    /// An argument differs, and the error exceeds the reduced bound.
    ChangedArgument,
    /// The call has a narrower dtype than its counterpart, and most other calls do not.
    NarrowerDtype,
    /// The call turns the rounding of its inputs into a material error.
    AmplifiedRounding,
}

pub struct DifferingTensor {
    pub tensor: TensorId,
    pub criterion: DivergenceCriterion,
    /// The indices of the earlier differing tensors that it depends on. An *origin* has none.
    pub sources: Vec<usize>,
    /// The relative L2 error, or `None` if the tensor has no counterpart.
    pub error: Option<f64>,
    /// Whether the call is at fault even if no sink differs.
    pub is_proven: bool,
    /// Whether a call that reads it has a result of many float elements that agrees.
    pub has_converged: bool,
    /// Whether a call that reads it has a scalar or a discrete result that agrees.
    pub may_be_concealed: bool,
    /// The error that rounding would explain.
    pub(super) noise: RelativeError,
    /// Whether the sides have used different operators since they last agreed.
    pub(super) is_restructured: bool,
    /// Whether the difference rests on statistics of inputs that were already unequal.
    pub(super) is_uncertain: bool,
}

impl DifferingTensor {
    pub(super) fn new(tensor: TensorId, criterion: DivergenceCriterion) -> Self {
        Self {
            tensor,
            criterion,
            sources: Vec::new(),
            error: None,
            is_proven: false,
            has_converged: false,
            may_be_concealed: false,
            noise: RelativeError::ZERO,
            is_restructured: false,
            is_uncertain: false,
        }
    }
}

#[derive(Default)]
pub struct DifferenceGraph {
    /// In execution order.
    pub nodes: Vec<DifferingTensor>,
    by_tensor: HashMap<TensorId, usize>,
    /// By the fingerprint of a pair.
    by_fingerprint: HashMap<u64, usize>,
    /// The results of hooked calls that no recorded call reads, by element count.
    unread_results: HashMap<u64, Vec<usize>>,
    /// The latest node, until a later result agrees.
    open_node: Option<usize>,
    /// The number of nodes before the latest result that agrees.
    settled_count: usize,
}

impl DifferenceGraph {
    pub fn find_node(&self, tensor: TensorId) -> Option<usize> {
        self.by_tensor.get(&tensor).copied()
    }

    pub fn find_source(&self, tensor: TensorId) -> Option<Source> {
        Some(Source { node: self.find_node(tensor)?, is_guessed: false })
    }

    /// Returns a node whose pair has the same elements on both sides as that of `difference`.
    pub fn find_equal_node(&self, difference: &TensorDifference) -> Option<usize> {
        self.by_fingerprint.get(&difference.compute_fingerprint()).copied()
    }

    /// Adds `node`, which has the pair `difference`, and returns its index.
    pub fn add_node(
        &mut self,
        mut node: DifferingTensor,
        difference: Option<&TensorDifference>,
        sources: &[Source],
    ) -> usize {
        let index = self.nodes.len();
        node.sources = sources.iter().map(|source| source.node).collect();
        node.error = difference.map(|difference| difference.error.l2);
        node.is_restructured |= difference.is_none();
        if !sources.is_empty() {
            node.is_uncertain = node.sources.iter().all(|&source| self.nodes[source].is_uncertain);
        }
        for &source in &node.sources {
            node.noise = node.noise.max(self.nodes[source].noise);
            node.is_restructured |= self.nodes[source].is_restructured;
        }
        // The fingerprint of a shape mismatch has only the element counts.
        if let Some(difference) = difference
            && !difference.has_shape_mismatch()
        {
            self.by_fingerprint.entry(difference.compute_fingerprint()).or_insert(index);
        }
        self.by_tensor.insert(node.tensor, index);
        self.open_node = Some(index);
        self.nodes.push(node);
        index
    }

    /// Makes `node` a candidate source of inputs that an unrecorded cast or view has produced.
    pub fn add_unread_result(&mut self, node: usize, element_count: u64) {
        self.unread_results.entry(element_count).or_default().push(node);
    }

    /// Returns the node that a matched call most likely depends on, if its inputs are unknown. A
    /// call without a counterpart is no evidence that anything differs.
    pub fn find_open_node(&self) -> Option<usize> {
        self.open_node.filter(|&node| self.nodes[node].error.is_some())
    }

    /// Returns the likely source of an input that has no producer and that does not agree.
    /// `is_matched` tells whether the input has a counterpart.
    pub fn guess_source(&mut self, input: &TensorDifference, is_matched: bool) -> Option<Source> {
        let unread = self.unread_results.get_mut(&input.get_element_count()).and_then(Vec::pop);
        let unread =
            unread.filter(|&node| node >= self.settled_count || self.nodes[node].error.is_some());
        let open = if is_matched { self.find_open_node() } else { self.open_node };
        Some(Source { node: unread.or(open)?, is_guessed: true })
    }

    /// Like [`Self::guess_source`], for an error that rounding would explain as well.
    pub fn guess_source_of_small_error(&mut self, input: &TensorDifference) -> Option<Source> {
        let unread = self.unread_results.get_mut(&input.get_element_count())?;
        let node = unread.pop_if(|&mut node| {
            self.nodes[node].error.is_some_and(|error| input.error.l2 * MIN_CANCELLATION >= error)
        })?;
        Some(Source { node, is_guessed: true })
    }

    /// Records that `input`, which has the pair `difference`, agrees.
    pub fn record_agreeing_input(
        &mut self,
        links: &StepLinks,
        input: Tensor<'_>,
        difference: &TensorDifference,
    ) {
        if self.nodes.is_empty() {
            return;
        }
        if let Some(producer) = links.find_producer(input.id()) {
            let source = self.find_source(producer);
            self.record_convergence(source.as_slice(), difference);
        } else if let Some(unread) = self.unread_results.get_mut(&difference.get_element_count())
            && unread.pop().is_some()
        {
            self.open_node = None;
        }
    }

    /// Records that the result of a hooked call agrees. Hooks run in program order, so the next
    /// unrecorded operator more likely reads this result than an earlier one.
    pub fn record_agreeing_result(&mut self, difference: &TensorDifference) {
        if difference.is_float() && difference.signatures.target.find_uniform_value().is_none() {
            self.open_node = None;
            self.settled_count = self.nodes.len();
        }
    }

    /// Records that the tensor of `difference` agrees although it depends on `sources`.
    pub fn record_convergence(&mut self, sources: &[Source], difference: &TensorDifference) {
        for source in sources.iter().filter(|source| !source.is_guessed) {
            if difference.is_float() && difference.signatures.target.find_uniform_value().is_none()
            {
                self.nodes[source.node].has_converged = true;
                self.open_node.take_if(|node| *node == source.node);
            } else {
                self.nodes[source.node].may_be_concealed = true;
            }
        }
    }
}
