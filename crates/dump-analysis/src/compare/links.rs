//! The dataflow of one side of a comparison.
//!
//! Unlike [`dump_graph::Dataflow`], it has only the calls that the options include, and links them
//! by the fingerprints that measurement computed. It takes the edges of the graph files from there.

use super::calls::{CallInfo, find_declared_dataflow, is_parameter_or_constant};
use super::measurement::TensorSignature;
use dump_core::model::{Call, CallId, Io, Tensor, TensorId};
use dump_graph::{CallRole, Dataflow, InputLink, LinkSource, OutputUse, StepGraph};
use foldhash::HashMap;

/// The sources of one step's links.
pub struct LinkEvidence<'a> {
    pub graph: &'a StepGraph<'a>,
    /// Whether to read the graph files.
    pub uses_graph_files: bool,
    /// By call. `None` for a call that the options exclude.
    pub infos: &'a [Option<CallInfo>],
    /// By tensor. `None` if nothing is known about its elements.
    pub signatures: &'a [Option<TensorSignature>],
}

pub struct StepLinks {
    /// By tensor.
    producers: Vec<Option<TensorId>>,
    /// The producers of the inputs that only the graph files show.
    undumped_producers: HashMap<CallId, Vec<TensorId>>,
    /// By tensor.
    uses: Vec<OutputUse>,
    /// By call.
    is_forward: Vec<bool>,
}

impl StepLinks {
    pub fn new(evidence: &LinkEvidence<'_>) -> Self {
        let table = &evidence.graph.step().table;
        let tensor_count = table.records().len();
        let mut linker = Linker {
            evidence,
            links: Self {
                producers: vec![None; tensor_count],
                undumped_producers: HashMap::default(),
                uses: vec![OutputUse::Unused; tensor_count],
                is_forward: vec![true; evidence.infos.len()],
            },
            latest_results: HashMap::default(),
            follows_forward_pass: vec![false; tensor_count],
            returned_results: Vec::new(),
            earlier_copies: vec![None; tensor_count],
            shows_all_readers: evidence.infos.iter().all(Option::is_some)
                && table.tensors().any(|tensor| tensor.io == Io::Input),
        };
        // A forward hook also records the optimizer.
        let last_backward_hook =
            evidence.infos.iter().rposition(|info| info.is_some_and(|info| info.is_backward_hook));
        for (call, info) in table.calls().zip(evidence.infos) {
            if let Some(info) = info {
                linker.links.is_forward[call.index()] = !info.is_after_forward_pass()
                    && last_backward_hook.is_none_or(|last| call.index() < last);
                linker.link_call(call, info);
            }
        }
        for result in linker.returned_results {
            linker.links.uses[result.index()] = OutputUse::Result;
        }
        linker.links
    }

    /// Returns the earlier result that `tensor` repeats. Only an input, a saved value and the
    /// output of a module can have one.
    pub fn find_producer(&self, tensor: TensorId) -> Option<TensorId> {
        self.producers[tensor.index()]
    }

    /// Iterates over the results that `call` reads or repeats, whether or not it dumped them.
    pub fn iter_producers(&self, call: Call<'_>) -> impl Iterator<Item = TensorId> {
        let dumped = call.tensors().filter_map(|tensor| self.find_producer(tensor.id()));
        dumped.chain(self.get_undumped_producers(call.id()).iter().copied())
    }

    pub fn get_undumped_producers(&self, call: CallId) -> &[TensorId] {
        self.undumped_producers.get(&call).map_or(&[], Vec::as_slice)
    }

    /// Only a compared call counts as a reader.
    pub fn get_use(&self, result: TensorId) -> OutputUse {
        self.uses[result.index()]
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(&*self.producers) + size_of_val(&*self.uses) + size_of_val(&*self.is_forward)
    }

    /// Whether neither `call` nor any call that it depends on follows the forward pass.
    pub fn is_forward(&self, call: CallId) -> bool {
        self.is_forward[call.index()]
    }
}

