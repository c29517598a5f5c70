//! Finds the cell that each call ran in.
//!
//! A hook records the right cell. MindSpore's compiler does so for an operator that reads a weight,
//! and names the others in one of three wrong ways:
//!
//! | Name | Example | Correction |
//! |---|---|---|
//! | Of an earlier cell of the same class | Layer 7's `Softmax` is in layer 0 | `move_fragments` |
//! | Of another call of the same function | Every `Add` is in the first norm | `place_unnamed` |
//! | None | `Expand/_SiLU/Mul` | `place_unnamed` |

use super::call_graph::{CallGraph, find_recorded_scope, is_kernel};
use super::cells::{CellId, CellTable};
use disjoint::DisjointSet;
use dump_core::model::CallId;
use dump_graph::{LinkSource, StepGraph};
use foldhash::HashMap;
use itertools::Itertools;
use std::cmp::Reverse;

/// The readers of one value that are examined. A skip connection's value is read by the first few
/// calls of its block, and a mask by every layer.
const MAX_EXAMINED_READERS: usize = 8;

/// Returns the cell of each call, by call.
pub fn attribute_calls(
    graph: &StepGraph<'_>,
    calls: &CallGraph,
    cells: &mut CellTable,
) -> Vec<CellId> {
    let call_count = calls.order.len();
    let mut attribution = Attribution {
        graph,
        calls,
        cells,
        assigned: vec![None; call_count],
        is_certain: vec![false; call_count],
        cell_ranks: HashMap::default(),
    };
    for (_, phase_calls) in calls.group_by_phase() {
        attribution.read_names(&phase_calls);
        attribution.rank_cells(&phase_calls);
        if phase_calls.iter().all(|call| attribution.is_certain[call.index()]) {
            continue;
        }
        let links = attribution.link_named_calls(&phase_calls);
        let named_cells = phase_calls.iter().filter_map(|&call| attribution.find_cell(call));
        let max_depth = named_cells.map(|cell| attribution.cells.get_depth(cell)).max();
        for depth in (1..=max_depth.unwrap_or(0)).rev() {
            attribution.move_fragments(&phase_calls, &links, depth);
            attribution.unname_isolated_calls(&phase_calls, &links, depth);
        }
        attribution.place_unnamed(&phase_calls);
    }
    attribution.assigned.into_iter().map(Option::unwrap_or_default).collect()
}

struct Attribution<'a> {
    graph: &'a StepGraph<'a>,
    calls: &'a CallGraph,
    cells: &'a mut CellTable,
    /// By call.
    assigned: Vec<Option<CellId>>,
    /// By call.
    is_certain: Vec<bool>,
    /// The order in which the cells first ran, which the forward pass determines.
    cell_ranks: HashMap<CellId, usize>,
}

/// Connected calls whose names put them in the same cell.
struct Fragment {
    cell: CellId,
    calls: Vec<CallId>,
    /// The cells of the calls that are linked to the fragment, producers first.
    adjacent_cells: Vec<CellId>,
}

