//! Builds a [`Graph`] from the nodes of a graph file, eliminating those that launch no kernel.
//!
//! `TupleGetItem(x, k)` is output `k` of `x`, `Load(x, u)` and `Depend(x, y)` are `x`, `MakeTuple`
//! groups its inputs, and `UpdateState` and monads only order side effects. A node refers only to
//! earlier ones, so one pass resolves them all, with no recursion.

use super::stack_trace::{FrameInterner, FrameOrder};
use dump_core::graph::{FusedKernel, Graph, Node, NodeInput, Parameter, TensorType};
use dump_core::model::Symbol;
use dump_core::{ReadError, message};

/// Limits the total number of nodes, parameters and constants in one graph.
const MAX_NODES: usize = 4_000_000;
/// Limits the total number of inputs and attributes in one graph, after tuples are flattened.
const MAX_OPERANDS: usize = 32_000_000;

/// The value that a name in a graph file refers to.
#[derive(Clone, Copy)]
pub(super) enum Operand {
    AllOutputs(u32),
    Single(NodeInput),
    /// An index into `GraphBuilder::tuples`.
    Tuple(usize),
    Monad,
}

impl Operand {
    pub const UNKNOWN: Self = Self::Single(NodeInput::Unknown);

    fn to_input(self) -> NodeInput {
        match self {
            Self::AllOutputs(node) => NodeInput::Output { node, slot: 0 },
            Self::Single(input) => input,
            Self::Tuple(_) | Self::Monad => NodeInput::Unknown,
        }
    }
}

/// A node as its file describes it.
#[derive(Default)]
pub(super) struct ParsedNode<'a> {
    pub full_name: &'a str,
    pub op_type: &'a str,
    pub inputs: Vec<Operand>,
    pub attributes: Vec<(&'a str, String)>,
    pub output: TensorType,
    /// The comment lines that quote Python.
    pub trace: &'a str,
    pub fused_kernel: Option<u32>,
}

#[derive(Default)]
pub(super) struct GraphBuilder<'a> {
    pub graph: Graph,
    frames: FrameInterner<'a>,
    tuples: Vec<Vec<Operand>>,
    results: Vec<Operand>,
    node_count: usize,
    operand_count: usize,
}

impl<'a> GraphBuilder<'a> {
    pub fn add_parameter(&mut self, parameter: Parameter) -> Result<Operand, ReadError> {
        self.count_node()?;
        self.graph.parameters.push(parameter);
        Ok(Operand::Single(NodeInput::Parameter(self.graph.parameters.len() as u32 - 1)))
    }

    pub fn add_constant(&mut self, value: Option<&str>) -> Operand {
        Operand::Single(NodeInput::Constant(value.map(|value| self.graph.strings.intern(value))))
    }

    pub fn add_result(&mut self, operand: Operand) -> Result<(), ReadError> {
        self.results.push(operand);
        self.count_operand()
    }

    pub fn add_node(
        &mut self,
        node: ParsedNode<'a>,
        order: FrameOrder,
    ) -> Result<Operand, ReadError> {
        self.count_node()?;
        let first_input = node.inputs.first().copied().unwrap_or(Operand::UNKNOWN);
        Ok(match node.op_type {
            "Load" => {
                if let Operand::Single(NodeInput::Parameter(index)) = first_input {
                    self.graph.parameters[index as usize].is_persistent.get_or_insert(true);
                }
                first_input
            }
            "Depend" | "depend" => first_input,
            "UpdateState" | "ControlDepend" => Operand::Monad,
            "TupleGetItem" | "tuple_getitem" => {
                self.get_tuple_item(first_input, node.inputs.get(1)).unwrap_or(Operand::UNKNOWN)
            }
            "MakeTuple" | "make_tuple" => {
                self.tuples.push(node.inputs);
                Operand::Tuple(self.tuples.len() - 1)
            }
            "Return" | "return" => {
                self.add_result(first_input)?;
                first_input
            }
            _ => self.add_operator(node, order)?,
        })
    }

    /// Moves everything that was added so far into a fused kernel, and returns the kernel's index.
    /// The parameters become its input slots.
    pub fn finish_fused_kernel(&mut self) -> Result<u32, ReadError> {
        let results = std::mem::take(&mut self.results);
        let results = self.flatten_tuples(results)?.into_iter().map(Operand::to_input).collect();
        let nodes = std::mem::take(&mut self.graph.nodes);
        self.graph.parameters.clear();
        self.graph.fused_kernels.push(FusedKernel { nodes, results });
        Ok(self.graph.fused_kernels.len() as u32 - 1)
    }

