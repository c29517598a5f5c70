//! Indexes the non-finite tensors of a step.

use super::graph_queries::{
    is_after_forward, is_backward, is_hooked, is_result_tensor, is_saved_value, iter_calls,
};
use dump_core::NonFinite;
use dump_core::model::{CallId, TensorId, TensorKey};
use dump_graph::{InputLink, StepGraph, get_non_finite};
use dump_store::{Step, Store};
use foldhash::HashMap;
use itertools::Itertools;
use std::ops::Deref;
use std::sync::OnceLock;

/// An input that a call reads and that is non-finite.
#[derive(Clone, Copy)]
pub struct NonFiniteRead<'a> {
    pub input: &'a InputLink,
    /// The tensor that holds the value: the input's own, its producer's, or a saved variable.
    pub value: TensorId,
}

impl NonFiniteRead<'_> {
    /// Returns the input's own tensor if it was dumped, and `value` otherwise.
    pub fn get_nearest_tensor(self) -> TensorId {
        self.input.tensor.unwrap_or(self.value)
    }
}

/// A [`StepGraph`] with an index of its non-finite tensors.
///
/// A *product* is a non-finite tensor that holds the result of its call: an initialized output,
/// or an input that the call wrote in place.
pub struct NonFiniteGraph<'a> {
    graph: StepGraph<'a>,
    non_finite_tensors: Vec<TensorId>,
    products: Vec<TensorId>,
    last_backward_call: Option<CallId>,
    non_finite_by_key: OnceLock<HashMap<TensorKey, NonFinite>>,
}

impl<'a> NonFiniteGraph<'a> {
    pub fn new(store: &'a Store, step: Step) -> Self {
        let graph = StepGraph::new(store, step);
        // Every stage needs the dataflow. Build it here, where steps load in parallel.
        graph.dataflow();
        let (mut non_finite_tensors, mut products) = (Vec::new(), Vec::new());
        for tensor in
            graph.step().table.tensors().filter(|&tensor| get_non_finite(tensor).has_any())
        {
            non_finite_tensors.push(tensor.id());
            if is_result_tensor(&graph, tensor.id()) {
                products.push(tensor.id());
            }
        }
        let last_backward_call = iter_calls(&graph).rfind(|&call| is_backward(&graph, call));
        Self {
            graph,
            non_finite_tensors,
            products,
            last_backward_call,
            non_finite_by_key: OnceLock::new(),
        }
    }

    pub fn get_non_finite(&self, tensor: TensorId) -> NonFinite {
        get_non_finite(self.get_tensor(tensor))
    }

    /// In execution order.
    pub fn non_finite_tensors(&self) -> &[TensorId] {
        &self.non_finite_tensors
    }

    /// In execution order.
    pub fn products(&self) -> &[TensorId] {
        &self.products
    }

    pub fn get_products_before(&self, call: CallId) -> &[TensorId] {
        &self.products[..self.products.partition_point(|&tensor| self.get_owner(tensor) < call)]
    }

    pub fn get_products_of(&self, call: CallId) -> &[TensorId] {
        let end = self.products.partition_point(|&tensor| self.get_owner(tensor) <= call);
        &self.products[self.get_products_before(call).len()..end]
    }

    /// Iterates over the non-finite inputs of `call`, except those that are a kernel's workspace.
    pub fn iter_non_finite_reads(&self, call: CallId) -> impl Iterator<Item = NonFiniteRead<'_>> {
        let dataflow = self.dataflow();
        dataflow.iter_read_inputs(call).filter_map(move |input| {
            let value = dataflow.find_input_value(input)?;
            if !self.get_non_finite(value).has_any()
                || input.get_producer().is_some_and(|output| self.is_workspace(output))
            {
                return None;
            }
            Some(NonFiniteRead { input, value })
        })
    }

    /// Whether `output` is memory that a kernel reserves beside its results, as a batch
    /// normalization does for its gradient kernel.
    fn is_workspace(&self, output: TensorId) -> bool {
        !is_result_tensor(self, output)
            && !self.get_traits(self.get_owner(output)).access.are_all_outputs_uninitialized()
    }

    /// Whether `call` computes gradients, or can read them. A hook records the calls that unscale
    /// and clip gradients as forward calls, after the last backward call.
    pub fn handles_gradients(&self, call: CallId) -> bool {
        is_after_forward(self, call)
            || (is_hooked(self, call) && self.last_backward_call.is_some_and(|last| last < call))
    }

    /// Returns the calls that own or read a non-finite tensor, in execution order.
    pub fn list_affected_calls(&self) -> Vec<CallId> {
        let owners = self.non_finite_tensors.iter().map(|&tensor| self.get_owner(tensor));
        let reads = self.products.iter().flat_map(|&tensor| self.dataflow().iter_readers(tensor));
        owners.chain(reads.map(|input| input.call)).sorted_unstable().dedup().collect()
    }

    /// Whether the step has computing calls, and none of their tensors has a NaN or a +Inf.
    pub fn is_computation_healthy(&self) -> bool {
        let is_benign = |&tensor: &TensorId| {
            self.get_non_finite(tensor).is_only_neg_inf()
                || is_saved_value(self, self.get_owner(tensor))
        };
        iter_calls(self).any(|call| !is_saved_value(self, call))
            && self.non_finite_tensors.iter().all(is_benign)
    }

    /// Returns the non-finite tensors by the key that identifies them in every step.
    pub fn get_non_finite_by_key(&self) -> &HashMap<TensorKey, NonFinite> {
        self.non_finite_by_key.get_or_init(|| {
            let tensors = self.non_finite_tensors.iter().map(|&tensor| self.get_tensor(tensor));
            tensors.map(|tensor| (tensor.key(), get_non_finite(tensor))).collect()
        })
    }
}

impl<'a> Deref for NonFiniteGraph<'a> {
    type Target = StepGraph<'a>;

    fn deref(&self) -> &Self::Target {
        &self.graph
    }
}
