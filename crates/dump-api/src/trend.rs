//! How tensors change over iterations and differ between ranks.

use crate::call::LinkedTensor;
use crate::float::Float;
use crate::location::TensorLocation;
use crate::macros::{query, wire};
use crate::table::Statistics;
use dump_core::model::TensorKey;
use dump_core::values::Histogram;
use dump_core::{Message, NonFinite, ReadableName, Stat};

wire! {
    /// The role of a tensor in training.
    #[derive(Copy, Eq, Hash)]
    #[serde(rename_all = "snake_case")]
    pub enum TensorRole {
        Weight,
        /// The gradient of a weight.
        Gradient,
        /// An output of the forward pass.
        Activation,
        /// An output of the backward pass.
        Backward,
        /// Any other output, such as the batch or an optimizer's state.
        Other,
    }

    /// Identifies a tensor across all steps.
    pub struct TensorLabel {
        pub tensor_id: TensorKey,
        /// The operator's name, or the weight's for a weight and its gradient.
        pub name: String,
        pub readable_name: ReadableName,
        /// Distinguishes tensors with the same name, such as `output.0` or `grad_reduced`.
        pub detail: String,
        pub role: Option<TensorRole>,
    }

    /// One statistic of one tensor over iterations.
    pub struct Trend {
        pub tensor: TensorLabel,
        pub stat: Stat,
        pub lines: Vec<TrendLine>,
        /// The same tensor in the reference run, on the requested rank.
        pub reference: Option<TrendLine>,
        /// The starts of spikes and drifts, and the outlier ranks.
        pub events: Vec<TrendEvent>,
        /// Whether the lines are downsampled: each interval of iterations is represented by its
        /// minimum, its maximum and one non-finite value.
        #[serde(rename = "thinned")]
        pub is_downsampled: bool,
        /// The number of steps omitted because they are not indexed yet.
        #[serde(rename = "pending")]
        pub pending_steps: u64,
    }

    /// The loss and the global gradient norm over the iterations of a run's latest execution. A
    /// line is downsampled like that of a `Trend`.
    #[derive(Default)]
    pub struct TrainingCurves {
        pub execution: u32,
        /// The ranks that were examined: all of them, or an evenly spaced sample of many.
        pub ranks: Vec<u32>,
        /// A line for each of `ranks` that has a loss.
        pub loss: Vec<TrendLine>,
        /// The tensor that the first line of `loss` shows.
        pub loss_tensor: Option<LinkedTensor>,
        /// For each of `ranks` that has gradients of weights, the L2 norm of all of them together,
        /// without the loss scale.
        pub gradient_norm: Vec<TrendLine>,
        /// The number of gradients in the first line of `gradient_norm`.
        pub gradient_count: u64,
        /// The number of steps omitted because they are not indexed yet.
        #[serde(rename = "pending")]
        pub pending_steps: u64,
    }

    pub struct TrendLine {
        pub rank: u32,
        /// `(iteration, value)` pairs.
        pub points: Vec<(u32, Float)>,
        /// Iterations in which the tensor holds a NaN or an Inf, with that value.
        pub non_finite: Vec<(u32, Float)>,
    }

    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum TrendEventKind {
        Spike,
        Drift,
        #[serde(rename = "apart")]
        Outlier,
    }

    pub struct TrendEvent {
        pub kind: TrendEventKind,
        pub rank: u32,
        pub iteration: u32,
        pub message: Message,
    }

    /// The row and column labels of a trend's heat map.
    pub struct TrendAxes {
        /// For each row of cells, the tensor with a NaN, else with an Inf, else the largest.
        pub rows: Vec<TensorLabel>,
        /// The iteration of each position.
        pub iterations: Vec<u32>,
        #[serde(rename = "pending")]
        pub pending_steps: u64,
    }

    /// The histograms of one tensor in some iterations. The linear ones share their bins.
    pub struct HistogramStack {
        pub layers: Vec<HistogramLayer>,
        /// The number of iterations in the range that contain the tensor.
        #[serde(rename = "iterations")]
        pub iteration_count: u32,
    }

    pub struct HistogramLayer {
        pub iteration: u32,
        pub linear: Histogram,
        pub exponent: Histogram,
        pub non_finite: NonFinite,
        /// The error from reading the values, if any.
        #[serde(rename = "problem")]
        pub error: Option<String>,
    }

    /// The change of a tensor since the previous dumped iteration.
    pub struct TensorChange {
        pub previous: TensorLocation,
        pub before: Statistics,
        pub after: Statistics,
        /// Present if both iterations have values of the same shape.
        pub elements: Option<ElementChange>,
    }

    /// Covers the elements that are finite in both iterations.
    #[derive(Copy)]
    pub struct ElementChange {
        /// The mean magnitude of the change, divided by the previous mean magnitude.
        pub update_ratio: Float,
        /// The L2 norm of the change, divided by the previous L2 norm.
        pub l2_ratio: Float,
        #[serde(rename = "largest")]
        pub max_abs_change: Float,
        #[serde(rename = "changed")]
        pub changed_count: u64,
        #[serde(rename = "compared")]
        pub compared_count: u64,
    }

    /// One weight in one step.
    pub struct ParameterRow {
        pub name: String,
        pub weight_id: Option<TensorKey>,
        pub gradient_id: Option<TensorKey>,
        #[serde(flatten)]
        pub norms: ParameterNorms,
        pub reference: Option<ParameterNorms>,
        /// The gradient's norm divided by that of the reference.
        pub factor: Option<Float>,
        pub flag: Option<ParameterFlag>,
        /// The reason for `flag`.
        #[serde(rename = "note")]
        pub flag_reason: Option<Message>,
    }

    #[derive(Copy, Default)]
    pub struct ParameterNorms {
        pub weight_norm: Option<Float>,
        pub gradient_norm: Option<Float>,
        /// The norm of the change since the previous dumped iteration, divided by the previous
        /// norm.
        pub update_ratio: Option<Float>,
        /// Whether `update_ratio` is a lower bound derived from statistics.
        pub update_ratio_is_bound: bool,
    }

    /// An anomaly of a weight or its gradient, from most to least severe.
    #[derive(Copy, Eq, PartialOrd, Ord)]
    #[serde(rename_all = "snake_case")]
    pub enum ParameterFlag {
        NonFinite,
        #[serde(rename = "explodes")]
        Exploding,
        #[serde(rename = "vanishes")]
        Vanishing,
        /// Differs from the reference by a factor that is constant over iterations.
        Scaled,
    }
}

