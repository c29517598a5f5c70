//! The origin and propagation of a NaN or an Inf.

use crate::location::TensorLocation;
use crate::macros::{query, wire};
use crate::source::SourceLine;
use crate::table::TensorRow;
use dump_core::model::StepId;
use dump_core::{FileError, Message, NonFinite, Stats};

wire! {
    /// A message rendered in English, with the id and values that the dashboard translates it from.
    pub struct RenderedMessage {
        pub text: String,
        #[serde(flatten)]
        pub message: Message,
    }

    /// The overall result of a diagnosis, from best to worst.
    #[derive(Copy, Default, Eq, PartialOrd, Ord)]
    #[serde(rename_all = "snake_case")]
    pub enum Outcome {
        /// All data was read, and no non-finite value has an impact.
        #[default]
        Clean,
        /// No non-finite value has an impact in the steps indexed so far.
        Pending,
        /// No non-finite value has an impact in the readable data, but some data is unreadable or
        /// missing.
        Incomplete,
        #[serde(rename = "harmed")]
        Affected,
    }

    /// The numbers of steps that a verdict is based on. A step is one iteration of one rank.
    #[derive(Copy, Default)]
    pub struct Coverage {
        pub steps: u64,
        /// The steps that were read completely.
        pub read: u64,
        /// The steps that are not indexed yet.
        pub pending: u64,
    }

    #[derive(Default)]
    pub struct Verdict {
        #[serde(rename = "verdict")]
        pub outcome: Outcome,
        pub origin: Option<Origin>,
        pub coverage: Coverage,
        /// The first of the diagnosis's `gaps`, which says why an outcome is `incomplete`.
        pub first_gap: Option<RenderedMessage>,
        /// The number of benign non-finite values, including those that are not listed.
        #[serde(rename = "harmless_total")]
        pub benign_count: u64,
        /// The number of iterations that a loss scaler skipped.
        pub skipped_iterations: u64,
    }

    #[derive(Default)]
    pub struct Diagnosis {
        #[serde(flatten)]
        pub verdict: Verdict,
        /// The first NaN downstream of the origin.
        pub first_nan: Option<TensorLocation>,
        /// The propagation path from the origin to the affected sink.
        pub path: Vec<PathNode>,
        #[serde(rename = "harm")]
        pub impact: Option<Impact>,
        /// The calls that produced the origin's inputs.
        pub producers: Vec<PathNode>,
        /// The calls along which the magnitude grew before an overflow, ending at the origin's
        /// input.
        #[serde(rename = "build_up")]
        pub growth_path: Vec<PathNode>,
        pub amplifier: Option<Amplifier>,
        /// Each rank's first call with a non-finite tensor, in the iteration of the impact.
        pub ranks: Vec<FirstNonFinite>,
        #[serde(rename = "harmless")]
        pub benign_values: Vec<BenignNonFinite>,
        pub next_dump: Option<NextDump>,
        /// The origins in earlier executions and further runs.
        pub other_origins: Vec<Origin>,
        /// Descriptions of the data that is missing from the dump.
        #[serde(rename = "gaps")]
        pub missing_data: Vec<RenderedMessage>,
        #[serde(rename = "problems")]
        pub file_errors: Vec<FileError>,
    }

    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum NonFiniteKind {
        Nan,
        Inf,
        /// A finite value that the operator cannot have, such as a probability above 1.
        Invalid,
    }

    /// The category of an origin. For the last three, the location is the first call that reads the
    /// value.
    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum OriginCategory {
        Operator,
        Optimizer,
        Batch,
        /// The value originated before the first dumped iteration.
        Earlier,
        /// An operator, rank or iteration that was not dumped, or an out-of-bounds write.
        Undumped,
    }

    pub struct Origin {
        #[serde(flatten)]
        pub location: TensorLocation,
        pub kind: NonFiniteKind,
        #[serde(rename = "blame")]
        pub category: OriginCategory,
        pub cause: String,
        /// The translatable form of `cause`.
        #[serde(rename = "cause_sentence")]
        pub cause_message: Message,
        /// The frame in user code. A gradient operator has that of its forward operator.
        pub source: Option<SourceLine>,
        /// The type of the forward operator whose gradient this call computes.
        pub gradient_of: Option<String>,
        /// Whether the origin is uncertain because the dump lacks evidence.
        #[serde(rename = "guessed")]
        pub is_uncertain: bool,
        /// Present if the tensor's values were dumped.
        pub elements: Option<ElementRanges>,
    }

    /// The indices of a tensor's non-finite elements.
    pub struct ElementRanges {
        pub count: u64,
        /// The number of elements in the tensor.
        #[serde(rename = "of")]
        pub element_count: u64,
        /// The first few ranges that are contiguous in memory, each as its first and last index.
        pub ranges: Vec<(Vec<u64>, Vec<u64>)>,
        /// The number of ranges, including those that are not listed.
        pub range_count: u64,
        /// Whether the elements form one contiguous block that is not aligned to rows, which
        /// suggests an out-of-bounds write.
        #[serde(rename = "block")]
        pub is_contiguous_block: bool,
    }

    /// One call on a path, represented by the tensor that it propagated.
    pub struct PathNode {
        #[serde(flatten)]
        pub row: TensorRow,
        pub source: Option<SourceLine>,
        /// Whether the link from the previous node is inferred heuristically.
        #[serde(rename = "guessed")]
        pub is_link_uncertain: bool,
        /// The number of calls omitted before this one.
        #[serde(rename = "omitted")]
        pub omitted_count: u64,
    }

    /// The kind of sink at which a path ends.
    #[derive(Copy, Eq, PartialOrd, Ord)]
    #[serde(rename_all = "snake_case")]
    pub enum Impact {
        /// An output that no later call reads, such as the loss.
        Result,
        /// A weight or other state, so that the non-finite value persists.
        State,
        /// A value whose consumers are not in the dump.
        #[serde(rename = "unseen")]
        Unobserved,
        /// An output for which the device recorded an overflow.
        Overflow,
        /// An input that differs from its producer's output.
        Corruption,
        /// A finite output that a non-finite input made wrong.
        WrongValue,
    }

    /// The call that amplified the input of an overflowing operator.
    pub struct Amplifier {
        #[serde(flatten)]
        pub location: TensorLocation,
        pub source: Option<SourceLine>,
        pub reason: RenderedMessage,
    }

    pub struct FirstNonFinite {
        /// The location on the first of `ranks`.
        #[serde(flatten)]
        pub location: TensorLocation,
        /// The ranks that have the same non-finite tensors.
        pub ranks: Vec<u32>,
        pub non_finite: NonFinite,
        /// Whether the call only received the value from another rank.
        #[serde(rename = "carrier")]
        pub is_received: bool,
        pub source: Option<SourceLine>,
    }

    #[derive(Copy, Eq, Hash, PartialOrd, Ord)]
    #[serde(rename_all = "snake_case")]
    pub enum BenignReason {
        /// A loss scaler skipped the weight update.
        Skipped,
        /// A later call removed the value.
        Absorbed,
        /// The value is a mask or a bound, or reaches no sink.
        Inert,
        Uninitialised,
    }

    /// The first occurrence of a non-finite value that has no impact.
    pub struct BenignNonFinite {
        #[serde(flatten)]
        pub location: TensorLocation,
        pub non_finite: NonFinite,
        #[serde(rename = "excuse")]
        pub category: BenignReason,
        pub reason: RenderedMessage,
        pub source: Option<SourceLine>,
        /// The number of steps in which it occurs.
        #[serde(rename = "steps")]
        pub step_count: u64,
    }

    /// A suggested dump that would narrow down the origin.
    pub struct NextDump {
        pub advice: RenderedMessage,
        /// `MindSpore` or `msprobe`.
        pub tool: String,
        /// The text of the config file.
        pub config: String,
    }

    /// The state that a diagnosis assigns to one step, from best to worst.
    #[derive(Copy, Eq, PartialOrd, Ord)]
    #[serde(rename_all = "snake_case")]
    pub enum StepState {
        /// Every tensor was read, and every value is finite.
        Finite,
        /// All non-finite values are benign.
        #[serde(rename = "harmless")]
        Benign,
        /// A loss scaler skipped the step.
        Skipped,
        NoData,
        Pending,
        Incomplete,
        Inf,
        Nan,
        Origin,
    }

    /// A grid of step states, ranks by iterations. In a long run a column aggregates several
    /// iterations.
    pub struct HealthMap {
        pub ranks: Vec<u32>,
        /// The first and last iteration of each column.
        pub columns: Vec<(u32, u32)>,
        /// A row for each rank. A cell is the worst state in it, with the first iteration that
        /// has it, or `null` if the rank has none of the column's iterations.
        pub cells: Vec<Vec<Option<(StepState, u32)>>>,
    }
}

