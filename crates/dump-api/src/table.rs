//! The statistic table of one step.

use crate::float::Float;
use crate::location::TensorLocation;
use crate::macros::{query, wire};
use crate::page::Page;
use crate::run::StepSummary;
use crate::source::SourceLine;
use dump_core::model::{CallKind, Io, Phase, StatsFrom};
use dump_core::{DType, NonFinite, ReadableName, Stat, Stats};

wire! {
    /// A tensor's statistics; `null` means unknown. Computed statistics from `zero` on cover the
    /// finite values. Reported statistics are the values that the dump's writer recorded.
    #[derive(Copy, Default)]
    pub struct Statistics {
        pub count: Option<u64>,
        pub nan: Option<u64>,
        pub pos_inf: Option<u64>,
        pub neg_inf: Option<u64>,
        pub zero: Option<u64>,
        pub negative: Option<u64>,
        pub positive: Option<u64>,
        pub min: Option<Float>,
        pub max: Option<Float>,
        pub mean: Option<Float>,
        pub abs_mean: Option<Float>,
        pub l2: Option<Float>,
    }

    /// One tensor with its statistics: a line of `dumpscope stats`, and a row of the table.
    pub struct TensorRow {
        #[serde(flatten)]
        pub location: TensorLocation,
        /// The tensor's position in its step's execution order.
        pub order: u64,
        pub call_kind: CallKind,
        pub phase: Option<Phase>,
        pub micro_step: Option<u32>,
        /// The call's index in the model's outermost list of layers.
        pub layer: Option<u32>,
        /// For an output, the norm of the call's first float output divided by that of its first
        /// float input.
        pub gain: Option<Float>,
        pub task: Option<u32>,
        pub stream: Option<u32>,
        /// Microseconds since the Unix epoch.
        pub timestamp: Option<u64>,
        /// The layout that the dump records. Values are in host order unless `padded`.
        pub format: Option<String>,
        /// Whether the shape, values and statistics are the device's, including padding.
        #[serde(rename = "padded")]
        pub is_padded: bool,
        /// The type of the stored values.
        pub dtype: Option<DType>,
        /// The declared type, if it differs from the stored type.
        pub declared_dtype: Option<DType>,
        pub shape: Option<Vec<u64>>,
        #[serde(flatten)]
        pub stats: Statistics,
        pub stats_from: StatsFrom,
        /// The kinds of non-finite values, inferred from other statistics if there are no counts.
        pub non_finite: NonFinite,
        /// Whether the dump holds the values, and not only statistics.
        pub has_values: bool,
        pub checksum: Option<String>,
        /// The description of the device's overflow record for this call, if there is one.
        pub overflow: Option<String>,
    }

    /// A column to sort by. Unknown values come last in both directions, and NaN is the largest value.
    #[derive(Copy, Default, Eq, Hash)]
    #[serde(rename_all = "snake_case")]
    pub enum Column {
        #[default]
        Order,
        Graph,
        OpType,
        OpName,
        /// Input or output, then slot.
        Slot,
        Dtype,
        /// By element count.
        Shape,
        StatsFrom,
        Phase,
        MicroStep,
        Layer,
        Gain,
        Count,
        Nan,
        PosInf,
        NegInf,
        Zero,
        Negative,
        Positive,
        Min,
        Max,
        Mean,
        AbsMean,
        L2,
    }

    /// A row of a step's table.
    pub struct TableRow {
        #[serde(flatten)]
        pub tensor: TensorRow,
        pub source: Option<SourceLine>,
    }

    pub struct TablePage {
        /// The rows that pass the filter.
        pub rows: Page<TableRow>,
        /// The whole step, unfiltered.
        pub step: StepSummary,
        /// Every operator type in the step, sorted.
        pub op_types: Vec<String>,
    }

    /// Magnitude along execution order, for the rows that pass a filter.
    pub struct Profile {
        /// The number of tensors in the step, which bounds `order`.
        pub tensors: u64,
        pub points: Vec<ProfilePoint>,
    }

    /// One row or, in a large table, an aggregate of several consecutive rows.
    pub struct ProfilePoint {
        /// The `order` of the row: the first with a NaN, else with an Inf, else the largest.
        pub order: u64,
        /// That row's position in the filtered and sorted table.
        pub position: u64,
        pub op_name: String,
        pub readable_name: ReadableName,
        /// The largest finite magnitude among the rows.
        pub magnitude: Option<f64>,
        /// The kinds of non-finite values in any of the rows.
        pub non_finite: NonFinite,
    }
}

query! {
    /// The filter and sort order of a step's rows.
    pub struct TableQuery {
        /// Words that the operator's name, module path or type must all contain, in any letter
        /// case. A word such as `train.py:44` selects the calls of that line.
        pub name: String,
        /// Interpret `name` as a regular expression.
        pub regex: bool,
        pub op_type: Option<String>,
        pub io: Option<Io>,
        pub graph: Option<u32>,
        /// Only rows with a NaN, an Inf or an overflow record.
        pub non_finite: bool,
        /// Only the calls in this scope or below it, such as `layers/3/attn`.
        pub scope: String,
        /// Only the calls whose reliable source line is in this file: its path, or the end of it.
        pub file: String,
        /// Only the calls whose reliable source line has this number.
        pub line: Option<u32>,
        #[cfg_attr(feature = "openapi", param(inline))]
        pub phase: Option<Phase>,
        pub micro_step: Option<u32>,
        pub layer: Option<u32>,
        /// Only outputs with at least this gain, or with a gain that is NaN.
        pub min_gain: Option<f64>,
        pub max_gain: Option<f64>,
        #[cfg_attr(feature = "openapi", param(inline))]
        pub sort: Column,
        pub descending: bool,
    }
}

impl From<&Stats> for Statistics {
    fn from(stats: &Stats) -> Self {
        let get_float = |stat: Stat| stats.get(stat).map(Float);
        Self {
            count: stats.get_count(Stat::Count),
            nan: stats.get_count(Stat::Nan),
            pos_inf: stats.get_count(Stat::PosInf),
            neg_inf: stats.get_count(Stat::NegInf),
            zero: stats.get_count(Stat::Zero),
            negative: stats.get_count(Stat::Negative),
            positive: stats.get_count(Stat::Positive),
            min: get_float(Stat::Min),
            max: get_float(Stat::Max),
            mean: get_float(Stat::Mean),
            abs_mean: get_float(Stat::AbsMean),
            l2: get_float(Stat::L2),
        }
    }
}

impl From<&Statistics> for Stats {
    fn from(statistics: &Statistics) -> Self {
        Stat::ALL.into_iter().filter_map(|stat| Some((stat, statistics.get(stat)?))).collect()
    }
}

impl Statistics {
    pub fn get(&self, stat: Stat) -> Option<f64> {
        let Self { count, nan, pos_inf, neg_inf, zero, negative, positive, .. } = *self;
        let counts = [count, nan, pos_inf, neg_inf, zero, negative, positive];
        let floats = [self.min, self.max, self.mean, self.abs_mean, self.l2];
        let counts = counts.into_iter().map(|count| count.map(|count| count as f64));
        counts.chain(floats.map(|float| float.map(|float| float.0))).nth(stat as usize)?
    }
}

impl Column {
    /// The statistic that the column shows, if it shows one.
    pub fn to_stat(self) -> Option<Stat> {
        Stat::ALL.get((self as usize).checked_sub(Self::Count as usize)?).copied()
    }
}
