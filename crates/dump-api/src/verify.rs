//! The verification of calls against a float64 replay.

use crate::diagnosis::{ElementRanges, RenderedMessage};
use crate::float::Float;
use crate::location::TensorLocation;
use crate::macros::{query, wire};
use crate::source::SourceLine;
use dump_core::{DType, FileError, Message};

query! {
    #[derive(Hash)]
    pub struct VerifyQuery {
        /// Only calls whose name or type matches: a regular expression, or text with `*`.
        pub only: String,
        /// Excludes the calls whose name or type matches.
        pub ignore: String,
        /// Recomputes every element of a large product, instead of screening it.
        pub full: bool,
    }

    pub struct CallVerifyQuery {
        /// Recomputes every element of a large product, instead of screening it.
        pub full: bool,
    }
}

wire! {
    #[derive(Copy, Default, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum VerificationOutcome {
        /// No mismatch; the dump is complete, and at least half of its calls were verified.
        Verified,
        Mismatched,
        #[default]
        Incomplete,
    }

    /// The verification of a run, or of all runs of a volume.
    #[derive(Default)]
    pub struct Verification {
        pub outcome: VerificationOutcome,
        /// The verdict first, then its qualifications.
        pub summary: Vec<RenderedMessage>,
        /// The first 1,000 wrong results, in execution order.
        pub mismatches: Vec<Mismatch>,
        #[serde(flatten)]
        pub counts: CallCounts,
        /// The most frequent type first.
        pub unsupported: Vec<UnsupportedType>,
        pub ranks: Vec<RankVerification>,
        /// What the dump lacks.
        pub missing: Vec<RenderedMessage>,
        #[serde(rename = "problems")]
        pub file_errors: Vec<FileError>,
    }

    #[derive(Copy, Default, Eq)]
    pub struct CallCounts {
        /// The calls that compute a tensor. Modules, sends and random generators are not counted.
        pub total_calls: u64,
        pub verified_calls: u64,
        pub mismatched_calls: u64,
        /// The verified float32 products that have the precision of TF32 or HF32.
        pub tf32_calls: u64,
        /// The verified calls that have narrow intermediate results or approximate functions.
        pub reduced_precision_calls: u64,
        /// The verified products that Freivalds' check screened.
        pub screened_calls: u64,
        /// The calls that are not verified, because only a sample of elements was examined.
        pub sampled_calls: u64,
    }

    pub struct UnsupportedType {
        pub op_type: String,
        pub count: u64,
        /// The most frequent reason.
        pub reason: RenderedMessage,
    }

    pub struct RankVerification {
        /// The run's name.
        pub run: String,
        pub rank: u32,
        #[serde(flatten)]
        pub counts: CallCounts,
        /// Whether the rank has a mismatch in an operator that a rank without any computes correctly.
        pub is_suspect: bool,
    }

    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum MismatchCategory {
        BitFlip,
        /// The result was rounded through a narrower dtype.
        Rounded,
        NarrowAccumulation,
        Scaled,
        /// The elements are those of the previous iteration.
        Stale,
        Zero,
        NonFinite,
        Other,
    }

    /// A result that no correct kernel could produce from the call's inputs.
    pub struct Mismatch {
        #[serde(flatten)]
        pub location: TensorLocation,
        pub dtype: Option<DType>,
        pub shape: Vec<u64>,
        pub category: MismatchCategory,
        /// `cause_sentence` in English.
        pub cause: String,
        #[serde(rename = "cause_sentence")]
        pub cause_message: Message,
        pub source: Option<SourceLine>,
        pub metrics: ReplayMetrics,
        /// The wrong elements among those that were examined.
        pub elements: ElementRanges,
        /// The first 32 wrong elements, in row-major order.
        pub values: Vec<ReplayedElement>,
    }

    pub struct ReplayMetrics {
        /// The examined elements whose value the inputs determine.
        pub checked_elements: u64,
        /// Whether only some rows or blocks were recomputed.
        pub is_partial: bool,
        /// The largest error as a multiple of its bound. Above 1 is a mismatch.
        pub max_error_ratio: Float,
        /// The element that has `max_error_ratio`.
        pub worst_element: Option<ReplayedElement>,
        /// For a mismatch: the norm of the finite errors over that of the expected values.
        pub relative_error: Option<Float>,
    }

    pub struct ReplayedElement {
        pub index: Vec<u64>,
        pub expected: Float,
        pub dumped: Float,
        /// The largest distance from `expected` that is correct.
        pub bound: Float,
    }

    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum CallOutcome {
        Verified,
        Mismatched,
        Unsupported,
    }

    /// The verification of one call.
    pub struct CallVerification {
        pub outcome: CallOutcome,
        /// The verdict, the first cause, or why the call cannot be replayed.
        pub summary: RenderedMessage,
        pub mismatches: Vec<Mismatch>,
        /// The results of a verified call.
        pub results: Vec<VerifiedResult>,
    }

    pub struct VerifiedResult {
        #[serde(flatten)]
        pub location: TensorLocation,
        pub metrics: ReplayMetrics,
    }
}

impl std::ops::AddAssign for CallCounts {
    fn add_assign(&mut self, other: Self) {
        self.total_calls += other.total_calls;
        self.verified_calls += other.verified_calls;
        self.mismatched_calls += other.mismatched_calls;
        self.tf32_calls += other.tf32_calls;
        self.reduced_precision_calls += other.reduced_precision_calls;
        self.screened_calls += other.screened_calls;
        self.sampled_calls += other.sampled_calls;
    }
}
