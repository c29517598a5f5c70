//! The queries on the links of a step.

use super::link::{InputLink, LinkContext, LinkSource, VariableId};
use super::linker::{Links, link_calls};
use super::output_use::OutputUse;
use super::variables::Variable;
use crate::call_traits::CallTraits;
use crate::fusion::compute_traits;
use crate::structure::StepStructure;
use dump_core::graph::IndexGroups;
use dump_core::model::{CallId, CallTable, Tensor, TensorId};
use dump_store::{MemorySize, Store};
use std::convert::Infallible;
use std::sync::Arc;

/// The links between the calls of one step.
pub struct Dataflow {
    links: Links,
    /// By call.
    traits: Vec<CallTraits>,
    /// By tensor: indices into `links.inputs`.
    readers: IndexGroups,
}

impl Dataflow {
    /// Returns the dataflow of the step with this `table` and `structure`, from the store's cache
    /// if it is there.
    pub(crate) fn load(store: &Store, table: &CallTable, structure: &StepStructure) -> Arc<Self> {
        let Ok(dataflow) = store.caches.get_or_compute(structure.version, || {
            let traits: Vec<CallTraits> =
                table.calls().map(|call| compute_traits(structure, call)).collect();
            let links = link_calls(LinkContext { table, structure, traits: &traits });
            let pairs = links.inputs.iter().enumerate();
            let pairs =
                pairs.filter_map(|(index, input)| Some((input.get_producer()?.index(), index)));
            let readers = IndexGroups::new(table.records().len(), pairs);
            Ok::<_, Infallible>(Self { links, traits, readers })
        });
        dataflow
    }

    pub fn get_traits(&self, call: impl Into<CallId>) -> CallTraits {
        self.traits[call.into().index()]
    }

    /// Returns the inputs of `call`, sorted by slot. They are empty if none is dumped or in a graph.
    pub fn get_inputs(&self, call: impl Into<CallId>) -> &[InputLink] {
        let (index, offsets) = (call.into().index(), &self.links.input_offsets);
        &self.links.inputs[offsets[index] as usize..offsets[index + 1] as usize]
    }

    /// Iterates over the inputs of `call` whose values can affect its result.
    pub fn iter_read_inputs(&self, call: impl Into<CallId>) -> impl Iterator<Item = &InputLink> {
        let call = call.into();
        let access = self.get_traits(call).access;
        self.get_inputs(call).iter().filter(move |input| access.reads_input(input.slot))
    }

    /// Returns the link of the dumped input `tensor`.
    pub fn find_input(&self, tensor: Tensor<'_>) -> Option<&InputLink> {
        let inputs = self.get_inputs(tensor.call());
        let start = inputs.partition_point(|input| input.slot < tensor.slot);
        inputs[start..].iter().find(|input| input.tensor == Some(tensor.id()))
    }

    /// Returns the tensor of this step that holds the value that `input` read: its own, its
    /// producer's output, or the saved copy of a variable that no call wrote.
    pub fn find_input_value(&self, input: &InputLink) -> Option<TensorId> {
        if let Some(value) = input.get_dumped_value() {
            return Some(value);
        }
        let variable = self.get_variable(input.source.get_variable()?);
        if variable.writers.is_empty() { variable.saved_tensor } else { None }
    }

    /// Returns the other tensors that may have fed `input`, most likely first.
    pub fn get_candidates(&self, input: &InputLink) -> &[TensorId] {
        &self.links.candidates[input.candidates.start as usize..input.candidates.end as usize]
    }

    /// Returns the operator output that `tensor`, an output of a container, repeats.
    pub fn get_original(&self, tensor: TensorId) -> Option<TensorId> {
        self.links.originals.get(&tensor).copied()
    }

    /// Iterates over the inputs that are linked to `output`, or to the output that it repeats.
    pub fn iter_readers(&self, output: TensorId) -> impl Iterator<Item = &InputLink> {
        let original = self.get_original(output).unwrap_or(output);
        self.readers.get(original.index()).iter().map(|&index| &self.links.inputs[index as usize])
    }

    pub fn get_output_use(&self, output: TensorId) -> OutputUse {
        self.links.output_uses[self.get_original(output).unwrap_or(output).index()]
    }

    pub fn get_variable(&self, id: VariableId) -> &Variable {
        self.links.variables.get(id)
    }

    pub fn iter_variables(&self) -> impl Iterator<Item = (VariableId, &Variable)> {
        self.links.variables.iter()
    }

    /// Returns the variable whose value `tensor` holds.
    pub fn find_variable(&self, tensor: TensorId) -> Option<VariableId> {
        self.links.variables.find_by_tensor(tensor)
    }

    /// Iterates over the inputs that are linked to `variable`, in time linear in the step's size.
    pub fn iter_variable_readers(&self, variable: VariableId) -> impl Iterator<Item = &InputLink> {
        self.links.inputs.iter().filter(move |input| input.source.get_variable() == Some(variable))
    }

    pub(super) fn get_tensor_source(&self, tensor: TensorId, reader: CallId) -> LinkSource {
        self.links.variables.get_tensor_source(tensor, reader)
    }
}

impl MemorySize for Dataflow {
    fn memory_bytes(&self) -> usize {
        let Links { inputs, input_offsets, candidates, originals, variables, output_uses } =
            &self.links;
        size_of_val(&**inputs)
            + size_of_val(&**input_offsets)
            + size_of_val(&**candidates)
            + size_of_val(&**output_uses)
            + originals.capacity() * size_of::<(TensorId, TensorId)>()
            + variables.memory_bytes()
            + size_of_val(&*self.traits)
            + self.readers.memory_bytes()
    }
}