query! {
    pub struct MapQuery {
        /// Defaults to the latest execution.
        pub execution: Option<u32>,
        /// The maximum number of columns: 128 by default, and at most 1024.
        pub columns: Option<u32>,
    }
}

impl From<Message> for RenderedMessage {
    fn from(message: Message) -> Self {
        Self { text: message.to_string(), message }
    }
}

impl NonFiniteKind {
    pub fn from_non_finite(non_finite: NonFinite) -> Self {
        if non_finite.nan { Self::Nan } else { Self::Inf }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Nan => "NaN",
            Self::Inf => "Inf",
            Self::Invalid => "Invalid value",
        }
    }
}

impl ElementRanges {
    /// Formats the listed ranges: `[0, 3] – [0, 5], [2, 1], …`.
    pub fn format_ranges(&self) -> String {
        let format_range = |(first, last): &(Vec<u64>, Vec<u64>)| {
            if first == last { format!("{first:?}") } else { format!("{first:?} – {last:?}") }
        };
        let mut parts: Vec<String> = self.ranges.iter().map(format_range).collect();
        if self.range_count > self.ranges.len() as u64 {
            parts.push("…".to_owned());
        }
        parts.join(", ")
    }
}

impl PathNode {
    /// The largest finite magnitude. `None` if a reported minimum or maximum is non-finite.
    pub fn get_max_magnitude(&self) -> Option<f64> {
        Stats::from(&self.row.stats).get_exact_max_magnitude()
    }
}

impl FirstNonFinite {
    /// Formats the ranks, with consecutive ones as ranges: `0-3, 6`.
    pub fn format_ranks(&self) -> String {
        let format_range = |ranks: &[u32]| match ranks {
            [first, .., last] => format!("{first}-{last}"),
            _ => ranks[0].to_string(),
        };
        self.ranks.chunk_by(|a, b| a + 1 == *b).map(format_range).collect::<Vec<_>>().join(", ")
    }
}

impl Diagnosis {
    /// The calls that precede the origin: the growth path of an overflow, or else the producers of
    /// its inputs.
    pub fn get_preceding_nodes(&self) -> &[PathNode] {
        if self.growth_path.is_empty() { &self.producers } else { &self.growth_path }
    }

    /// The step that contains the affected sink.
    pub fn get_affected_step(&self) -> Option<StepId> {
        self.path.last().map(|last| last.row.location.step_id)
    }
}
