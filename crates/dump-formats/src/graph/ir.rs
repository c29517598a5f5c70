//! Parses `ms_output_trace_code_graph_N.ir`, the graph as text.
//!
//! Its syntax has no specification and varies between releases, so unrecognized text is skipped.
//! A node has the form
//!
//! ```text
//!   %1(x) = PrimFunc_Gather(%0, %para8_inputs0, I64(0)) primitive_attrs: {batch_dims: I64(0)}
//!       : (<Tensor[Float32], (11, 8)>, …) -> (<Tensor[Float32], (12, 8)>)
//!       # Fullname with scope: (Default/network-Net/Gather-op0)
//!       # In file train.py:60, 12~22/        x = ops.gather(self.embedding, tokens, 0)/
//! ```
//!
//! A fused kernel is a subgraph with the attribute `graph_kernel`, and its node is `call @name(…)`.

use super::builder::{GraphBuilder, Operand, ParsedNode};
use super::execution_order::parse_operator_type;
use super::literal::{normalize_literal, parse_tensor_type, split_items};
use super::stack_trace::FrameOrder;
use dump_core::graph::{Graph, NodeInput, Parameter};
use dump_core::{ReadError, ReadErrorKind, message};
use foldhash::HashMap;
use xxhash_rust::xxh3::Xxh3;

/// Parses the text form of a graph.
pub fn parse_ir(bytes: &[u8]) -> Result<Graph, ReadError> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let mut parser = Parser::default();
    let mut has_subgraph = false;
    let mut is_in_subgraph = false;
    // A kernel can be defined after its call, so all kernels are parsed first.
    let mut other_sections = Vec::new();
    let mut remaining = &*text;
    while let Some((prefix, kernel, suffix)) = split_at_fused_kernel(remaining) {
        parser.parse_fused_kernel(kernel)?;
        other_sections.push(prefix);
        remaining = suffix;
    }
    for statement in other_sections.into_iter().chain([remaining]).flat_map(split_statements) {
        if statement.starts_with("subgraph @") {
            parser.nodes.clear();
            has_subgraph = true;
            is_in_subgraph = true;
        } else if statement.starts_with("%para") && !is_in_subgraph {
            parser.parse_parameter(statement)?;
        } else if statement.starts_with('}') {
            is_in_subgraph = false;
        } else if is_in_subgraph {
            parser.parse_node(statement)?;
        }
    }
    if !has_subgraph {
        return Err(ReadError::corrupt(message!(
            "format.graph.missing_subgraph",
            "expected a line that starts with `subgraph @`"
        )));
    }
    if is_in_subgraph {
        let message =
            message!("format.graph.truncated", "truncated: the last subgraph has no closing brace");
        return Err(ReadError::new(ReadErrorKind::Truncated, message));
    }
    parser.finish()
}

/// Hashes an `.ir` file. The result is equal on all ranks that compiled the same graph.
pub fn hash_ir(bytes: &[u8]) -> u128 {
    let mut hasher = Xxh3::new();
    let mut start = 0;
    // These lines contain a memory address, so they are skipped.
    for offset in memchr::memmem::find_iter(bytes, b"\nsubgraph instance:") {
        hasher.update(&bytes[start..offset]);
        let line_length = memchr::memchr(b'\n', &bytes[offset + 1..]);
        start = line_length.map_or(bytes.len(), |length| offset + 1 + length);
    }
    hasher.update(&bytes[start..]);
    hasher.digest128()
}

#[derive(Default)]
struct Parser<'a> {
    builder: GraphBuilder<'a>,
    /// The nodes of the current subgraph, by the `N` of `%N`.
    nodes: HashMap<&'a str, Operand>,
    /// The parameters, by the `N` of `%paraN_name`.
    parameters: HashMap<&'a str, Operand>,
    nodes_by_unique_id: HashMap<&'a str, u32>,
    /// The index and the `forward_unique_id` of each gradient node.
    gradient_nodes: Vec<(u32, &'a str)>,
    /// The first node with each `recompute_id`.
    nodes_by_recompute_id: HashMap<&'a str, u32>,
    /// The index of each fused kernel, by the name of its subgraph.
    fused_kernels: HashMap<&'a str, u32>,
}