    pub fn finish(mut self) -> Result<Graph, ReadError> {
        if self.results.is_empty() {
            return Err(ReadError::corrupt(message!(
                "format.graph.missing_result",
                "the graph has no result, so the file is incomplete"
            )));
        }
        let results = std::mem::take(&mut self.results);
        let to_result = |operand: Operand| match operand {
            Operand::AllOutputs(node) => Some((node, None)),
            Operand::Single(NodeInput::Output { node, slot }) => Some((node, Some(slot))),
            _ => None,
        };
        let results = self.flatten_tuples(results)?.into_iter().filter_map(to_result).collect();
        Ok(Graph { results, frames: self.frames.into_frames(), has_edges: true, ..self.graph })
    }

    fn get_tuple_item(&self, tuple: Operand, index: Option<&Operand>) -> Option<Operand> {
        let Operand::Single(NodeInput::Constant(Some(index))) = *index? else { return None };
        let slot: u32 = self.graph.strings[index].parse().ok()?;
        match tuple {
            Operand::AllOutputs(node) => Some(Operand::Single(NodeInput::Output { node, slot })),
            Operand::Tuple(tuple) => self.tuples[tuple].get(slot as usize).copied(),
            _ => None,
        }
    }

    fn add_operator(
        &mut self,
        node: ParsedNode<'a>,
        order: FrameOrder,
    ) -> Result<Operand, ReadError> {
        let mut inputs = self.flatten_tuples(node.inputs)?;
        while inputs.pop_if(|input| matches!(input, Operand::Monad)).is_some() {}
        let strings = &mut self.graph.strings;
        let mut attributes: Vec<(Symbol, Symbol)> = Vec::new();
        let mut input_names = Vec::new();
        for (name, value) in &node.attributes {
            if *name == "input_names" {
                let names = value.trim_matches(['(', ')']).split(", ").take(inputs.len());
                input_names = names.map(|name| strings.intern(name)).collect();
            } else if !is_internal_attribute(name) {
                attributes.push((strings.intern(name), strings.intern(value)));
            }
        }
        attributes.sort_by_key(|&(name, _)| &strings[name]);
        let mut stack = self.frames.parse_stack(node.trace, order);
        // A fused kernel has no stack, so it takes that of its last operator that has one.
        if let Some(index) = node.fused_kernel {
            let inner_nodes = &self.graph.fused_kernels[index as usize].nodes;
            if let Some(last) = inner_nodes.iter().rfind(|inner| !inner.stack.is_empty()) {
                stack.clone_from(&last.stack);
            }
        }
        self.graph.nodes.push(Node {
            full_name: node.full_name.into(),
            op_type: node.op_type.into(),
            inputs: inputs.into_iter().map(Operand::to_input).collect(),
            output: node.output,
            stack,
            fused_kernel: node.fused_kernel,
            attributes,
            input_names,
            ..Node::default()
        });
        Ok(Operand::AllOutputs(self.graph.nodes.len() as u32 - 1))
    }

    /// Replaces each tuple by its members.
    fn flatten_tuples(&mut self, mut pending: Vec<Operand>) -> Result<Vec<Operand>, ReadError> {
        let mut operands = Vec::with_capacity(pending.len());
        pending.reverse();
        while let Some(operand) = pending.pop() {
            match operand {
                Operand::Tuple(tuple) => {
                    self.operand_count += self.tuples[tuple].len();
                    self.count_operand()?;
                    pending.extend(self.tuples[tuple].iter().rev());
                }
                _ => operands.push(operand),
            }
        }
        Ok(operands)
    }

    pub fn count_node(&mut self) -> Result<(), ReadError> {
        self.node_count += 1;
        check_node_count(self.node_count)
    }

    pub fn count_operand(&mut self) -> Result<(), ReadError> {
        self.operand_count += 1;
        if self.operand_count > MAX_OPERANDS {
            return Err(ReadError::too_large(message!(
                "format.graph.too_many_operands",
                "the graph has more than %{limit} inputs and attributes",
                limit = MAX_OPERANDS
            )));
        }
        Ok(())
    }
}

pub(super) fn check_node_count(node_count: usize) -> Result<(), ReadError> {
    if node_count > MAX_NODES {
        return Err(ReadError::too_large(message!(
            "format.graph.too_many_nodes",
            "the graph has more than %{limit} nodes",
            limit = MAX_NODES
        )));
    }
    Ok(())
}

/// Whether an attribute is internal to the compiler, and does not affect the result.
fn is_internal_attribute(name: &str) -> bool {
    const PREFIXES: [&str; 5] = ["_", "IsFeatureMap", "side_effect", "is_back", "output_names"];
    const NAMES: [&str; 8] = [
        "dyn_input_sizes",
        "instance_name",
        "left_format",
        "right_format",
        "pri_format",
        "primitive_target",
        "visited",
        "datadump_original_names",
    ];
    NAMES.contains(&name) || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}
