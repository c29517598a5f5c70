//! The graph that MindSpore compiled: the inputs and the Python stack of each operator.

mod groups;
pub mod scope;

pub use groups::IndexGroups;

use crate::dtype::DType;
use crate::model::StackFrame;
use crate::model::{StringInterner, Symbol};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// The operators in topological order. Pass-through nodes are omitted.
    pub nodes: Vec<Node>,
    pub parameters: Vec<Parameter>,
    /// The graph's outputs: a node index, and one output slot or `None` for all slots.
    pub results: Vec<(u32, Option<u32>)>,
    /// False if only the nodes' names are known.
    pub has_edges: bool,
    pub fused_kernels: Vec<FusedKernel>,
    pub strings: StringInterner,
    pub frames: Vec<StackFrame>,
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    /// Such as `Default/network-Net/fc1-Dense/MatMul-op0`.
    pub full_name: String,
    pub op_type: String,
    /// Indexed by slot.
    pub inputs: Vec<NodeInput>,
    /// The output, if there is only one.
    pub output: TensorType,
    /// For a gradient operator, the node that it differentiates.
    pub forward_node: Option<u32>,
    /// The micro-batch, which only pipelined graphs record.
    pub micro_step: Option<u32>,
    /// Whether it repeats a forward operator for the backward pass.
    pub is_duplicate: bool,
    /// Whether the execution order omits the node. A truncated order also omits launched nodes.
    pub is_unlisted: bool,
    pub attributes: Vec<(Symbol, Symbol)>,
    pub input_names: Vec<Symbol>,
    pub stack: Vec<u32>,
    /// For a call of a fused kernel, its index in [`Graph::fused_kernels`].
    pub fused_kernel: Option<u32>,
}

/// The operators that the compiler fused into one kernel. A dump holds only the kernel's inputs and
/// outputs. The nodes use the strings and frames of the enclosing [`Graph`].
///
/// Here [`NodeInput::Output`] indexes `nodes`, and [`NodeInput::Parameter`] is an input slot of the
/// kernel.
#[derive(Clone, Debug, Default)]
pub struct FusedKernel {
    /// In topological order.
    pub nodes: Vec<Node>,
    /// The source of each output of the kernel, by slot.
    pub results: Vec<NodeInput>,
}

/// The source of one input of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeInput {
    Output {
        node: u32,
        slot: u32,
    },
    Parameter(u32),
    /// The text of the value, which graph files record only for scalars and short lists.
    Constant(Option<Symbol>),
    Unknown,
}

/// A weight, a state variable or an argument of the graph.
#[derive(Clone, Debug, Default)]
pub struct Parameter {
    pub name: String,
    pub tensor_type: TensorType,
    /// Whether its value persists between iterations. `None` if the files do not record it.
    pub is_persistent: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TensorType {
    pub dtype: Option<DType>,
    /// `None` if unknown or dynamic.
    pub shape: Option<Vec<u64>>,
}

/// An attribute, a constant input or a non-tensor argument of a call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Attribute {
    pub name: String,
    pub value: String,
    /// The input slot, if the value is passed as an input.
    pub slot: Option<u32>,
}

impl Graph {
    pub fn get_string(&self, symbol: Symbol) -> &str {
        &self.strings[symbol]
    }

    /// Returns the Python stack that created `node`, innermost first. A gradient operator without a
    /// stack has that of its forward operator.
    pub fn get_stack<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a StackFrame> {
        let stack_owner = match node.forward_node {
            Some(forward) if node.stack.is_empty() => &self.nodes[forward as usize],
            _ => node,
        };
        stack_owner.stack.iter().map(|&frame| &self.frames[frame as usize])
    }

    /// Returns the innermost frame of `node` that is in user code.
    pub fn find_user_frame<'a>(&'a self, node: &'a Node) -> Option<&'a StackFrame> {
        self.get_stack(node).find(|frame| !frame.is_framework())
    }

    /// Returns the operators inside `node`, if it is a fused kernel.
    pub fn get_fused_kernel(&self, node: &Node) -> Option<&FusedKernel> {
        Some(&self.fused_kernels[node.fused_kernel? as usize])
    }

    pub fn memory_bytes(&self) -> usize {
        let get_node_bytes = |node: &Node| {
            let word_count = 2 * node.attributes.len() + node.input_names.len() + node.stack.len();
            size_of::<Node>()
                + node.full_name.len()
                + size_of_val(&*node.inputs)
                + 4 * word_count
                + 96
        };
        let get_frame_bytes =
            |frame: &StackFrame| size_of::<StackFrame>() + frame.file.len() + frame.code.len();
        self.nodes
            .iter()
            .chain(self.fused_kernels.iter().flat_map(|kernel| &kernel.nodes))
            .map(get_node_bytes)
            .chain(self.frames.iter().map(get_frame_bytes))
            .sum::<usize>()
            + self.parameters.len() * (size_of::<Parameter>() + 96)
            + self.strings.memory_bytes()
    }
}