impl<'a> Parser<'a> {
    /// `text` has the form `name(parameters) {nodes`. Requires that no other node was parsed yet.
    fn parse_fused_kernel(&mut self, text: &'a str) -> Result<(), ReadError> {
        let mut statements = split_statements(text);
        let Some((name, labels)) = statements.next().and_then(|head| head.split_once('(')) else {
            return Ok(());
        };
        let mut parser = Parser { builder: std::mem::take(&mut self.builder), ..Parser::default() };
        for label in split_items(labels) {
            parser.parse_parameter(label)?;
        }
        for statement in statements {
            parser.parse_node(statement)?;
        }
        self.builder = parser.builder;
        self.fused_kernels.insert(name, self.builder.finish_fused_kernel()?);
        Ok(())
    }

    fn parse_parameter(&mut self, statement: &'a str) -> Result<(), ReadError> {
        let line = statement.lines().next().unwrap_or_default();
        let (label, annotation) = line.split_once(':').unwrap_or((line, ""));
        let Some((number, name)) = split_parameter_label(label.trim_end()) else { return Ok(()) };
        let is_weight = annotation.contains("has_default") || annotation.contains("IsWeight: true");
        let tensor = parse_tensor_type(annotation).unwrap_or_default();
        let parameter =
            Parameter { name: name.into(), tensor_type: tensor, is_persistent: Some(is_weight) };
        self.parameters.insert(number, self.builder.add_parameter(parameter)?);
        Ok(())
    }

    fn parse_argument(&mut self, text: &'a str) -> Operand {
        if let Some((number, name)) = split_parameter_label(text) {
            let operand = self.parameters.get(number).copied().unwrap_or(Operand::UNKNOWN);
            // The parameter list omits the names of a subgraph's arguments.
            if let Operand::Single(NodeInput::Parameter(index)) = operand {
                name.clone_into(&mut self.builder.graph.parameters[index as usize].name);
            }
            return operand;
        }
        if let Some(number) = text.strip_prefix('%') {
            return self.nodes.get(number).copied().unwrap_or(Operand::UNKNOWN);
        }
        match text {
            _ if text.starts_with(['$', '@']) => Operand::UNKNOWN,
            "U" | "IO" | "UMonad[U]" | "IOMonad[IO]" => Operand::Monad,
            _ => self.builder.add_constant(normalize_literal(text, 0).as_deref()),
        }
    }

    fn parse_node(&mut self, statement: &'a str) -> Result<(), ReadError> {
        // A tensor literal can contain line breaks, so the head extends to the line of types.
        let (head, body) = statement.split_once("\n      :").unwrap_or((statement, ""));
        let (number, call) = match head.strip_prefix('%').and_then(|head| head.split_once(" = ")) {
            Some((label, call)) => (label.split('(').next(), call),
            None => (None, head),
        };
        let Some((callee, arguments)) = call.split_once('(') else { return Ok(()) };
        let mut node =
            ParsedNode { trace: body, full_name: find_full_name(body), ..ParsedNode::default() };
        node.fused_kernel =
            callee.split_once('@').and_then(|(_, name)| self.fused_kernels.get(name).copied());
        // A call of any other subgraph has no operator type, as in the `.pb`.
        if node.fused_kernel.is_some() || !callee.contains(['%', '@']) {
            node.op_type = match node.fused_kernel {
                Some(_) => parse_operator_type(node.full_name),
                None => callee.trim_start_matches("PrimFunc_"),
            };
            for argument in split_items(arguments) {
                self.builder.count_operand()?;
                node.inputs.push(self.parse_argument(argument));
            }
        }
        for (name, value) in iter_attributes(head, " primitive_attrs: {") {
            self.builder.count_operand()?;
            node.attributes.extend(normalize_literal(value, 0).map(|value| (name, value)));
        }
        let signature = body.lines().next().and_then(|types| types.rsplit_once("-> "));
        node.output =
            signature.and_then(|(_, output)| parse_tensor_type(output)).unwrap_or_default();
        // Releases before 2.0 write `train.py(60)/`, and start from the innermost frame.
        let order = if body.contains(".py(") {
            FrameOrder::InnermostFirst
        } else {
            FrameOrder::OutermostFirst
        };
        let node_index = self.builder.graph.nodes.len() as u32;
        let operand = self.builder.add_node(node, order)?;
        if matches!(operand, Operand::AllOutputs(index) if index == node_index) {
            self.parse_node_attributes(node_index, head);
        }
        if let Some(number) = number {
            self.nodes.insert(number, operand);
        }
        Ok(())
    }

