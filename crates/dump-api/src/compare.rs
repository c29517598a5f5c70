//! The comparison of a run with a reference run.

use crate::float::Float;
use crate::layout::{LayoutReport, ParallelFault, Shard};
use crate::location::TensorLocation;
use crate::macros::{query, wire};
use crate::page::Page;
use crate::source::SourceLine;
use crate::tensor::Value;
use dump_core::model::{StepId, TensorKey};
use dump_core::values::Histogram;
use dump_core::{DType, FileError, Message};

wire! {
    /// The basis of a comparison: the most precise data that both dumps have.
    #[derive(Copy, Default, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum ComparedBy {
        Values,
        Statistics,
        Checksum,
        #[default]
        Nothing,
    }

    /// The classification of a tensor's difference from its counterpart in the reference.
    #[derive(Copy, Default, Eq, Hash)]
    #[serde(rename_all = "snake_case")]
    pub enum PairVerdict {
        Identical,
        /// Rounding explains the difference, or the given tolerance allows it.
        Rounding,
        /// The difference is propagated from an earlier one.
        #[serde(rename = "carried")]
        Propagated,
        /// The difference was received from another rank.
        Received,
        /// An input with a difference that no earlier call explains.
        Differs,
        /// An output with a difference that its call's inputs do not explain.
        Diverges,
        /// The runs compute the tensor differently, and no sink differs as a result.
        Restructured,
        /// The two tensors have different element counts.
        ShapeMismatch,
        /// Uninitialised memory, or an input whose values the call does not read.
        Skipped,
        /// A file could not be read, or the two dumps record nothing in common.
        #[default]
        Unknown,
        #[serde(rename = "no_twin")]
        TargetOnly,
        /// The tensor is in the reference, and has no counterpart in the run.
        ReferenceOnly,
    }

    /// Error metrics, where `a` is the tensor and `b` is its reference. `null` means unknown or
    /// undefined. Errors cover the elements where both are finite. Errors derived from statistics
    /// are lower bounds.
    #[derive(Default)]
    pub struct Metrics {
        pub compared_by: ComparedBy,
        pub cosine: Option<Float>,
        /// `‖a - b‖`.
        pub euclidean_distance: Option<Float>,
        pub max_abs_error: Option<Float>,
        /// The largest `|a - b| / |b|`.
        pub max_relative_error: Option<Float>,
        /// The fraction of elements whose relative error is under 0.1%.
        pub one_thousandth_ratio: Option<Float>,
        /// The fraction of elements whose relative error is under 0.5%.
        pub five_thousandths_ratio: Option<Float>,
        /// `‖a - b‖ / ‖b‖`.
        pub relative_l2: Option<Float>,
        /// The mean of `a - b`.
        pub mean_error: Option<Float>,
        /// Elements that are not equal.
        #[serde(rename = "differing")]
        pub differing_count: Option<u64>,
        /// Elements where a NaN or an Inf is paired with a different value.
        pub non_finite_differing: Option<u64>,
        /// The largest errors first. A row of a table has only the first.
        #[serde(rename = "worst")]
        pub worst_elements: Vec<WorstElement>,
    }

    pub struct WorstElement {
        pub index: Vec<u64>,
        pub value: Value,
        pub reference: Value,
        /// Infinite where a NaN or an Inf is paired with a different value.
        pub abs_error: Float,
    }

    /// A tensor and its counterpart in the reference.
    pub struct PairRow {
        #[serde(flatten)]
        pub location: TensorLocation,
        pub reference: Option<TensorLocation>,
        /// The row's position among those of its step, which are in execution order.
        pub order: u64,
        pub verdict: PairVerdict,
        pub dtype: Option<DType>,
        pub reference_dtype: Option<DType>,
        pub shape: Option<Vec<u64>>,
        pub reference_shape: Option<Vec<u64>>,
        /// `‖a - b‖` divided by the larger norm, or infinite if the difference has no finite
        /// measure.
        pub error: Option<Float>,
        /// The largest `error` that rounding and the call's inputs would explain.
        #[serde(rename = "limit")]
        pub error_bound: Option<Float>,
        /// The part of an output's `error` that its call introduced.
        #[serde(rename = "added")]
        pub added_error: Option<Float>,
        pub metrics: Metrics,
    }

    /// The category of a divergence's cause.
    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum DivergenceCategory {
        Weight,
        Batch,
        Constant,
        Attribute,
        /// An input whose producer is not in the dump.
        Input,
        /// A call that only one side has.
        Unpaired,
        Shape,
        Operator,
        /// A transfer, or a rank that is not compared.
        Communication,
        /// Rounding with a material effect, or a narrower dtype in a few calls.
        Precision,
        /// The way in which ranks or micro-batches divide the work.
        Parallel,
    }

    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum ComparisonSide {
        Run,
        Reference,
    }

    /// A kind of tensor that the user or the next step depends on.
    #[derive(Copy, Eq, PartialOrd, Ord, Hash)]
    #[serde(rename_all = "snake_case")]
    pub enum SinkKind {
        Loss,
        /// Any other result of the forward pass that nothing reads.
        Output,
        Gradient,
        Weight,
        /// Optimizer moments, moving averages and counters.
        State,
    }

    /// The sinks of one kind, in the step in which they differ most.
    pub struct SinkSummary {
        pub kind: SinkKind,
        /// Whether rounding explains the error of each.
        pub agrees: bool,
        /// The relative L2 error of all of them together.
        pub error: Float,
        /// The one with the largest relative error.
        pub worst: PairRow,
    }

    /// Calls that differ between the runs, and whose result agrees again.
    pub struct RestructuredRegion {
        /// The types of the run's calls, in execution order.
        pub operators: Vec<String>,
        pub reference_operators: Vec<String>,
        /// The first source line of the run's calls.
        pub source: Option<SourceLine>,
        /// The first tensor that agrees.
        pub result: PairRow,
    }

    /// A call whose output diverges from its counterpart.
    pub struct Divergence {
        #[serde(flatten)]
        pub pair: PairRow,
        pub source: Option<SourceLine>,
        /// If `source` is `null`, the source of the nearest upstream call.
        pub nearby_source: Option<SourceLine>,
        #[serde(rename = "blame")]
        pub category: DivergenceCategory,
        pub cause: String,
        /// The translatable form of `cause`.
        #[serde(rename = "cause_sentence")]
        pub cause_message: Message,
        /// The input that already differs.
        pub input: Option<PairRow>,
        /// If the tensor has no counterpart, the first that depends on it and has one.
        pub effect: Option<PairRow>,
        /// The side whose result contradicts a recomputation from its own inputs.
        pub wrong_side: Option<ComparisonSide>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub parallel_fault: Option<ParallelFault>,
        /// The shards of the first tensor that differs, if it was merged from several.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub shards: Vec<Shard>,
    }

    /// The first call on one rank that diverges from its counterpart.
    pub struct RankDivergence {
        pub pair: PairRow,
        /// The rank that sent the difference, if this one only propagates it.
        pub received_from: Option<u32>,
    }

    /// A difference in a call's arguments or dtypes, whether or not its result differs.
    pub struct CallChange {
        #[serde(rename = "place")]
        pub location: TensorLocation,
        /// The argument's name, or the tensor's port.
        pub name: String,
        pub value: String,
        pub reference: String,
        pub source: Option<SourceLine>,
    }

    /// The comparison of one step with its counterpart.
    pub struct StepComparison {
        pub step: StepId,
        pub reference: StepId,
        pub pairs: u64,
        /// The median `error` of the outputs that differ, or 0 if none does.
        pub error: Float,
        pub diverges: bool,
    }

    #[derive(Copy, Default, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum ComparisonOutcome {
        Identical,
        /// There are differences, and none is a divergence.
        Close,
        Diverged,
        /// No divergence was found, but too little data was compared to exclude one.
        #[default]
        Incomplete,
    }

    /// Numbers of tensor pairs.
    #[derive(Copy, Default)]
    pub struct PairCounts {
        pub identical: u64,
        pub rounding: u64,
        /// Pairs whose difference is propagated from an earlier call or received from another rank.
        #[serde(rename = "carried")]
        pub propagated: u64,
        pub differing_inputs: u64,
        pub diverging: u64,
        pub restructured: u64,
        pub shape_mismatches: u64,
        pub skipped: u64,
        /// Pairs that could not be compared. They are not included in `pairs`.
        pub unknown: u64,
        pub by_values: u64,
        pub by_statistics: u64,
        pub by_checksum: u64,
    }

    /// The output of `dumpscope compare`.
    pub struct Comparison {
        pub outcome: ComparisonOutcome,
        /// The description of the outcome, followed by its limitations.
        pub summary: Vec<Message>,
        /// The consequence: whether the loss, the gradients and the weights agree.
        pub sinks: Vec<SinkSummary>,
        pub first_divergence: Option<Divergence>,
        /// The first regions before the divergence that the runs compute differently.
        pub restructured: Page<RestructuredRegion>,
        /// Tensor pairs compared, inputs included.
        pub pairs: u64,
        /// Tensors with no counterpart, on either side.
        pub unmatched: u64,
        #[serde(rename = "problems")]
        pub file_errors: Vec<FileError>,
        pub counts: PairCounts,
        /// The calls that add the most error, from the first divergence on.
        pub ranking: Vec<PairRow>,
        /// The first calls whose inputs are equal and whose outputs are not.
        pub unequal_outputs: Page<PairRow>,
        pub shape_mismatches: Vec<PairRow>,
        /// The first calls that have no counterpart, each named once by one of its tensors.
        pub unmatched_calls: Vec<PairRow>,
        pub first_dtype_change: Option<CallChange>,
        pub first_argument_change: Option<CallChange>,
        /// In order of rank.
        pub ranks: Vec<RankDivergence>,
        pub steps: Vec<StepComparison>,
        /// Present if the runs have different parallel layouts.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub layout: Option<LayoutReport>,
    }

    /// The progress of a running comparison.
    pub struct ComparisonProgress {
        /// The completed fraction, from 0 to 1.
        #[serde(rename = "done")]
        pub completed_fraction: f64,
        pub bytes: u64,
        /// The comparison of the completed steps, if there are any.
        #[serde(rename = "so_far")]
        pub partial_result: Option<Comparison>,
    }

    #[derive(Copy, Default, Eq, Hash)]
    #[serde(rename_all = "snake_case")]
    pub enum PairFilter {
        #[default]
        All,
        /// Pairs that are not identical.
        Unequal,
        /// Diverging outputs, unexplained input differences, and shape mismatches.
        Findings,
        Unmatched,
    }

    #[derive(Copy, Default, Eq, Hash)]
    #[serde(rename_all = "snake_case")]
    pub enum PairColumn {
        #[default]
        Order,
        Error,
        Added,
        Cosine,
        MaxAbsError,
        MaxRelativeError,
    }

    /// One output or, in a large step, the worst of several consecutive outputs.
    pub struct ErrorPoint {
        pub order: u64,
        /// In a comparison across layouts, the step that holds the tensor's first shard.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub step: Option<StepId>,
        pub tensor: TensorKey,
        pub op_name: String,
        pub readable_name: dump_core::ReadableName,
        pub verdict: PairVerdict,
        pub error: Float,
        #[serde(rename = "limit")]
        pub error_bound: Option<Float>,
    }

    /// The details of one tensor pair.
    pub struct PairDetail {
        pub pair: PairRow,
        pub source: Option<SourceLine>,
        /// Every pair of the same call, this one included.
        pub call: Vec<PairRow>,
        /// The histograms of the tensor and its reference, with the same bins. Empty without
        /// values.
        pub histograms: Vec<Histogram>,
        /// The shards of the tensor, if it was merged from several.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub shards: Vec<Shard>,
    }
}

