//! The queries on the structure of a step.

use super::attributes;
use super::call_source::CallSource;
use super::node_mapping::{MatchedNode, NodeMapping};
use super::position::CallPosition;
use super::position_builder::compute_positions;
use dump_core::graph::scope::split_operator_number;
use dump_core::graph::{Attribute, Graph, IndexGroups};
use dump_core::model::{Call, CallId, CallKind, Phase, StackFrame, StringInterner};
use dump_core::{FileError, ReadableName, format_module_path};
use dump_store::{CallMetadata, MemorySize, MetadataFiles, Step, Store, get_capture_info};
use std::convert::Infallible;
use std::ops::Range;
use std::sync::Arc;

/// The scope, phase, attributes and source line of each call of one step.
///
/// They come from the graph files, or from the recorded stacks and module tree. Where those are
/// missing or damaged, the names of the calls supply what they can.
pub struct StepStructure {
    /// Changes whenever the step or a file that describes it does.
    pub version: u64,
    metadata: CallMetadata,
    nodes: NodeMapping,
    /// By call.
    positions: Vec<CallPosition>,
    /// By forward call.
    backward_calls: IndexGroups,
    scopes: StringInterner,
    /// By the index of a scope.
    module_paths: Vec<String>,
}

impl StepStructure {
    /// Returns the structure of `step`, from the store's cache if it is there.
    pub fn load(store: &Store, step: &Step) -> Arc<Self> {
        let files = MetadataFiles::find(&step.info);
        let Ok(structure) = store.caches.get_or_compute(files.version, || {
            let (metadata, module_trees) = files.load(store);
            let nodes = NodeMapping::new(store, &step.table, &metadata);
            let (positions, scopes) = compute_positions(&step.table, &nodes, &module_trees);
            let pairs = positions.iter().enumerate();
            let pairs =
                pairs.filter_map(|(index, position)| Some((position.forward_call?.index(), index)));
            let backward_calls = IndexGroups::new(positions.len(), pairs);
            Ok::<_, Infallible>(Self {
                version: files.version,
                metadata,
                nodes,
                positions,
                backward_calls,
                module_paths: scopes.iter().map(format_module_path).collect(),
                scopes,
            })
        });
        structure
    }

    fn get_position(&self, call: impl Into<CallId>) -> &CallPosition {
        &self.positions[call.into().index()]
    }

    /// Returns the cells or modules around `call`, outermost first, separated by `/`.
    pub fn get_scope(&self, call: impl Into<CallId>) -> &str {
        &self.scopes[self.get_position(call).scope]
    }

    /// Returns the module path and type of `call`. The path comes from its scope, because the name
    /// of an API call has no module, and that of a gradient kernel may have another layer's.
    pub fn get_readable_name(&self, call: Call<'_>) -> ReadableName {
        let (position, op_name) = (self.get_position(call), call.op_name());
        let is_generated_name = get_capture_info(call).is_hooked()
            || call.kind() == CallKind::Operator && split_operator_number(op_name).1.is_some();
        if !is_generated_name {
            return ReadableName::verbatim(op_name);
        }
        let module_path = &self.module_paths[position.scope.index()];
        ReadableName::new(module_path, call.op_type(), position.phase == Some(Phase::Backward))
    }

    pub fn get_phase(&self, call: impl Into<CallId>) -> Option<Phase> {
        self.get_position(call).phase
    }

    pub fn get_micro_step(&self, call: impl Into<CallId>) -> Option<u32> {
        self.get_position(call).micro_step
    }

    /// Returns the index of `call` in the outermost list of layers.
    pub fn get_layer(&self, call: impl Into<CallId>) -> Option<u32> {
        self.get_position(call).layer
    }

    /// Returns the call that the backward call `call` differentiates.
    pub fn get_forward_call(&self, call: impl Into<CallId>) -> Option<CallId> {
        self.get_position(call).forward_call
    }

    /// Iterates over the calls that differentiate the forward call `call`.
    pub fn iter_backward_calls(&self, call: CallId) -> impl Iterator<Item = CallId> {
        self.backward_calls
            .get(call.index())
            .iter()
            .map(|&index| CallId::from_index(index as usize))
    }

    /// Returns the calls that ran inside the module `call`. The range is empty for any other call.
    pub fn get_inner_calls(&self, call: impl Into<CallId>) -> Range<CallId> {
        let call = call.into();
        self.get_position(call).first_inner_call..call
    }

    /// Iterates over the graphs that ran in the step and that have files.
    pub fn iter_graphs(&self) -> impl Iterator<Item = &Graph> {
        self.metadata.iter_graphs()
    }

    pub fn has_node(&self, call: impl Into<CallId>) -> bool {
        self.nodes.has_node(call.into())
    }

    pub fn get_node(&self, call: Call<'_>) -> Option<MatchedNode<'_>> {
        self.nodes.get_node(call)
    }

    /// Returns the call of another node of the graph of `call`, in the same run of that graph.
    pub fn find_call_of_node(&self, call: Call<'_>, node_index: u32) -> Option<CallId> {
        self.nodes.find_call_of_node(call, node_index)
    }

    /// Returns the name of the call's node, or else the name in the dump.
    pub fn get_full_name<'a>(&'a self, call: Call<'a>) -> &'a str {
        self.get_node(call).map_or(call.op_name(), |matched| &matched.node.full_name)
    }

    pub fn get_input_name(&self, call: Call<'_>, slot: u32) -> Option<&str> {
        attributes::get_input_name(call, self.get_node(call), slot)
    }

    /// Returns the attributes of `call`, and those of its inputs that are settings and not data.
    pub fn list_attributes(&self, call: Call<'_>) -> Vec<Attribute> {
        attributes::list_attributes(call, self.get_node(call), &self.metadata)
    }

    /// Returns the lines of Python that made `call`, innermost first. A backward call has those
    /// of its forward call.
    pub fn get_stack(&self, call: Call<'_>) -> Vec<&StackFrame> {
        match self.get_node(call) {
            Some(matched) => matched.graph.get_stack(matched.node).collect(),
            None => self.metadata.get_recorded_stack(call).iter().collect(),
        }
    }

    /// Returns the innermost line of the stack that is not in a framework.
    pub fn get_source(&self, call: Call<'_>) -> Option<CallSource<'_>> {
        if let Some(matched) = self.get_node(call) {
            return self.get_node_source(call, matched.index);
        }
        let mut stack = self.metadata.get_recorded_stack(call).iter();
        stack.find(|frame| !frame.is_framework()).map(CallSource::from_own_frame)
    }

    /// Returns the line of [`Self::get_source`], unless it may be that of another call.
    pub fn get_reliable_line(&self, call: Call<'_>) -> Option<&StackFrame> {
        let source = self.get_source(call)?;
        if source.is_reliable { Some(source.frame) } else { None }
    }

    /// Like [`Self::get_source`], for another node of the graph of `call`.
    pub fn get_node_source(&self, call: Call<'_>, node_index: u32) -> Option<CallSource<'_>> {
        self.nodes.get_annotations(call)?.get_source(self.get_node(call)?.graph, node_index)
    }

    /// Returns the errors of the files that describe the step.
    pub fn list_errors(&self) -> Vec<FileError> {
        self.metadata.list_errors()
    }
}

impl MemorySize for StepStructure {
    fn memory_bytes(&self) -> usize {
        self.metadata.memory_bytes()
            + self.nodes.memory_bytes()
            + size_of_val(&*self.positions)
            + self.backward_calls.memory_bytes()
            // A module path is no longer than its scope.
            + 2 * self.scopes.memory_bytes()
    }
}
