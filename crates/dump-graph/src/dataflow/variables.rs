//! The values that a step is given: weights, other state, and the batch.

use super::link::{LinkSource, VariableId};
use crate::structure::StepStructure;
use crate::variable_names::classify_variable_name;
use dump_core::model::{Call, CallId, CallKind, CallTable, Symbol, TensorId};
use dump_core::names::mangle_name;
use foldhash::{HashMap, HashSet};

/// A weight, other state, or a part of the batch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Variable {
    pub name: String,
    /// The tensor that was saved at the end of the step, or the first that a module was given.
    pub saved_tensor: Option<TensorId>,
    /// The calls that wrote the variable in place, in execution order.
    pub writers: Vec<CallId>,
    /// Whether the value persists between iterations, if the dump records that.
    is_declared_state: Option<bool>,
    has_state_name: bool,
}

impl Variable {
    /// Whether the value is supplied anew in each iteration. The evidence is, in order of
    /// precedence: the graph's declaration, a write in place, and the name.
    pub fn is_batch(&self) -> bool {
        match self.is_declared_state {
            Some(is_state) => !is_state,
            None => self.writers.is_empty() && !self.has_state_name,
        }
    }

    /// Whether [`Self::is_batch`] has no evidence but the name.
    pub(super) fn is_classified_by_name(&self) -> bool {
        self.is_declared_state.is_none() && self.writers.is_empty()
    }
}

#[derive(Default)]
pub(super) struct VariableTable {
    variables: Vec<Variable>,
    /// By the name in the form that it has in a file name.
    id_by_name: HashMap<String, VariableId>,
    id_by_tensor: HashMap<TensorId, VariableId>,
}

impl VariableTable {
    /// Collects the variables whose values the dump holds.
    pub fn from_saved_tensors(table: &CallTable, structure: &StepStructure) -> Self {
        let iter_calls = |kind: CallKind| table.calls().filter(move |call| call.kind() == kind);
        let mut variables = Self::default();
        for tensor in iter_calls(CallKind::Parameter).flat_map(Call::outputs) {
            let id = variables.register(tensor.call().op_name(), None);
            variables.get_mut(id).saved_tensor = Some(tensor.id());
            variables.id_by_tensor.insert(tensor.id(), id);
        }
        // A module's parameters are recorded in the same way as its keyword arguments.
        let gradients = iter_calls(CallKind::Gradient).flat_map(Call::outputs);
        let trained_names: HashSet<Symbol> =
            gradients.filter_map(|gradient| gradient.arg).collect();
        for tensor in iter_calls(CallKind::Module).flat_map(Call::inputs) {
            let Some((symbol, name)) = tensor.arg.zip(tensor.arg()) else { continue };
            if trained_names.contains(&symbol) || classify_variable_name(name).is_state() {
                let path = structure.get_scope(tensor.call()).split_terminator('/').chain([name]);
                let id = variables.register(&itertools::join(path, "."), Some(true));
                variables.get_mut(id).saved_tensor.get_or_insert(tensor.id());
                variables.id_by_tensor.insert(tensor.id(), id);
            }
        }
        variables
    }

    /// Finds or adds the variable `name`. The latest spelling is kept, so that the name in a graph
    /// replaces the mangled one in a file name.
    pub fn register(&mut self, name: &str, is_state: Option<bool>) -> VariableId {
        let next_id = VariableId(self.variables.len() as u32);
        let id = *self.id_by_name.entry(mangle_name(name)).or_insert(next_id);
        if id == next_id {
            let has_state_name = classify_variable_name(name).is_state();
            self.variables.push(Variable { has_state_name, ..Variable::default() });
        }
        let variable = self.get_mut(id);
        name.clone_into(&mut variable.name);
        variable.is_declared_state = is_state.or(variable.is_declared_state);
        id
    }

    pub fn record_write(&mut self, id: VariableId, writer: CallId) {
        let writers = &mut self.get_mut(id).writers;
        if writers.last() != Some(&writer) {
            writers.push(writer);
        }
    }

    pub fn get(&self, id: VariableId) -> &Variable {
        &self.variables[id.0 as usize]
    }

    fn get_mut(&mut self, id: VariableId) -> &mut Variable {
        &mut self.variables[id.0 as usize]
    }

    pub fn iter(&self) -> impl Iterator<Item = (VariableId, &Variable)> {
        (0..).map(VariableId).zip(&self.variables)
    }

    /// Returns the variable whose value `tensor` holds.
    pub fn find_by_tensor(&self, tensor: TensorId) -> Option<VariableId> {
        self.id_by_tensor.get(&tensor).copied()
    }

    /// Returns the variable `id` as the source of an input of `reader`.
    pub fn get_source(&self, id: VariableId, reader: CallId) -> LinkSource {
        let variable = self.get(id);
        if variable.is_batch() {
            return LinkSource::Batch { variable: id };
        }
        let earlier_count = variable.writers.partition_point(|&writer| writer < reader);
        LinkSource::State {
            variable: id,
            writer: variable.writers[..earlier_count].last().copied(),
        }
    }

    /// Returns `tensor`, an output or a saved variable, as the source of an input of `reader`.
    pub fn get_tensor_source(&self, tensor: TensorId, reader: CallId) -> LinkSource {
        match self.find_by_tensor(tensor) {
            Some(id) => self.get_source(id, reader),
            None => LinkSource::Output(tensor),
        }
    }

    pub fn memory_bytes(&self) -> usize {
        let sizes =
            self.variables.iter().map(|variable| 2 * (size_of::<Variable>() + variable.name.len()));
        sizes.sum::<usize>() + self.id_by_tensor.capacity() * size_of::<(TensorId, VariableId)>()
    }
}
