//! The link from one input to its source.

use crate::call_traits::CallTraits;
use crate::structure::StepStructure;
use dump_core::model::{Call, CallId, CallTable, Tensor, TensorId};
use std::ops::Range;

/// A variable's position among those of its step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VariableId(pub(super) u32);

/// What feeds an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkSource {
    /// An output, which is earlier unless a device's timestamps misstate the order.
    Output(TensorId),
    /// A weight or other state. `writer` is the last call that wrote it earlier in this step.
    State {
        variable: VariableId,
        writer: Option<CallId>,
    },
    Batch {
        variable: VariableId,
    },
    Constant,
    /// A node of the reader's graph whose output is not in the dump.
    Undumped {
        node: u32,
    },
    /// No call of this step produced it. Without a graph, that is the case for a weight before its
    /// update, a constant, and the output of an operator that was not dumped.
    Unknown,
}

impl LinkSource {
    pub fn get_variable(self) -> Option<VariableId> {
        match self {
            Self::State { variable, .. } | Self::Batch { variable } => Some(variable),
            _ => None,
        }
    }
}

/// The evidence for a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkBasis {
    Graph,
    Content,
    Statistics,
    /// The input was not dumped, and only its dtype and shape are known.
    Shape,
    None,
}

/// One input of a call, either dumped or known only from the graph.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InputLink {
    pub call: CallId,
    pub slot: u32,
    /// `None` if the input was not dumped.
    pub tensor: Option<TensorId>,
    pub source: LinkSource,
    pub basis: LinkBasis,
    /// False if `source` is a guess.
    pub is_exact: bool,
    /// Whether `tensor` shows what the call wrote into it, instead of the argument.
    pub is_overwritten: bool,
    /// Whether the statistics differ from those of the producer's output, although the graph
    /// links the two exactly and no call wrote in place between them.
    pub is_altered: bool,
    /// A range in the dataflow's list of candidates.
    pub(super) candidates: Range<u32>,
}

impl InputLink {
    /// Returns the output that feeds the input.
    pub fn get_producer(&self) -> Option<TensorId> {
        match self.source {
            LinkSource::Output(output) => Some(output),
            _ => None,
        }
    }

    /// Returns the input's own tensor or, if that is missing or overwritten, its producer's
    /// output. [`Dataflow::find_input_value`](super::Dataflow::find_input_value) also considers
    /// saved variables.
    pub fn get_dumped_value(&self) -> Option<TensorId> {
        match self.tensor {
            Some(tensor) if !self.is_overwritten => Some(tensor),
            _ => self.get_producer(),
        }
    }
}

/// What a matcher found for one input.
pub(super) struct SourceMatch {
    pub source: LinkSource,
    pub basis: LinkBasis,
    pub is_exact: bool,
    pub is_altered: bool,
    /// The other tensors that match, most likely first.
    pub alternatives: Vec<TensorId>,
}

impl SourceMatch {
    pub const UNKNOWN: Self = Self::new(LinkSource::Unknown, LinkBasis::None, false);

    pub const fn new(source: LinkSource, basis: LinkBasis, is_exact: bool) -> Self {
        Self { source, basis, is_exact, is_altered: false, alternatives: Vec::new() }
    }
}

/// The read-only inputs of the matchers.
#[derive(Clone, Copy)]
pub(super) struct LinkContext<'a> {
    pub table: &'a CallTable,
    pub structure: &'a StepStructure,
    /// By call.
    pub traits: &'a [CallTraits],
}

impl LinkContext<'_> {
    pub fn get_traits(self, call: Call<'_>) -> CallTraits {
        self.traits[call.index()]
    }

    pub fn is_overwritten(self, input: Tensor<'_>) -> bool {
        self.get_traits(input.call()).is_input_overwritten(input.slot)
    }
}
