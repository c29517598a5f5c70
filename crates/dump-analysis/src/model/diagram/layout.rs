//! Positions the items of one scope from top to bottom, with Dagre's layered layout.

use dugong::graphlib::{Graph, GraphOptions};
use dugong::{EdgeLabel, GraphLabel, NodeLabel};
use dump_api::ModelBounds;
use dump_store::{MemorySize, Store};
use itertools::Itertools;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

pub const RANK_GAP: f64 = 24.0;
const NODE_GAP: f64 = 18.0;
const EDGE_GAP: f64 = 12.0;
/// The most ranks that the routed edges of one scope span together. Dagre adds two nodes for each
/// of those, and they determine its time. The longest edges beyond this are drawn directly.
const MAX_TOTAL_SPAN: usize = 320;
/// The width at which a row of unlinked items wraps, which fits a laptop's screen.
const ROW_WIDTH: f64 = 720.0;

pub type Point = (f64, f64);

#[derive(Default)]
pub struct Layout {
    pub width: f64,
    pub height: f64,
    /// By item.
    pub bounds: Vec<ModelBounds>,
    /// By link.
    pub routes: Vec<Vec<Point>>,
}

impl Layout {
    /// Lays out items with the widths and heights `sizes`. Each link has the indices of its source
    /// and its target. Equal scopes, such as layers, share one cached result.
    pub fn load(store: &Store, sizes: &[(f64, f64)], links: &[(usize, usize)]) -> Arc<Self> {
        let size_bits = sizes.iter().map(|size| [size.0, size.1].map(f64::to_bits)).collect_vec();
        let compute = || Ok::<_, Infallible>(Self::compute(sizes, links));
        let Ok(layout) = store.caches.get_or_compute((size_bits, links), compute);
        layout
    }

    fn compute(sizes: &[(f64, f64)], links: &[(usize, usize)]) -> Self {
        let bounds =
            sizes.iter().map(|&(width, height)| ModelBounds { x: 0.0, y: 0.0, width, height });
        let mut layout = Self { bounds: bounds.collect(), ..Self::default() };
        let graph = run_dagre(sizes, &select_routed_links(sizes.len(), links));
        // Dagre aligns the leftmost node with 0, and may route an edge to the left of that.
        let points = graph.edges().filter_map(|key| graph.edge_by_key(key));
        let left = points.flat_map(|edge| &edge.points).map(|point| point.x).fold(0.0, f64::min);
        let mut unlinked_items = Vec::new();
        // By the centre of a rank: half its height.
        let mut half_heights: BTreeMap<i64, f64> = BTreeMap::new();
        for (item, bounds) in layout.bounds.iter_mut().enumerate() {
            let Some(&NodeLabel { x: Some(x), y: Some(y), .. }) = graph.node(&item.to_string())
            else {
                unlinked_items.push(item);
                continue;
            };
            (bounds.x, bounds.y) = (x - left - bounds.width / 2.0, y - bounds.height / 2.0);
            let half_height = half_heights.entry(y.round() as i64).or_default();
            *half_height = half_height.max(bounds.height / 2.0);
        }
        let waypoints = links.iter().map(|(source, target)| {
            let edge = graph.edge(&source.to_string(), &target.to_string(), None);
            let points = edge.map_or(&[][..], |edge| &edge.points);
            points
                .iter()
                .skip(1)
                .dropping_back(1)
                .map(|point| (point.x - left, point.y))
                .collect_vec()
        });
        let waypoints = waypoints.collect_vec();
        layout.fit_extent(&unlinked_items, waypoints.iter().flatten());
        layout.append_rows(&unlinked_items);
        for (&(source, target), waypoints) in links.iter().zip(&waypoints) {
            let [source, target] = [source, target].map(|item| layout.bounds[item]);
            layout.routes.push(route_edge(source, target, waypoints, &half_heights));
        }
        layout
    }

    /// Sets the size to that of the positioned items and `waypoints`.
    fn fit_extent<'a>(
        &mut self,
        unlinked_items: &[usize],
        waypoints: impl Iterator<Item = &'a Point>,
    ) {
        let items =
            self.bounds.iter().enumerate().filter(|(item, _)| !unlinked_items.contains(item));
        let corners = items.map(|(_, bounds)| (bounds.x + bounds.width, bounds.y + bounds.height));
        for (x, y) in corners.chain(waypoints.copied()) {
            (self.width, self.height) = (self.width.max(x), self.height.max(y));
        }
    }

    /// Puts `items` in rows at the bottom, where Dagre would put them all in the first rank.
    fn append_rows(&mut self, items: &[usize]) {
        let row_width = self.width.max(ROW_WIDTH);
        let (mut x, mut y) = (0.0, if self.height > 0.0 { self.height + RANK_GAP } else { 0.0 });
        for &item in items {
            let bounds = &mut self.bounds[item];
            if x > 0.0 && x + bounds.width > row_width {
                (x, y) = (0.0, self.height + NODE_GAP);
            }
            (bounds.x, bounds.y) = (x, y);
            self.width = self.width.max(x + bounds.width);
            self.height = self.height.max(y + bounds.height);
            x += bounds.width + NODE_GAP;
        }
    }
}

