//! Separates the invocations of a cell that runs several times in one step.

use super::call_graph::CallGraph;
use super::cells::{CellId, CellTable};
use dump_core::model::{CallKind, Pass};
use dump_graph::StepGraph;
use dump_store::get_capture_info;
use foldhash::{HashMap, HashSet};

#[derive(Default)]
struct HookedCell {
    invocation: u32,
    /// Whether the record of the module, which follows its calls, has ended that invocation.
    has_returned: bool,
}

/// Replaces the cell of each call in `assigned`, which is by call, with one invocation of it.
pub fn separate_invocations(
    graph: &StepGraph<'_>,
    calls: &CallGraph,
    cells: &mut CellTable,
    assigned: &mut [CellId],
) {
    let outside_loops = collect_cells_outside_loops(graph, cells, assigned);
    let mut hooked_cells: HashMap<CellId, HookedCell> = HashMap::default();
    for &id in &calls.order {
        let (call, own_cell) = (graph.get_call(id), assigned[id.index()]);
        let pass = get_capture_info(call).pass;
        if pass.is_some()
            && let Some(forward_call) = graph.structure().get_forward_call(id)
            && calls.get_position(forward_call) < calls.get_position(id)
        {
            assigned[id.index()] = assigned[forward_call.index()];
            continue;
        }
        let mut invoked_cell = CellId::ROOT;
        for depth in 0..cells.get_depth(own_cell) {
            let cell = cells.get_path(own_cell)[depth];
            let invocation = if pass.is_some() {
                let state = hooked_cells.entry(cell).or_default();
                if pass == Some(Pass::Forward) {
                    state.invocation += u32::from(state.has_returned);
                    state.has_returned = cell == own_cell && call.kind() == CallKind::Module;
                }
                state.invocation
            } else if outside_loops.contains(&cell) {
                0
            } else {
                call.occurrence()
            };
            invoked_cell = cells.intern_child(invoked_cell, cell, invocation);
        }
        assigned[id.index()] = invoked_cell;
    }
}

/// Returns the cells that hold a call of a graph that ran only once.
fn collect_cells_outside_loops(
    graph: &StepGraph<'_>,
    cells: &CellTable,
    assigned: &[CellId],
) -> HashSet<CellId> {
    let calls = graph.step().table.calls();
    let repeated_calls = calls.clone().filter(|call| call.occurrence() > 0);
    let repeated_graphs: HashSet<_> = repeated_calls.map(|call| call.graph()).collect();
    let single_calls = calls.filter(|call| !repeated_graphs.contains(&call.graph()));
    single_calls.flat_map(|call| cells.get_path(assigned[call.index()])).copied().collect()
}
