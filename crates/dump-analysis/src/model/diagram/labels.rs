//! The text of a node, and the size that it needs. The lengths match `frontend/style/model.css`.

use crate::model::structure::{ModelTree, Node, NodeIndex};
use dump_api::{ModelNode, ModelNodeKind};
use dump_core::model::{Call, CallKind, Tensor};
use dump_graph::StepGraph;
use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

const HEADER_HEIGHT: f64 = 28.0;
const INPUT_HEIGHT: f64 = 20.0;
const MEMBER_ROW_HEIGHT: f64 = 18.0;
const MEMBER_MARGIN: f64 = 8.0;
/// Wide enough for two digits.
const MEMBER_WIDTH: f64 = 18.0;
/// The advance of the label's monospace font, and of the smaller one beside it.
const LABEL_CHARACTER_WIDTH: f64 = 7.3;
const DETAIL_CHARACTER_WIDTH: f64 = 6.7;
/// Longer text is truncated.
const MAX_TEXT_WIDTH: f64 = 320.0;
const PADDING_WIDTH: f64 = 22.0;
/// The characters that are reserved for a title that the dashboard translates.
const TITLE_LENGTH: usize = 15;

/// Returns the label and the class of `index`. A node without a name of its own is labelled with
/// the type of its call, or with its class.
pub fn format_label(graph: &StepGraph<'_>, tree: &ModelTree, index: NodeIndex) -> (String, String) {
    let Node { kind, label, class, children, first_call, .. } = tree.get_node(index);
    let call = graph.get_call(*first_call);
    match kind {
        ModelNodeKind::Range => {
            let [first, last] = [children[0], children[children.len() - 1]].map(|child| {
                let (label, _) = format_label(graph, tree, child);
                label.split(" … ").map(str::to_owned).collect_vec()
            });
            (format!("{} … {}", first[0], last[last.len() - 1]), String::new())
        }
        ModelNodeKind::Repeat if label.is_empty() && class.is_empty() => {
            match tree.get_node(children[0]).kind {
                ModelNodeKind::Call => (format_type(call), String::new()),
                _ => (String::new(), String::new()),
            }
        }
        ModelNodeKind::Repeat if label.is_empty() => (class.clone(), String::new()),
        ModelNodeKind::Call if label.is_empty() && call.kind() == CallKind::Gradient => (
            format!("∇ {}", call.outputs().filter_map(|output| output.arg()).join(", ")),
            String::new(),
        ),
        ModelNodeKind::Call if label.is_empty() => (format_type(call), String::new()),
        ModelNodeKind::Call if class.is_empty() && call.kind() == CallKind::Operator => {
            (label.clone(), format_type(call))
        }
        _ => (label.clone(), class.clone()),
    }
}

/// Formats the method behind a Python operator, such as `__mul__`, as `mul`.
fn format_type(call: Call<'_>) -> String {
    call.op_type().trim_start_matches("__").trim_end_matches("__").to_owned()
}

/// Returns the number of the member `index` of a repeat: its index in a list of modules, its
/// micro-step, or else its position from 1.
pub fn format_member_number(tree: &ModelTree, index: NodeIndex) -> String {
    let node = tree.get_node(index);
    match node.label.split('.').next() {
        Some(number) if number.parse::<u32>().is_ok() => number.to_owned(),
        _ => (tree.get_node(node.parent).children.partition_point(|&other| other <= index))
            .to_string(),
    }
}

/// Returns the label of the input node that stands for `source`.
pub fn format_source_label(graph: &StepGraph<'_>, tree: &ModelTree, source: NodeIndex) -> String {
    let parent = tree.get_node(source).parent;
    if tree.get_node(parent).kind.has_members() {
        let label =
            format!("{} #{}", tree.get_node(parent).label, format_member_number(tree, source));
        return label.trim_start().to_owned();
    }
    match format_label(graph, tree, source).0 {
        label if label.is_empty() => "↻".to_owned(),
        label => label,
    }
}

pub fn format_shape(tensor: Tensor<'_>) -> String {
    tensor.shape().unwrap_or_default().iter().join("×")
}

/// Returns the width and the height of `node` while it is closed.
pub fn measure_header(node: &ModelNode) -> (f64, f64) {
    let label_length = match node.kind {
        ModelNodeKind::Phase | ModelNodeKind::MicroStep => TITLE_LENGTH,
        _ if node.label.is_empty() => TITLE_LENGTH,
        _ => node.label.width(),
    };
    let count = node.members.as_ref().map(|members| format!("× {}", members.count));
    let details = [&node.class, &node.shape, &count.unwrap_or_default()].map(|text| text.width());
    let detail_length: usize =
        details.iter().filter(|&&length| length > 0).map(|length| length + 1).sum();
    let marker_length = if node.kind.has_children() { 2 } else { 0 };
    let text_width = (label_length + marker_length) as f64 * LABEL_CHARACTER_WIDTH
        + detail_length as f64 * DETAIL_CHARACTER_WIDTH;
    let width = (text_width.min(MAX_TEXT_WIDTH) + PADDING_WIDTH).ceil();
    match &node.members {
        Some(members) => {
            let row_count = members.cells.len().div_ceil(members.column_count as usize);
            let row_width = f64::from(members.column_count) * MEMBER_WIDTH + 2.0 * MEMBER_MARGIN;
            (
                width.max(row_width),
                HEADER_HEIGHT + row_count as f64 * MEMBER_ROW_HEIGHT + MEMBER_MARGIN,
            )
        }
        None if node.kind == ModelNodeKind::Input => (width, INPUT_HEIGHT),
        None => (width, HEADER_HEIGHT),
    }
}
