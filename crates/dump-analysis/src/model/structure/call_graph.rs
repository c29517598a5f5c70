//! The calls of a step in a stable order, with their phases and the links within each phase.

use dump_core::graph::{IndexGroups, scope};
use dump_core::model::{Call, CallId, CallKind, Phase};
use dump_graph::{CallRole, OutputUse, StepGraph};
use dump_store::get_capture_info;
use itertools::Itertools;

pub struct CallGraph {
    /// The execution order, with the calls of one run of a graph in the order of their nodes.
    /// Independent kernels run in any order, which would change the diagram in every iteration.
    pub order: Vec<CallId>,
    /// By call: its index in `order`.
    positions: Vec<usize>,
    /// By call. A saved value has none.
    phases: Vec<Option<Phase>>,
    /// By call, sorted by position. So are `consumers`.
    producers: IndexGroups,
    consumers: IndexGroups,
}

impl CallGraph {
    pub fn new(graph: &StepGraph<'_>) -> Self {
        let order = order_calls(graph);
        let mut positions = vec![0; order.len()];
        for (position, call) in order.iter().enumerate() {
            positions[call.index()] = position;
        }
        let mut phases = assign_phases(graph, &order);
        move_early_calls(graph, &order, &mut phases);
        let mut links = Vec::new();
        for &call in &order {
            let inputs = graph.dataflow().iter_read_inputs(call);
            let producers = inputs.filter_map(|input| Some(graph.get_owner(input.get_producer()?)));
            let producers = producers
                .map(CallId::index)
                .filter(|&producer| phases[producer] == phases[call.index()])
                .sorted_by_key(|&producer| positions[producer]);
            links.extend(producers.dedup().map(|producer| (call.index(), producer)));
        }
        let reversed_links = links.iter().map(|&(consumer, producer)| (producer, consumer));
        Self {
            producers: IndexGroups::new(order.len(), links.iter().copied()),
            consumers: IndexGroups::new(order.len(), reversed_links),
            order,
            positions,
            phases,
        }
    }

    pub fn get_position(&self, call: CallId) -> usize {
        self.positions[call.index()]
    }

    pub fn get_phase(&self, call: CallId) -> Option<Phase> {
        self.phases[call.index()]
    }

    /// Lists the calls of each phase that has any. The saved values come last.
    pub fn group_by_phase(&self) -> Vec<(Option<Phase>, Vec<CallId>)> {
        let groups = self.order.iter().copied().into_group_map_by(|&call| self.get_phase(call));
        groups.into_iter().sorted_by_key(|&(phase, _)| (phase.is_none(), phase)).collect()
    }

    pub fn iter_producers(&self, call: CallId) -> impl DoubleEndedIterator<Item = CallId> {
        self.producers.get(call.index()).iter().map(|&index| CallId::from_index(index as usize))
    }

    pub fn iter_consumers(&self, call: CallId) -> impl Iterator<Item = CallId> {
        self.consumers.get(call.index()).iter().map(|&index| CallId::from_index(index as usize))
    }
}

/// Whether the runtime recorded `call`, under a name that the compiler gave it.
pub fn is_kernel(call: Call<'_>) -> bool {
    call.kind() == CallKind::Operator && !get_capture_info(call).is_hooked()
}

/// Returns the scope in the name of `call`, unless it is known to say nothing about the model.
pub fn find_recorded_scope<'a>(graph: &'a StepGraph<'_>, call: CallId) -> Option<&'a str> {
    let (structure, call) = (graph.structure(), graph.get_call(call));
    let recorded = structure.get_scope(call);
    let is_informative = match structure.get_source(call) {
        _ if !is_kernel(call) => true,
        Some(source) => source.is_reliable && !scope::is_expansion(recorded),
        None => !recorded.is_empty() && !scope::is_expansion(recorded),
    };
    if is_informative { Some(recorded) } else { None }
}

fn order_calls(graph: &StepGraph<'_>) -> Vec<CallId> {
    let calls = graph.step().table.calls().map(|call| {
        let node_index = graph.structure().get_node(call).map(|matched| matched.index);
        ((call.graph(), call.occurrence(), node_index.is_some()), node_index, call.id())
    });
    let mut calls = calls.collect_vec();
    for run in calls.chunk_by_mut(|a, b| a.0 == b.0) {
        run.sort_by_key(|&(_, node_index, _)| node_index);
    }
    calls.into_iter().map(|(.., call)| call).collect()
}

/// A kernel without a node has the phase in its name, which may be missing or too early. It runs
/// no earlier than its inputs.
fn assign_phases(graph: &StepGraph<'_>, order: &[CallId]) -> Vec<Option<Phase>> {
    let mut phases = vec![None; order.len()];
    for &call in order {
        if graph.get_traits(call).role == CallRole::SavedValue {
            continue;
        }
        let mut phase = graph.structure().get_phase(call).unwrap_or(Phase::Forward);
        if is_kernel(graph.get_call(call)) && !graph.structure().has_node(call) {
            let inputs = graph.dataflow().iter_read_inputs(call).filter(|input| input.is_exact);
            let producers = inputs.filter_map(|input| Some(graph.get_owner(input.get_producer()?)));
            phase = producers.filter_map(|call| phases[call.index()]).fold(phase, Phase::max);
        }
        phases[call.index()] = Some(phase);
    }
    phases
}

/// Moves the kernels that are forward by name, and that only prepare a later phase, to that phase:
/// the learning rate's schedule, and the parts of an expanded gradient that read no gradient.
fn move_early_calls(graph: &StepGraph<'_>, order: &[CallId], phases: &mut [Option<Phase>]) {
    let dataflow = graph.dataflow();
    for &id in order.iter().rev() {
        let call = graph.get_call(id);
        if phases[id.index()] != Some(Phase::Forward)
            || !graph.structure().has_node(id)
            || call.outputs().any(|output| {
                let output_use = dataflow.get_output_use(output.id());
                matches!(output_use, OutputUse::Result | OutputUse::ReadUndumped)
            })
        {
            continue;
        }
        let readers = call.outputs().flat_map(|output| dataflow.iter_readers(output.id()));
        match readers.filter_map(|reader| phases[reader.call.index()]).min() {
            Some(Phase::Optimizer) => phases[id.index()] = Some(Phase::Optimizer),
            Some(Phase::Backward) if find_recorded_scope(graph, id).is_none() => {
                phases[id.index()] = Some(Phase::Backward);
            }
            _ => {}
        }
    }
}