impl Attribution<'_> {
    fn find_cell(&self, call: CallId) -> Option<CellId> {
        self.assigned[call.index()]
    }

    fn reads_state(&self, call: CallId) -> bool {
        let mut inputs = self.graph.dataflow().iter_read_inputs(call);
        inputs.any(|input| matches!(input.source, LinkSource::State { .. }))
    }

    fn read_names(&mut self, phase_calls: &[CallId]) {
        let mut cell_by_scope: HashMap<&str, CellId> = HashMap::default();
        for &call in phase_calls {
            if let Some(scope) = find_recorded_scope(self.graph, call) {
                let cell = cell_by_scope.entry(scope);
                let cell = *cell.or_insert_with(|| self.cells.intern_scope(scope));
                self.assigned[call.index()] = Some(cell);
                self.is_certain[call.index()] =
                    !is_kernel(self.graph.get_call(call)) || self.reads_state(call);
            }
        }
    }

    fn rank_cells(&mut self, phase_calls: &[CallId]) {
        for &call in phase_calls {
            for &cell in self.cells.get_path(self.find_cell(call).unwrap_or_default()) {
                let next_rank = self.cell_ranks.len();
                self.cell_ranks.entry(cell).or_insert(next_rank);
            }
        }
    }

    /// Lists the links from producer to consumer between calls that have a cell. A link passes
    /// through each unnamed call to its latest producer.
    fn link_named_calls(&self, phase_calls: &[CallId]) -> Vec<(CallId, CallId)> {
        let mut named_source: HashMap<CallId, CallId> = HashMap::default();
        let mut links = Vec::new();
        for &call in phase_calls {
            let producers = self.calls.iter_producers(call);
            let sources = producers.filter_map(|producer| match self.find_cell(producer) {
                Some(_) => Some(producer),
                None => named_source.get(&producer).copied(),
            });
            if self.find_cell(call).is_some() {
                links.extend(sources.map(|source| (source, call)));
            } else if let Some(source) = sources.max_by_key(|&call| self.calls.get_position(call)) {
                named_source.insert(call, source);
            }
        }
        links
    }

    /// Lists the fragments of the cells at `depth`, in the order of their first calls.
    fn list_fragments(
        &self,
        phase_calls: &[CallId],
        links: &[(CallId, CallId)],
        depth: usize,
    ) -> Vec<Fragment> {
        let find_ancestor = |call| self.cells.find_ancestor(self.find_cell(call)?, depth);
        // Without a graph nothing marks a copied name, so the additions of all skip connections
        // would be one fragment. Each reads its latest input from another cell.
        let reenters = |call: CallId| {
            let latest = self.calls.iter_producers(call).next_back();
            !self.graph.structure().has_node(call)
                && latest.and_then(|latest| self.find_cell(latest)).is_some()
                && latest.and_then(find_ancestor) != find_ancestor(call)
        };
        let (inner_links, outer_links): (Vec<_>, Vec<_>) = links
            .iter()
            .copied()
            .partition(|&(a, b)| find_ancestor(a) == find_ancestor(b) && !reenters(b));
        let mut components = DisjointSet::with_len(self.assigned.len());
        for (producer, consumer) in inner_links {
            components.join(producer.index(), consumer.index());
        }
        let (mut fragments, mut fragment_indices) = (Vec::new(), HashMap::default());
        for &call in phase_calls {
            let Some(cell) = find_ancestor(call) else { continue };
            let index =
                *fragment_indices.entry(components.root_of(call.index())).or_insert_with(|| {
                    fragments.push(Fragment {
                        cell,
                        calls: Vec::new(),
                        adjacent_cells: Vec::new(),
                    });
                    fragments.len() - 1
                });
            fragments[index].calls.push(call);
        }
        let incoming = outer_links.iter().map(|&(producer, consumer)| (consumer, producer));
        for (call, neighbor) in incoming.chain(outer_links.iter().copied()) {
            if let Some(&index) = fragment_indices.get(&components.root_of(call.index())) {
                fragments[index].adjacent_cells.extend(self.find_cell(neighbor));
            }
        }
        fragments
    }

    /// Lists the fragments that may be misnamed, each with the size of its cell's largest one. That
    /// one, and any with a call whose name is certain, is what the cell really holds.
    fn list_minor_fragments(
        &self,
        phase_calls: &[CallId],
        links: &[(CallId, CallId)],
        depth: usize,
    ) -> Vec<(Fragment, usize)> {
        let mut fragments = self.list_fragments(phase_calls, links, depth);
        fragments.sort_by_key(|fragment| Reverse(fragment.calls.len()));
        let (mut minor_fragments, mut largest_sizes) = (Vec::new(), HashMap::default());
        for fragment in fragments {
            let Some(&largest_size) = largest_sizes.get(&fragment.cell) else {
                largest_sizes.insert(fragment.cell, fragment.calls.len());
                continue;
            };
            if !fragment.calls.iter().any(|call| self.is_certain[call.index()]) {
                minor_fragments.push((fragment, largest_size));
            }
        }
        minor_fragments
    }

    /// Moves each minor fragment at `depth` that is linked to a later cell of its class there.
    fn move_fragments(&mut self, phase_calls: &[CallId], links: &[(CallId, CallId)], depth: usize) {
        for (fragment, _) in self.list_minor_fragments(phase_calls, links, depth) {
            if let Some(destination) = self.find_later_cell(&fragment) {
                self.move_calls(&fragment.calls, depth, destination);
            }
        }
    }

    /// Removes the cell of each kernel at `depth` that is linked to nothing else in that cell.
    fn unname_isolated_calls(
        &mut self,
        phase_calls: &[CallId],
        links: &[(CallId, CallId)],
        depth: usize,
    ) {
        for (fragment, largest_size) in self.list_minor_fragments(phase_calls, links, depth) {
            // With a graph, a copied name has been detected by its stack. What remains is a cell of
            // one operator that is called in several places, such as an activation.
            if let [call] = fragment.calls[..]
                && self.find_cell(call) == Some(fragment.cell)
                && (largest_size == 1 || !self.graph.structure().has_node(call))
            {
                self.assigned[call.index()] = None;
            }
        }
    }

    fn find_later_cell(&self, fragment: &Fragment) -> Option<CellId> {
        let class = self.cells.split_name(fragment.cell).1?;
        let adjacent_cells = fragment.adjacent_cells.iter();
        let mut candidates =
            adjacent_cells.flat_map(|&cell| self.cells.get_path(cell).iter().rev());
        let later_cell = candidates.find(|&&cell| {
            self.cells.split_name(cell).1 == Some(class)
                && self.cell_ranks.get(&cell) > self.cell_ranks.get(&fragment.cell)
        });
        later_cell.copied()
    }

    /// Replaces the first `depth` cells in the path of each of `calls` with `destination`.
    fn move_calls(&mut self, calls: &[CallId], depth: usize, destination: CellId) {
        for &call in calls {
            let inner_cells = self.cells.get_path(self.find_cell(call).unwrap_or_default());
            let inner_cells = inner_cells[depth..].to_vec();
            let cell = inner_cells
                .into_iter()
                .fold(destination, |parent, template| self.cells.intern_child(parent, template, 0));
            self.assigned[call.index()] = Some(cell);
        }
    }

    /// Puts each call without a cell between its latest producer and its earliest named consumer.
    fn place_unnamed(&mut self, phase_calls: &[CallId]) {
        let unnamed = phase_calls.iter().copied().filter(|&call| self.find_cell(call).is_none());
        let unnamed = unnamed.collect_vec();
        let mut named_consumers: HashMap<CallId, CallId> = HashMap::default();
        for &call in unnamed.iter().rev() {
            let consumers = self.calls.iter_consumers(call);
            let named = consumers.filter_map(|consumer| match self.find_cell(consumer) {
                Some(_) => Some(consumer),
                None => named_consumers.get(&consumer).copied(),
            });
            if let Some(consumer) = named.min_by_key(|&call| self.calls.get_position(call)) {
                named_consumers.insert(call, consumer);
            }
        }
        for call in unnamed {
            let cell = self.find_cell_between(call, named_consumers.get(&call).copied());
            self.assigned[call.index()] = Some(cell);
        }
    }

    fn find_cell_between(&self, call: CallId, consumer: Option<CallId>) -> CellId {
        let cells = &*self.cells;
        let get_cell = |call| self.find_cell(call).unwrap_or_default();
        // A call beside a layer with weights is not part of that layer.
        let get_cell_beside = |neighbor| match get_cell(neighbor) {
            cell if self.reads_state(neighbor) => cells.get_parent(cell),
            cell => cell,
        };
        let Some(producer) = self.calls.iter_producers(call).next_back() else {
            return consumer.map_or(CellId::ROOT, get_cell_beside);
        };
        let producer_cell = get_cell(producer);
        let between = match consumer {
            Some(consumer) => cells.find_common_ancestor(producer_cell, get_cell(consumer)),
            None => get_cell_beside(producer),
        };
        let join_depth = self.find_join_depth(call, producer).unwrap_or(0);
        let depth = cells.get_depth(between).max(join_depth);
        // A list of cells runs no operator of its own.
        match cells.find_ancestor(producer_cell, depth + 1) {
            Some(element) if cells.is_list_element(element) => element,
            _ => cells.find_ancestor(producer_cell, depth).unwrap_or_default(),
        }
    }

    /// A call that joins a skip connection belongs to the block that the connection spans. Returns
    /// the depth of the innermost cell around `producer` that has or reads each other input.
    fn find_join_depth(&self, call: CallId, producer: CallId) -> Option<usize> {
        let producer_cell = self.find_cell(producer)?;
        let other_producers = self.calls.iter_producers(call).filter(|&other| other != producer);
        let depths = other_producers.filter_map(|other| {
            let readers = self.calls.iter_consumers(other).take(MAX_EXAMINED_READERS);
            let cells = readers.chain([other]).filter_map(|call| self.find_cell(call));
            let ancestors = cells.map(|cell| self.cells.find_common_ancestor(producer_cell, cell));
            ancestors.map(|cell| self.cells.get_depth(cell)).max()
        });
        depths.min()
    }
}
