//! One step as a diagram of nested scopes. Lengths are in CSS pixels, from the top left corner.

use crate::float::Float;
use crate::macros::{query, wire};
use crate::source::SourceLine;
use dump_core::ReadableName;
use dump_core::model::{Phase, TensorKey};

query! {
    pub struct ModelQuery {
        /// A tensor id. The scopes around its call are open, and its path is marked.
        pub focus: Option<TensorKey>,
        /// `error` also takes the parameters of a comparison.
        #[cfg_attr(feature = "openapi", param(inline))]
        pub color: ModelColoring,
        /// The ids of the nodes to open, separated by commas. `ID:3` shows member 3 of a repeat.
        pub open: String,
        /// The ids of the nodes to close, which would otherwise be open.
        pub closed: String,
    }

    pub struct ModelSearchQuery {
        /// Words that a call's module path, type, name or source line must all contain.
        pub q: String,
    }
}

wire! {
    /// What the state and the value of a node describe.
    #[derive(Copy, Default, Eq, Hash)]
    #[serde(rename_all = "snake_case")]
    pub enum ModelColoring {
        #[default]
        NonFinite,
        /// The value is the largest magnitude of a result.
        Magnitude,
        /// The value is the relative L2 error against the reference.
        Error,
        Verification,
    }

    /// The state of a call's results, from best to worst. A scope has that of its worst call.
    #[derive(Copy, Default, Eq, PartialOrd, Ord)]
    #[serde(rename_all = "snake_case")]
    pub enum ModelState {
        /// The coloring does not apply to the call.
        #[default]
        None,
        Finite,
        Identical,
        Verified,
        Rounding,
        Restructured,
        /// The results could not be read, compared or recomputed.
        Unknown,
        /// The only non-finite values are -Inf, as in a mask.
        NegInf,
        Unmatched,
        Propagated,
        Inf,
        Nan,
        /// Like `inf`, and no input has a NaN or a +Inf.
        InfOrigin,
        NanOrigin,
        Diverges,
        Mismatched,
    }

    #[derive(Copy, Default)]
    pub struct ModelMark {
        pub state: ModelState,
        pub value: Option<Float>,
        /// The tensor that has this state and value.
        pub tensor: Option<TensorKey>,
    }

    #[derive(Copy, Eq, Hash)]
    #[serde(rename_all = "snake_case")]
    pub enum ModelNodeKind {
        /// The calls of one phase or, without a phase, the saved weights and constants.
        Phase,
        MicroStep,
        Module,
        /// Consecutive members with the same structure, such as layers. It shows one at a time.
        Repeat,
        /// A repeat whose members are sequences of calls.
        Loop,
        /// One member of a loop.
        Trip,
        /// Consecutive children of a scope that has too many for one diagram.
        Range,
        Call,
        /// What an open scope reads from outside: the batch, or another node.
        Input,
    }

    /// The evidence for an edge, from weakest to strongest.
    #[derive(Copy, Eq, PartialOrd, Ord)]
    #[serde(rename_all = "snake_case")]
    pub enum ModelEdgeBasis {
        /// Several outputs fit the input.
        Guess,
        /// The input has the statistics of exactly one output.
        Fingerprint,
        Graph,
    }

    pub struct ModelDiagram {
        pub width: f64,
        pub height: f64,
        /// In pre-order. Only an open node has its children listed.
        pub nodes: Vec<ModelNode>,
        pub edges: Vec<ModelEdge>,
        /// The id of the innermost listed node that holds the call of `focus`.
        pub focus: Option<String>,
        /// The mark of the whole step.
        pub mark: ModelMark,
        /// The smallest positive and the largest finite value of any call.
        pub value_range: Option<(f64, f64)>,
        /// The calls of the reference that have no counterpart, and therefore no node.
        pub reference_only_calls: u64,
    }

    #[derive(Copy, Default)]
    pub struct ModelBounds {
        pub x: f64,
        pub y: f64,
        pub width: f64,
        pub height: f64,
    }

    pub struct ModelNode {
        /// The same in every step with the same structure, and in every member of a repeat.
        pub id: String,
        pub kind: ModelNodeKind,
        pub phase: Option<Phase>,
        /// The number of nodes around this one.
        pub depth: u32,
        /// The attribute of a module, or the type of an operator.
        pub label: String,
        /// The class of a module.
        pub class: String,
        /// The shape of a call's first result, such as `2×8×16`.
        pub shape: String,
        pub name: ReadableName,
        pub bounds: ModelBounds,
        pub is_open: bool,
        /// Whether the node holds a call on the path of `focus`.
        pub is_on_path: bool,
        pub call_count: u64,
        /// The first result of a call.
        pub tensor: Option<TensorKey>,
        pub mark: ModelMark,
        pub members: Option<ModelMembers>,
    }

    /// The members of a repeat or a loop.
    pub struct ModelMembers {
        pub count: u32,
        /// The index of the member that the node shows when it is open.
        pub shown_index: u32,
        /// The index of the cell that stands for that member.
        pub shown_cell: u32,
        /// One for each member or, if there are many, the worst of several consecutive ones.
        pub cells: Vec<ModelMember>,
        /// The number of cells in a row.
        pub column_count: u32,
    }

    pub struct ModelMember {
        pub index: u32,
        pub label: String,
        pub mark: ModelMark,
    }

    pub struct ModelEdge {
        /// The id of the node that produces the data.
        pub source: String,
        pub target: String,
        /// From the source's border to the target's, each as x and y.
        pub points: Vec<(f64, f64)>,
        pub basis: ModelEdgeBasis,
        pub is_on_path: bool,
    }

    pub struct ModelSearchHit {
        pub name: ReadableName,
        pub tensor: TensorKey,
        pub source: Option<SourceLine>,
    }
}

impl ModelState {
    /// Whether the call has non-finite values, or differs beyond rounding.
    pub fn is_affected(self) -> bool {
        self >= Self::NegInf
    }

    /// Whether the call produced its wrong values from right inputs.
    pub fn is_origin(self) -> bool {
        self >= Self::InfOrigin
    }
}

impl ModelNodeKind {
    pub fn has_children(self) -> bool {
        !matches!(self, Self::Call | Self::Input)
    }

    pub fn has_members(self) -> bool {
        matches!(self, Self::Repeat | Self::Loop)
    }
}
