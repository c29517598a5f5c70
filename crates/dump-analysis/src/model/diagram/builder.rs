//! Builds the diagram: lays out each open node around its children, and the phases side by side.

use super::contents::Contents;
use super::expansion::{Expansion, format_id};
use super::labels::{
    format_label, format_member_number, format_shape, format_source_label, measure_header,
};
use super::layout::{Layout, Point};
use super::path::CallPath;
use crate::model::marks::ModelMarks;
use crate::model::structure::{EdgeSource, ModelTree, NodeIndex, ROOT_INDEX, find_first_result};
use dump_api::{
    ModelBounds, ModelDiagram, ModelEdge, ModelMark, ModelMember, ModelMembers, ModelNode,
    ModelNodeKind, ModelQuery,
};
use dump_core::ReadableName;
use dump_core::model::Phase;
use dump_graph::StepGraph;
use itertools::Itertools;

const SCOPE_PADDING: f64 = 14.0;
const PHASE_GAP: f64 = 36.0;
/// The distance of the edges between phases from the top, which is the middle of a header.
const PHASE_EDGE_Y: f64 = 14.0;
/// Enough for one cell for each layer of the deepest common models, in rows that fit a scope.
const MAX_MEMBER_CELLS: usize = 128;
const MAX_MEMBER_COLUMNS: usize = 32;

/// Lays out the scopes of `graph` that are open by default or by `query`. A focus that the step
/// lacks is ignored.
pub fn build_diagram(
    graph: &StepGraph<'_>,
    marks: &ModelMarks,
    query: &ModelQuery,
) -> ModelDiagram {
    let tree = &*ModelTree::load(graph);
    let focus_call = query.focus.and_then(|tensor| graph.step().table.find_call(tensor.call));
    let focus = focus_call.map(|call| tree.find_node(call.id()));
    let path = focus_call.map(|call| CallPath::trace(graph, tree, marks, call.id()));
    let expansion = Expansion::new(tree, marks, focus, query);
    let builder = Builder { graph, tree, marks, expansion, path: path.unwrap_or_default(), focus };
    let Drawing { nodes, edges, focus } = builder.draw_phases();
    let corners = nodes.iter().map(|node| node.bounds);
    ModelDiagram {
        width: corners.clone().map(|bounds| bounds.x + bounds.width).fold(0.0, f64::max),
        height: corners.map(|bounds| bounds.y + bounds.height).fold(0.0, f64::max),
        nodes,
        edges,
        focus,
        mark: marks.describe_mark(graph, ROOT_INDEX),
        value_range: marks.value_range,
        reference_only_calls: marks.reference_only_call_count,
    }
}

/// A node at the origin, followed by what is drawn inside it.
#[derive(Default)]
struct Drawing {
    nodes: Vec<ModelNode>,
    edges: Vec<ModelEdge>,
    focus: Option<String>,
}

impl Drawing {
    fn from_closed_node(mut node: ModelNode) -> Self {
        (node.bounds.width, node.bounds.height) = measure_header(&node);
        Self { nodes: vec![node], ..Self::default() }
    }

    fn get_size(&self) -> (f64, f64) {
        (self.nodes[0].bounds.width, self.nodes[0].bounds.height)
    }

    /// Adds `inner`, with its origin at `offset`.
    fn append(&mut self, inner: Self, offset: Point) {
        for mut node in inner.nodes {
            (node.bounds.x, node.bounds.y) = translate((node.bounds.x, node.bounds.y), offset);
            self.nodes.push(node);
        }
        for mut edge in inner.edges {
            edge.points = edge.points.into_iter().map(|point| translate(point, offset)).collect();
            self.edges.push(edge);
        }
        self.focus = inner.focus.or(self.focus.take());
    }
}

/// The result is whole pixels, which keeps borders sharp and the JSON short.
fn translate(point: Point, offset: Point) -> Point {
    ((point.0 + offset.0).round(), (point.1 + offset.1).round())
}

struct Builder<'a> {
    graph: &'a StepGraph<'a>,
    tree: &'a ModelTree,
    marks: &'a ModelMarks,
    expansion: Expansion<'a>,
    path: CallPath,
    focus: Option<NodeIndex>,
}

