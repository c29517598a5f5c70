//! The single pass over a step that links the inputs of each call.

use super::fingerprint_matcher::FingerprintMatcher;
use super::graph_matcher::GraphMatcher;
use super::link::{InputLink, LinkBasis, LinkContext, LinkSource, SourceMatch};
use super::output_use::{OutputUse, classify_outputs};
use super::variables::VariableTable;
use super::wiring::StepWiring;
use crate::call_traits::{CallRole, identify_operator};
use dump_core::model::{Call, CallKind, Tensor, TensorId};
use foldhash::HashMap;

/// The number of alternative sources that are kept for one input.
const MAX_CANDIDATES: usize = 8;

#[derive(Default)]
pub(super) struct Links {
    /// Sorted by call, and then by slot.
    pub inputs: Vec<InputLink>,
    /// By call: the index of its first input. A last entry holds the number of inputs.
    pub input_offsets: Vec<u32>,
    pub candidates: Vec<TensorId>,
    /// For each output of a container, the operator output that it repeats.
    pub originals: HashMap<TensorId, TensorId>,
    pub variables: VariableTable,
    /// By tensor.
    pub output_uses: Vec<OutputUse>,
}

/// Links all calls, in time linear in their number.
pub(super) fn link_calls(context: LinkContext<'_>) -> Links {
    let wiring = StepWiring::new(context);
    let variables = VariableTable::from_saved_tensors(context.table, context.structure);
    let mut linker = Linker {
        context,
        fingerprints: FingerprintMatcher::new(context, &variables),
        edges: GraphMatcher::new(context, &wiring),
        links: Links { variables, ..Links::default() },
        may_be_read: vec![false; context.table.records().len()],
    };
    for call in context.table.calls() {
        linker.link_inputs(call);
        linker.add_outputs(call);
    }
    let Linker { mut links, may_be_read, .. } = linker;
    links.input_offsets.push(links.inputs.len() as u32);
    links.output_uses = classify_outputs(context, &wiring, &may_be_read);
    reclassify_variables(&mut links);
    links
}

/// Updates the links to variables. Which variables are written is known only after the last call.
fn reclassify_variables(Links { inputs, variables, .. }: &mut Links) {
    for input in inputs {
        let Some(id) = input.source.get_variable() else { continue };
        input.source = variables.get_source(id, input.call);
        let variable = variables.get(id);
        if variable.is_batch() && variable.is_classified_by_name() {
            input.is_exact = false;
        }
    }
}

struct Linker<'a> {
    context: LinkContext<'a>,
    fingerprints: FingerprintMatcher<'a>,
    edges: GraphMatcher<'a>,
    links: Links,
    /// By tensor: whether it is the source, or a candidate source, of an input that is read.
    may_be_read: Vec<bool>,
}

impl<'a> Linker<'a> {
    fn link_inputs(&mut self, call: Call<'a>) {
        self.links.input_offsets.push(self.links.inputs.len() as u32);
        self.edges.validate_node(call);
        let node = self.context.structure.get_node(call);
        let mut dumped_inputs = call.inputs().peekable();
        for slot in 0..node.map_or(0, |matched| matched.node.inputs.len() as u32) {
            let input = dumped_inputs.next_if(|input| input.slot == slot);
            let matched = self.edges.match_input(
                call,
                slot,
                input,
                &mut self.fingerprints,
                &mut self.links.variables,
            );
            self.push_link(call, slot, input, matched);
        }
        if dumped_inputs.peek().is_none() {
            return;
        }
        let is_kernel = self.context.get_traits(call).are_inputs_saved_after_call;
        let kernel = if is_kernel { Some(identify_operator(call)) } else { None };
        for input in dumped_inputs {
            let matched = if kernel.is_some_and(|kernel| kernel.is_attribute(input.slot)) {
                SourceMatch::new(LinkSource::Constant, LinkBasis::None, true)
            } else {
                self.fingerprints.match_input(input, &self.links.variables)
            };
            self.push_link(call, input.slot, Some(input), matched);
        }
    }

    fn push_link(
        &mut self,
        call: Call<'_>,
        slot: u32,
        tensor: Option<Tensor<'_>>,
        matched: SourceMatch,
    ) {
        let SourceMatch { source, basis, is_exact, is_altered, alternatives } = matched;
        let traits = self.context.get_traits(call);
        if traits.access.writes_input(slot) {
            match source.get_variable() {
                Some(variable) => self.links.variables.record_write(variable, call.id()),
                None => self.edges.record_in_place_write(call.id()),
            }
        }
        if traits.access.reads_input(slot) {
            for alternative in &alternatives {
                self.may_be_read[alternative.index()] = true;
            }
            if let LinkSource::Output(output) = source {
                self.may_be_read[output.index()] = true;
                if traits.role != CallRole::Container {
                    self.fingerprints.mark_consumed(output);
                }
            }
        }
        let first_candidate = self.links.candidates.len() as u32;
        self.links.candidates.extend(alternatives.into_iter().take(MAX_CANDIDATES));
        self.links.inputs.push(InputLink {
            call: call.id(),
            slot,
            tensor: tensor.map(Tensor::id),
            source,
            basis,
            is_exact,
            is_overwritten: tensor.is_some() && traits.is_input_overwritten(slot),
            is_altered,
            candidates: first_candidate..self.links.candidates.len() as u32,
        });
    }

    /// Makes the outputs of `call` candidates for the inputs of later calls.
    fn add_outputs(&mut self, call: Call<'a>) {
        if call.kind() == CallKind::Parameter {
            return;
        }
        let traits = self.context.get_traits(call);
        for output in
            call.outputs().filter(|output| !traits.access.is_output_uninitialized(output.slot))
        {
            if traits.role == CallRole::Container
                && let Some(original) = self.fingerprints.find_original(output)
            {
                self.links.originals.insert(output.id(), original);
            } else {
                self.fingerprints.add_output(output);
            }
            self.edges.add_output(output);
        }
    }
}
