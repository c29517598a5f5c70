//! The outcome of checking rules.

use crate::diagnosis::RenderedMessage;
use crate::float::Float;
use crate::location::TensorLocation;
use crate::macros::wire;
use crate::source::SourceLine;
use crate::trend::TensorLabel;
use dump_core::{FileError, Message};

wire! {
    /// The output of `dumpscope check`.
    #[derive(Default)]
    pub struct CheckReport {
        /// Sorted by run, iteration and execution order.
        #[serde(rename = "hits")]
        pub violations: Vec<RuleViolation>,
        /// The number of violations omitted because of the response limit.
        #[serde(rename = "more_hits")]
        pub omitted_violation_count: u64,
        #[serde(rename = "unchecked")]
        pub skipped_rules: Vec<SkippedRule>,
        /// The rules that were checked on at least one tensor.
        #[serde(rename = "checked")]
        pub checked_rules: Vec<String>,
        /// What the dump lacks, and the required rules that reached no verdict.
        #[serde(rename = "gaps")]
        pub missing_data: Vec<RenderedMessage>,
        #[serde(rename = "problems")]
        pub file_errors: Vec<FileError>,
        /// The number of steps omitted because they are not indexed yet.
        #[serde(rename = "pending")]
        pub pending_steps: u64,
    }

    /// The first violation of a rule by one tensor.
    pub struct RuleViolation {
        #[serde(flatten)]
        pub location: TensorLocation,
        /// The frame in user code that created the tensor's call.
        pub source: Option<SourceLine>,
        pub rule: String,
        /// The quantity that the rule tests.
        pub value: Float,
        pub message: Message,
        pub tensor: TensorLabel,
        /// The number of iterations of that rank in which the tensor violates the rule.
        #[serde(rename = "iterations")]
        pub iteration_count: u32,
        /// Every rank on which the tensor violates the rule.
        pub ranks: Vec<u32>,
        /// The number of subsequent tensors that are grouped under this violation and not listed.
        #[serde(rename = "followers")]
        pub grouped_tensor_count: u64,
    }

    /// A rule that was skipped for some or all tensors because data is missing.
    pub struct SkippedRule {
        pub run: String,
        pub rule: String,
        pub reason: String,
        /// The translatable form of `reason`.
        pub message: Message,
        /// The number of tensors whose data is missing in at least one step.
        #[serde(rename = "tensors")]
        pub tensor_count: u64,
    }
}