query! {
    /// The reference and the options of a comparison.
    pub struct CompareQuery {
        /// The id of the reference run, which may be the run itself.
        pub reference: String,
        /// Only this rank of the run.
        pub rank: Option<u32>,
        /// Only this iteration of the run.
        pub iteration: Option<u32>,
        /// The reference's rank, if it differs from `rank`.
        pub reference_rank: Option<u32>,
        /// The reference's iteration, if it differs from `iteration`.
        pub reference_iteration: Option<u32>,
        /// The id of a second run of the reference, which calibrates the run-to-run noise.
        pub noise: Option<String>,
        /// Only calls whose name or type matches this pattern.
        pub only: String,
        /// Exclude calls whose name or type matches this pattern.
        pub ignore: String,
        /// Renamed scopes, in TOML.
        pub map: String,
        pub rtol: Option<f64>,
        pub atol: Option<f64>,
    }

    /// The filter and sort order of a step's pairs.
    #[derive(Eq, Hash)]
    pub struct PairQuery {
        /// Words that the operator's name or type must all contain, in any letter case.
        pub name: String,
        #[cfg_attr(feature = "openapi", param(inline))]
        pub show: PairFilter,
        #[cfg_attr(feature = "openapi", param(inline))]
        pub sort: PairColumn,
        pub descending: bool,
    }
}

impl PairVerdict {
    /// Whether a difference originates at the pair.
    pub fn is_finding(self) -> bool {
        matches!(self, Self::Differs | Self::Diverges | Self::ShapeMismatch)
    }

    /// Whether the pair differs beyond rounding, by its own error or by one that it inherits.
    pub fn is_finding_or_propagated(self) -> bool {
        self.is_finding() || self == Self::Propagated
    }

    pub fn is_unmatched(self) -> bool {
        matches!(self, Self::TargetOnly | Self::ReferenceOnly)
    }
}

impl Comparison {
    /// Returns the entry of `steps` that covers the step `id`. Across layouts, the first rank's step
    /// stands for all ranks of its iteration.
    pub fn find_compared_step(&self, id: StepId) -> Option<StepId> {
        let mut steps = self.steps.iter().map(|entry| entry.step);
        steps.find(|&step| step == id || (self.layout.is_some() && step.iteration == id.iteration))
    }
}

impl Divergence {
    /// Whether `change` is already reported as the cause of this divergence.
    pub fn is_caused_by(&self, change: &CallChange) -> bool {
        self.pair.location.tensor_id.call == change.location.tensor_id.call
            && self.cause_message.values.get("value") == Some(&change.value)
    }
}
