//! The operators inside a kernel that the compiler fused.

use crate::call_traits::{CallRole, CallTraits};
use crate::structure::{
    CallSource, MatchedNode, StepStructure, iter_producers, list_node_attributes,
};
use dump_core::graph::{Attribute, FusedKernel, Graph, Node, NodeInput};
use dump_core::model::{Call, StackFrame};
use dump_ops::{InputValue, Operator, OperatorKind};

/// The operators of one fused call. Here [`NodeInput::Output`] is the result of the operator with
/// that index, and [`NodeInput::Parameter`] is an input slot of the call.
#[derive(Clone, Copy)]
pub struct FusedCall<'a> {
    graph: &'a Graph,
    kernel: &'a FusedKernel,
}

/// One operator of a fused call. The dump holds its tensors only if the call reads or returns them.
#[derive(Clone, Copy)]
pub struct InnerOperator<'a> {
    /// The position in [`FusedCall::iter_operators`].
    pub index: u32,
    pub node: &'a Node,
    pub operator: Operator,
    graph: &'a Graph,
}

impl<'a> FusedCall<'a> {
    /// Returns `None` unless `call` is a fused kernel that the graph files describe.
    pub(crate) fn find(structure: &'a StepStructure, call: Call<'_>) -> Option<Self> {
        let MatchedNode { graph, node, .. } = structure.get_node(call)?;
        Some(Self { graph, kernel: graph.get_fused_kernel(node)? })
    }

    /// Iterates in topological order.
    pub fn iter_operators(
        self,
    ) -> impl DoubleEndedIterator<Item = InnerOperator<'a>> + ExactSizeIterator {
        (0..self.kernel.nodes.len() as u32).map(move |index| self.get_operator(index))
    }

    pub fn get_operator(self, index: u32) -> InnerOperator<'a> {
        let node = &self.kernel.nodes[index as usize];
        let operator = Operator::from_kernel_name(&node.op_type);
        InnerOperator { index, node, operator, graph: self.graph }
    }

    /// Returns the line of the operator `index`. One that the compiler generated has none, so it
    /// gets the lines of its nearest producer and consumer that have one.
    pub fn find_source(self, index: u32) -> Option<CallSource<'a>> {
        if let Some(frame) = self.get_operator(index).get_source() {
            return Some(CallSource { frame, is_reliable: true, producer: None, consumer: None });
        }
        let mut is_connected = vec![false; self.kernel.nodes.len()];
        is_connected[index as usize] = true;
        let (mut producer, mut consumer) = (None, None);
        for inner in self.iter_operators().skip(index as usize + 1) {
            if inner.iter_producers().any(|producer| is_connected[producer]) {
                is_connected[inner.index as usize] = true;
                consumer = consumer.or(inner.get_source());
            }
        }
        for inner in self.iter_operators().take(index as usize + 1).rev() {
            if is_connected[inner.index as usize] {
                producer = producer.or(inner.get_source());
                for producer_index in inner.iter_producers() {
                    is_connected[producer_index] = true;
                }
            }
        }
        Some(CallSource { frame: consumer.or(producer)?, is_reliable: false, producer, consumer })
    }

    /// Returns the operator whose result is the call's output in `slot`.
    pub fn find_output_producer(self, slot: u32) -> Option<InnerOperator<'a>> {
        match *self.kernel.results.get(slot as usize)? {
            NodeInput::Output { node, .. } => Some(self.get_operator(node)),
            _ => None,
        }
    }

    /// Returns the last operator that writes the call's input in `slot` in place.
    pub fn find_input_writer(self, slot: u32) -> Option<InnerOperator<'a>> {
        self.iter_operators().rfind(|inner| inner.get_written_slot() == Some(slot))
    }

    /// Adds what the inner operators do to the `traits` of `call`, whose own name implies nothing.
    fn refine_traits(self, call: Call<'_>, mut traits: CallTraits) -> CallTraits {
        for slot in self.iter_operators().filter_map(InnerOperator::get_written_slot) {
            let is_read = self.iter_operators().any(|inner| inner.reads_call_input(slot));
            traits.access.add_written_input(slot, is_read);
        }
        // The result of an assignment is a placeholder.
        for slot in 0..self.kernel.results.len() as u32 {
            if self.find_output_producer(slot).and_then(InnerOperator::get_written_slot).is_some() {
                traits.access.add_scratch_output(slot);
            }
        }
        // The compiler expands an optimizer into arithmetic, so only the kernel's name shows it.
        let mut components = Operator::iter_components(call.op_type());
        if components.any(|component| component.kind() == OperatorKind::Optimizer) {
            traits.role = CallRole::Operator(OperatorKind::Optimizer);
        }
        traits
    }
}

impl<'a> InnerOperator<'a> {
    /// Returns the innermost line of the stack that is not in a framework.
    pub fn get_source(self) -> Option<&'a StackFrame> {
        self.graph.find_user_frame(self.node)
    }

    /// Returns the attributes, followed by the inputs that are known constants.
    pub fn list_attributes(self) -> Vec<Attribute> {
        list_node_attributes(self.graph, self.node)
    }

    /// Iterates over the indices of the operators whose results this one reads.
    pub fn iter_producers(self) -> impl Iterator<Item = usize> {
        iter_producers(self.node)
    }

    /// Returns the value of `input` if it is a numeric scalar constant.
    pub fn get_constant(self, input: NodeInput) -> Option<f64> {
        let NodeInput::Constant(Some(value)) = input else { return None };
        self.graph.get_string(value).parse().ok()
    }

    /// Returns the input slot of the call that this operator writes in place.
    pub fn get_written_slot(self) -> Option<u32> {
        let NodeInput::Parameter(slot) = *self.node.inputs.first()? else { return None };
        let access = self.operator.resolve_access(|_| InputValue::Present);
        if access.writes_input(0) { Some(slot) } else { None }
    }

    fn reads_call_input(self, call_slot: u32) -> bool {
        let access = self.operator.resolve_access(|_| InputValue::Present);
        let mut inputs = (0..).zip(&self.node.inputs);
        inputs.any(|(slot, &input)| {
            input == NodeInput::Parameter(call_slot) && access.reads_input(slot)
        })
    }
}

/// Returns the traits of `call`, including those of its inner operators.
pub(crate) fn compute_traits(structure: &StepStructure, call: Call<'_>) -> CallTraits {
    let traits = CallTraits::from_call(call);
    FusedCall::find(structure, call).map_or(traits, |fused| fused.refine_traits(call, traits))
}