    /// Parses the attributes that relate a node to its forward node, recomputation and micro-step.
    fn parse_node_attributes(&mut self, node_index: u32, head: &'a str) {
        let find_primal = |name| find_attribute(head, "cnode_primal_attrs: {", name);
        let find_cnode = |name| find_attribute(head, "cnode_attrs: {", name);
        let nodes = &mut self.builder.graph.nodes;
        let index = node_index as usize;
        nodes[index].is_duplicate = find_cnode("duplicated").is_some();
        // A recomputed node has no stack, so it takes that of the original node.
        if let Some(id) = find_cnode("recompute_id") {
            let original_index = *self.nodes_by_recompute_id.entry(id).or_insert(node_index);
            if nodes[index].stack.is_empty() {
                nodes[index].stack = nodes[original_index as usize].stack.clone();
            }
        }
        nodes[index].micro_step =
            find_primal("micro").and_then(|value| normalize_literal(value, 0)?.parse().ok());
        if let Some(forward_id) = find_primal("forward_unique_id") {
            self.gradient_nodes.push((node_index, forward_id));
        } else if let Some(id) = find_primal("unique_id") {
            self.nodes_by_unique_id.entry(id).or_insert(node_index);
        }
    }

    fn finish(mut self) -> Result<Graph, ReadError> {
        for (index, forward_id) in self.gradient_nodes {
            self.builder.graph.nodes[index as usize].forward_node =
                self.nodes_by_unique_id.get(forward_id).copied();
        }
        self.builder.finish()
    }
}

/// Returns the text before the first fused kernel, its subgraph without the prefix `subgraph @` and
/// the closing brace, and the text after it.
fn split_at_fused_kernel(text: &str) -> Option<(&str, &str, &str)> {
    let attribute_offset = memchr::memmem::find(text.as_bytes(), b"\ngraph_kernel")?;
    let (prefix, suffix) = text.split_at(attribute_offset);
    let (kernel, suffix) = suffix.split_once("\nsubgraph @")?.1.split_once("\n}")?;
    Some((prefix, kernel, suffix))
}

/// Splits `text` before each parameter, subgraph, node and closing brace.
fn split_statements(mut text: &str) -> impl Iterator<Item = &str> {
    const PREFIXES: [&str; 6] = ["%", "  %", "  Return(", "  return(", "subgraph @", "}"];
    let starts_statement = |line: &str| PREFIXES.iter().any(|prefix| line.starts_with(prefix));
    std::iter::from_fn(move || {
        if text.is_empty() {
            return None;
        }
        let mut line_starts = memchr::memchr_iter(b'\n', text.as_bytes()).map(|offset| offset + 1);
        let end = line_starts.find(|&offset| starts_statement(&text[offset..]));
        let (statement, remaining) = text.split_at(end.unwrap_or(text.len()));
        text = remaining;
        Some(statement.trim_start())
    })
}

/// Splits `%para7_embedding` into the number and the name.
fn split_parameter_label(label: &str) -> Option<(&str, &str)> {
    let label = label.strip_prefix("%para")?;
    Some(label.split_once('_').unwrap_or((label, "")))
}

/// Iterates over the `name: value` pairs that follow `prefix`, up to the closing brace.
fn iter_attributes<'a>(head: &'a str, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    let content = head.split_once(prefix).map_or("", |(_, content)| content);
    split_items(content).filter_map(|entry| entry.split_once(": "))
}

fn find_attribute<'a>(head: &'a str, prefix: &'a str, name: &str) -> Option<&'a str> {
    iter_attributes(head, prefix).find(|(key, _)| *key == name).map(|(_, value)| value)
}

/// Since 2.0 the full name has a label. Before, it is the line of types that contains no `<`.
fn find_full_name(body: &str) -> &str {
    let iter_lines = || body.lines().map(str::trim);
    let labeled = iter_lines().find_map(|line| line.strip_prefix("# Fullname with scope: ("));
    let is_name = |name: &&str| !name.contains(['<', ' ']);
    let find_unlabeled = || iter_lines().filter_map(|line| line.strip_prefix(": (")).find(is_name);
    labeled.or_else(find_unlabeled).and_then(|name| name.strip_suffix(')')).unwrap_or_default()
}