impl Builder<'_> {
    /// Only adjacent phases are joined, because an edge between others would cross a header.
    fn draw_phases(&self) -> Drawing {
        let (mut drawing, mut x, mut previous) = (Drawing::default(), 0.0, ROOT_INDEX);
        for &phase in &self.tree.get_node(ROOT_INDEX).children {
            let mut edges = self.tree.iter_incoming_edges(phase);
            if let Some(edge) = edges.find(|edge| edge.source == EdgeSource::Node(previous)) {
                drawing.edges.push(ModelEdge {
                    source: format_id(self.tree.get_node(previous).id),
                    target: format_id(self.tree.get_node(phase).id),
                    points: vec![(x - PHASE_GAP, PHASE_EDGE_Y), (x, PHASE_EDGE_Y)],
                    basis: edge.basis,
                    is_on_path: self.path.edges.contains(&(edge.source, phase)),
                });
            }
            let inner = self.draw_node(phase, 0);
            let width = inner.get_size().0;
            drawing.append(inner, (x, 0.0));
            (x, previous) = (x + width + PHASE_GAP, phase);
        }
        drawing
    }

    fn draw_node(&self, index: NodeIndex, depth: u32) -> Drawing {
        let mut drawing = Drawing::from_closed_node(self.describe_node(index, depth));
        if self.focus.is_some_and(|focus| self.tree.contains(index, focus)) {
            drawing.focus = Some(drawing.nodes[0].id.clone());
        }
        if !drawing.nodes[0].is_open {
            return drawing;
        }
        let children = self.expansion.list_contents(index);
        let Contents { inputs, links } =
            Contents::new(self.graph, self.tree, &self.path, index, &children);
        let inputs = inputs.iter().enumerate().map(|(input_index, sources)| {
            Drawing::from_closed_node(self.describe_input(&drawing.nodes[0], input_index, sources))
        });
        let items = inputs
            .chain(children.iter().map(|&child| self.draw_node(child, depth + 1)))
            .collect_vec();
        let sizes = items.iter().map(Drawing::get_size).collect_vec();
        let item_pairs = links.iter().map(|link| (link.source, link.target)).collect_vec();
        let layout = Layout::load(self.graph.store(), &sizes, &item_pairs);
        let (header_width, header_height) = drawing.get_size();
        let width = header_width.max(layout.width.ceil() + 2.0 * SCOPE_PADDING);
        let origin = ((width - layout.width) / 2.0, header_height + SCOPE_PADDING);
        drawing.nodes[0].bounds.width = width;
        drawing.nodes[0].bounds.height = (origin.1 + layout.height + SCOPE_PADDING).ceil();
        for (link, route) in links.iter().zip(&layout.routes) {
            let Some(basis) = link.basis else { continue };
            let [source, target] =
                [link.source, link.target].map(|item| items[item].nodes[0].id.clone());
            let points = route.iter().map(|&point| translate(point, origin)).collect();
            drawing.edges.push(ModelEdge {
                source,
                target,
                points,
                basis,
                is_on_path: link.is_on_path,
            });
        }
        for (item, bounds) in items.into_iter().zip(&layout.bounds) {
            drawing.append(item, translate((bounds.x, bounds.y), origin));
        }
        drawing
    }

    fn describe_node(&self, index: NodeIndex, depth: u32) -> ModelNode {
        let (graph, node) = (self.graph, self.tree.get_node(index));
        let (label, class) = format_label(graph, self.tree, index);
        let are_micro_steps = node.kind == ModelNodeKind::Repeat
            && self.tree.get_node(node.children[0]).kind == ModelNodeKind::MicroStep;
        let is_call = node.kind == ModelNodeKind::Call;
        let is_forward_module =
            node.kind == ModelNodeKind::Module && node.phase == Some(Phase::Forward);
        let result = find_first_result(graph, self.tree.get_last_call(index));
        ModelNode {
            id: format_id(node.id),
            kind: if are_micro_steps { ModelNodeKind::MicroStep } else { node.kind },
            phase: node.phase,
            depth,
            label,
            class,
            shape: match result {
                Some(tensor) if is_call || is_forward_module => format_shape(tensor),
                _ => String::new(),
            },
            name: self.tree.format_name(graph, index),
            bounds: ModelBounds::default(),
            is_open: self.expansion.is_open(index),
            is_on_path: self.path.nodes.contains(&index),
            call_count: node.call_count,
            tensor: if is_call { result.map(|tensor| tensor.key()) } else { None },
            mark: self.marks.describe_mark(graph, index),
            members: if node.kind.has_members() {
                Some(self.describe_members(index))
            } else {
                None
            },
        }
    }

    fn describe_members(&self, repeat: NodeIndex) -> ModelMembers {
        let members = &self.tree.get_node(repeat).children;
        let shown_index = self.expansion.select_member(repeat);
        let chunks = (0..members.len()).chunks(members.len().div_ceil(MAX_MEMBER_CELLS));
        let worst_indices = chunks.into_iter().filter_map(|indices| {
            let get_mark = |index: usize| self.marks.get_mark(members[index]);
            indices.reduce(|worst, index| {
                if get_mark(index).is_worse_than(get_mark(worst)) { index } else { worst }
            })
        });
        let cells = worst_indices.map(|index| ModelMember {
            index: index as u32,
            label: format_member_number(self.tree, members[index]),
            mark: self.marks.describe_mark(self.graph, members[index]),
        });
        let cells = cells.collect_vec();
        ModelMembers {
            count: members.len() as u32,
            shown_index: shown_index as u32,
            shown_cell: (shown_index / members.len().div_ceil(MAX_MEMBER_CELLS)) as u32,
            column_count: cells.len().div_ceil(cells.len().div_ceil(MAX_MEMBER_COLUMNS)) as u32,
            cells,
        }
    }

    fn describe_input(
        &self,
        parent: &ModelNode,
        input_index: usize,
        sources: &[EdgeSource],
    ) -> ModelNode {
        let mut label = match sources[0] {
            EdgeSource::Node(node) => format_source_label(self.graph, self.tree, node),
            EdgeSource::Batch(variable) => {
                self.graph.dataflow().get_variable(variable).name.clone()
            }
        };
        if sources.len() > 1 {
            label = format!("{label} +{}", sources.len() - 1);
        }
        ModelNode {
            id: format!("{}-{input_index}", parent.id),
            kind: ModelNodeKind::Input,
            phase: parent.phase,
            depth: parent.depth + 1,
            name: ReadableName::verbatim(&label),
            label,
            class: String::new(),
            shape: String::new(),
            bounds: ModelBounds::default(),
            is_open: false,
            is_on_path: false,
            call_count: 0,
            tensor: None,
            mark: ModelMark::default(),
            members: None,
        }
    }
}