query! {
    #[derive(Copy, Eq, Hash)]
    pub struct SpanQuery {
        /// The first iteration.
        pub from: Option<u32>,
        /// The last iteration.
        pub to: Option<u32>,
    }

    #[derive(Copy, Eq, Hash)]
    pub struct StatQuery {
        /// Defaults to the L2 norm, or to the maximum if the dump has no norms.
        pub stat: Option<Stat>,
    }

    pub struct ReferenceQuery {
        /// The id of the reference run.
        pub reference: Option<String>,
    }

    pub struct ParametersQuery {
        /// Only the weights that have a flag.
        pub flagged: bool,
    }

    /// Selects the tensors of the heat map, which are in execution order.
    #[derive(Eq, Hash)]
    pub struct TrendMapQuery {
        /// Words that the tensor's name or type must all contain, in any letter case.
        pub name: String,
        pub role: Option<TensorRole>,
        /// Return absolute values, instead of ratios to each tensor's baseline.
        pub absolute: bool,
        /// The 0-based index of the first matching tensor to include.
        pub top: Option<u32>,
        /// The index of the last matching tensor to include.
        pub bottom: Option<u32>,
    }
}

impl SpanQuery {
    pub fn contains(self, iteration: u32) -> bool {
        (self.from.unwrap_or(0)..=self.to.unwrap_or(u32::MAX)).contains(&iteration)
    }
}

impl TrendLine {
    pub fn has_finite_value(&self, iteration: u32) -> bool {
        self.points.binary_search_by_key(&iteration, |&(iteration, _)| iteration).is_ok()
    }
}