struct Linker<'a> {
    evidence: &'a LinkEvidence<'a>,
    links: StepLinks,
    /// By fingerprint.
    latest_results: HashMap<u64, TensorId>,
    /// By result: the previous result with its fingerprint, until either is read.
    earlier_copies: Vec<Option<TensorId>>,
    /// By result: whether its value cannot have come from the forward pass.
    follows_forward_pass: Vec<bool>,
    /// The results that the graph returns, whether or not a call reads them.
    returned_results: Vec<TensorId>,
    /// Whether a result that no compared input repeats is known to have no reader.
    shows_all_readers: bool,
}

impl Linker<'_> {
    fn link_call(&mut self, call: Call<'_>, info: &CallInfo) {
        let graph = self.evidence.graph;
        let dataflow = if self.evidence.uses_graph_files {
            find_declared_dataflow(graph, call.id())
        } else {
            None
        };
        let is_operator = matches!(info.traits.role, CallRole::Operator(_));
        for tensor in call.tensors() {
            if info.is_read(tensor) || (!is_operator && tensor.io == Io::Output) {
                let declared = dataflow.and_then(|dataflow| dataflow.find_input(tensor));
                self.link_tensor(tensor, declared);
            }
        }
        let declared = dataflow.into_iter().flat_map(|dataflow| dataflow.iter_read_inputs(call));
        for link in declared.filter(|link| link.tensor.is_none() || link.is_overwritten) {
            if let Some(producer) = link.get_producer() {
                self.links.undumped_producers.entry(call.id()).or_default().push(producer);
                self.mark_read(producer);
            }
        }
        let reads_forward_results =
            self.links.iter_producers(call).all(|id| !self.follows_forward_pass[id.index()]);
        self.links.is_forward[call.index()] &= reads_forward_results;
        if !is_parameter_or_constant(call) {
            for result in call.tensors().filter(|&tensor| info.is_result(tensor)) {
                self.add_result(result, dataflow);
            }
        }
    }

    fn link_tensor(&mut self, tensor: Tensor<'_>, declared: Option<&InputLink>) {
        let fingerprint = self.evidence.signatures[tensor.index()].map(|each| each.fingerprint);
        let equal_result = fingerprint.and_then(|key| self.latest_results.get(&key)).copied();
        let producer = match declared.map(|link| (link.source, link.is_exact)) {
            Some((LinkSource::Output(output), true)) => Some(output),
            Some((LinkSource::Constant | LinkSource::Batch { .. }, true))
            | Some((LinkSource::State { writer: None, .. }, true)) => None,
            _ => equal_result,
        };
        self.links.producers[tensor.index()] = producer;
        if let Some(producer) = producer {
            self.mark_read(producer);
        }
    }

    /// Also marks the earlier copies of `result`, since a fingerprint does not distinguish them.
    fn mark_read(&mut self, result: TensorId) {
        let mut next = Some(result);
        while let Some(result) = next {
            self.links.uses[result.index()] = OutputUse::Read;
            next = self.earlier_copies[result.index()].take();
        }
    }

    fn add_result(&mut self, result: Tensor<'_>, dataflow: Option<&Dataflow>) {
        let mut follows_forward_pass = !self.links.is_forward(result.call().id());
        if let Some(signature) = self.evidence.signatures[result.index()] {
            let copy = self.latest_results.insert(signature.fingerprint, result.id());
            self.earlier_copies[result.index()] = copy;
            follows_forward_pass &= signature.is_distinctive()
                && copy.is_none_or(|copy| self.follows_forward_pass[copy.index()]);
        }
        self.follows_forward_pass[result.index()] = follows_forward_pass;
        self.links.uses[result.index()] = match dataflow {
            Some(dataflow) if result.io == Io::Output => {
                match dataflow.get_output_use(result.id()) {
                    OutputUse::Read => OutputUse::ReadUndumped,
                    OutputUse::Result => {
                        self.returned_results.push(result.id());
                        OutputUse::Result
                    }
                    declared => declared,
                }
            }
            _ if self.shows_all_readers => OutputUse::Result,
            _ => OutputUse::Unknown,
        };
    }
}
