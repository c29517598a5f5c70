//! One call with its producers and consumers, and the structure of a step.

use crate::location::TensorLocation;
use crate::macros::{query, wire};
use crate::run::Health;
use crate::source::SourceLine;
use crate::table::TensorRow;
use dump_core::graph::Attribute;
use dump_core::model::{Phase, StackFrame};
use dump_core::{FileError, NonFinite};

wire! {
    /// The details of one call.
    pub struct CallDetail {
        /// The name in the graph if there is one, and else the name in the dump.
        pub full_name: String,
        /// The enclosing cells or modules, separated by `/`.
        pub scope: String,
        /// Attributes, constant inputs, and non-tensor arguments.
        pub attributes: Vec<Attribute>,
        /// The frame in user code. A backward call has that of its forward call.
        pub source: Option<SourceLine>,
        /// Innermost first.
        pub stack: Vec<StackFrame>,
        pub inputs: Vec<CallInput>,
        pub outputs: Vec<CallOutput>,
        pub forward: Option<LinkedTensor>,
        pub backward: Vec<LinkedTensor>,
        /// Graph, stack and module files that could not be read.
        #[serde(rename = "problems")]
        pub file_errors: Vec<FileError>,
    }

    /// A tensor of another call.
    pub struct LinkedTensor {
        #[serde(rename = "place")]
        pub location: TensorLocation,
        pub source: Option<SourceLine>,
        pub non_finite: NonFinite,
        /// False if the link is inferred heuristically.
        #[serde(rename = "exact")]
        pub is_exact: bool,
    }

    pub struct CallInput {
        pub slot: u32,
        /// The name of the operator's parameter.
        pub name: Option<String>,
        /// `null` if the input is in the graph but was not dumped.
        pub row: Option<TensorRow>,
        #[serde(rename = "feed")]
        pub source: InputSource,
        /// False if the input's source is inferred heuristically.
        #[serde(rename = "exact")]
        pub is_exact: bool,
        /// Other possible producers, which the dump cannot distinguish from the chosen one.
        pub candidates: Vec<LinkedTensor>,
        /// Whether the tensor was saved after the call modified it in place.
        #[serde(rename = "overwritten")]
        pub is_overwritten: bool,
        /// Whether the tensor differs from its producer's output.
        #[serde(rename = "altered")]
        pub differs_from_producer: bool,
    }

    /// The source of an input.
    #[serde(tag = "kind", rename_all = "snake_case")]
    pub enum InputSource {
        Output { producer: Box<LinkedTensor> },
        /// A weight or other state, with the tensor in which the dump saved it.
        State { name: String, saved: Option<TensorLocation> },
        Batch { name: String, saved: Option<TensorLocation> },
        Constant { value: Option<String> },
        /// An operator that is in the graph but was not dumped.
        Undumped { full_name: String, source: Option<SourceLine> },
        /// The step contains no producer.
        Unknown,
    }

    pub struct CallOutput {
        pub row: TensorRow,
        #[serde(rename = "fate")]
        pub usage: OutputUse,
        /// The first consumers of the output.
        #[serde(rename = "readers")]
        pub consumers: Vec<LinkedTensor>,
        #[serde(rename = "reader_count")]
        pub consumer_count: u64,
    }

    /// How an output is used.
    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum OutputUse {
        /// A result of the step or, without a graph, an output with no possible consumer.
        Result,
        Read,
        /// Only operators that were not dumped read it.
        ReadUndumped,
        /// The graph discards the output, or it is not a computed value.
        Unused,
        /// The dump has neither inputs nor a graph.
        Unknown,
    }

    /// The values by which a step's table can be filtered.
    pub struct Structure {
        /// The scope tree in pre-order, expanded along the path to the requested scope.
        pub scopes: Vec<ScopeNode>,
        pub phases: Vec<Phase>,
        pub micro_steps: Vec<u32>,
        pub layers: Vec<u32>,
    }

    pub struct ScopeNode {
        pub path: String,
        /// The number of tensors in the scope and below it.
        #[serde(rename = "tensors")]
        pub tensor_count: u64,
        pub non_finite: NonFinite,
        #[serde(rename = "children")]
        pub child_count: u64,
        /// The number of children that are included in the list.
        #[serde(rename = "listed")]
        pub listed_child_count: u64,
    }

    /// The lines of user code that made the calls of a step.
    pub struct SourceListing {
        /// Sorted by path.
        pub files: Vec<SourceFile>,
        /// The calls that are on no line, because theirs is not recorded or is unreliable.
        pub unlocated_call_count: u64,
        /// Graph, stack and module files that could not be read.
        #[serde(rename = "problems")]
        pub file_errors: Vec<FileError>,
    }

    pub struct SourceFile {
        pub path: String,
        /// Sorted by number.
        pub lines: Vec<RecordedLine>,
    }

    #[derive(Default)]
    pub struct RecordedLine {
        pub line: u32,
        /// Empty if the dump does not record the text.
        pub code: String,
        pub call_count: u64,
        /// The distinct types of the calls outside the backward pass, in execution order.
        pub op_types: Vec<String>,
        /// The worst state of the results of those calls, or `null` if none was dumped.
        pub forward: Option<Health>,
        /// Like `forward`, for the calls that differentiate them.
        pub backward: Option<Health>,
    }
}

query! {
    pub struct ScopeQuery {
        /// The scope to expand the tree to, such as `layers/3/attn`.
        pub scope: String,
    }
}