impl MemorySize for Layout {
    fn memory_bytes(&self) -> usize {
        let route_bytes =
            self.routes.iter().map(|route| size_of_val(route) + size_of_val(&**route));
        size_of_val(&*self.bounds) + route_bytes.sum::<usize>()
    }
}

/// Returns the shortest of `links`, up to [`MAX_TOTAL_SPAN`], in their original order.
fn select_routed_links(item_count: usize, links: &[(usize, usize)]) -> Vec<(usize, usize)> {
    // The items are in execution order, so one pass finds the longest path to each.
    let mut ranks = vec![0usize; item_count];
    for &(source, target) in links.iter().sorted_by_key(|link| link.1) {
        ranks[target] = ranks[target].max(ranks[source] + 1);
    }
    // An item that reads nothing is drawn directly above its first reader.
    for (source, target_ranks) in links.iter().map(|link| (link.0, ranks[link.1])).into_group_map()
    {
        if ranks[source] == 0 {
            ranks[source] = target_ranks.into_iter().min().unwrap_or(1) - 1;
        }
    }
    let spans = links.iter().map(|&(source, target)| ranks[source].abs_diff(ranks[target]).max(1));
    // Among links of equal span each item's first is preferred, so that no item is left unlinked.
    let is_extra = (0..links.len()).map(|index| index > 0 && links[index - 1].1 == links[index].1);
    let mut total_span = 0;
    let selected = spans.zip(is_extra).zip(0..).sorted().take_while(|&((span, _), _)| {
        total_span += span;
        total_span <= MAX_TOTAL_SPAN
    });
    selected.map(|(_, index): (_, usize)| index).sorted().map(|index| links[index]).collect()
}

/// The first order is that of the calls, so query, key and value stay in that order.
fn run_dagre(
    sizes: &[(f64, f64)],
    links: &[(usize, usize)],
) -> Graph<NodeLabel, EdgeLabel, GraphLabel> {
    let mut graph = Graph::new(GraphOptions { directed: true, multigraph: true, compound: true });
    graph.set_graph(GraphLabel {
        nodesep: NODE_GAP,
        edgesep: EDGE_GAP,
        ranksep: RANK_GAP,
        ..GraphLabel::default()
    });
    for item in links.iter().flat_map(|&(source, target)| [source, target]).sorted().dedup() {
        let (width, height) = sizes[item];
        graph.set_node(item.to_string(), NodeLabel { width, height, ..NodeLabel::default() });
    }
    let input_counts = links.iter().counts_by(|link| link.1);
    for (source, target) in links {
        // The short branch of a fork then starts beside the others, and its long edge is the last.
        let weight = if input_counts[target] == 1 { 2.0 } else { 1.0 };
        let label = EdgeLabel { weight, ..EdgeLabel::default() };
        graph.set_edge_with_label(source.to_string(), target.to_string(), label);
    }
    // An item without a position is put in a row, so the diagram remains complete.
    if let Err(error) = dugong::layout(&mut graph) {
        tracing::warn!(%error, "cannot lay out a scope");
    }
    graph
}

/// Returns a route that is vertical within each rank and bends only between ranks. Dagre gives
/// one waypoint at the centre of a rank, which would cut the corners of a tall open scope.
fn route_edge(
    source: ModelBounds,
    target: ModelBounds,
    waypoints: &[Point],
    half_heights: &BTreeMap<i64, f64>,
) -> Vec<Point> {
    let get_center =
        |bounds: ModelBounds| (bounds.x + bounds.width / 2.0, bounds.y + bounds.height / 2.0);
    let (start, end) = (get_center(source), get_center(target));
    let direction = if end.1 >= start.1 { 1.0 } else { -1.0 };
    let find_half_height = |y: f64| half_heights.get(&(y.round() as i64)).copied();
    let crossings =
        waypoints.iter().filter_map(|&(x, y)| Some((x, y, find_half_height(y)?))).collect_vec();
    // An edge meets a node on the side that it comes from, which keeps several edges apart.
    let attach = |bounds: ModelBounds, (x, _): Point, toward_x: f64| {
        x + ((toward_x - x) / 4.0).clamp(-bounds.width / 3.0, bounds.width / 3.0)
            + (direction - 1.0) * EDGE_GAP / 2.0
    };
    let start_x = attach(source, start, crossings.first().map_or(end.0, |crossing| crossing.0));
    let end_x = attach(target, end, crossings.last().map_or(start.0, |crossing| crossing.0));
    let [source_half, target_half] = [source.height / 2.0, target.height / 2.0];
    let mut points = vec![
        (start_x, start.1 + direction * source_half),
        (start_x, start.1 + direction * find_half_height(start.1).unwrap_or(source_half)),
    ];
    for (x, y, half_height) in crossings {
        points.extend([(x, y - direction * half_height), (x, y + direction * half_height)]);
    }
    points.push((end_x, end.1 - direction * find_half_height(end.1).unwrap_or(target_half)));
    points.push((end_x, end.1 - direction * target_half));
    points.dedup();
    points
}
