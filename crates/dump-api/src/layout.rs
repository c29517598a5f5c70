//! The parallel layouts that a comparison inferred.

use crate::float::Float;
use crate::location::TensorLocation;
use crate::macros::wire;
use dump_core::Message;

/// The number of ranges of one axis that a shard's slice shows.
const MAX_FORMATTED_RANGES: usize = 3;

wire! {
    /// The layouts of two runs whose tensors were merged before they were compared.
    pub struct LayoutReport {
        pub run: ParallelLayout,
        pub reference: ParallelLayout,
        /// Calls of the run that were compared, each counted once for all its ranks.
        pub merged_calls: u64,
        /// Calls of the run that were not compared: their results exist only on one rank or on one
        /// side, and nothing that differs depends on them.
        pub local_calls: u64,
        /// The first modules, parameters and tensors that could not be merged.
        pub unmerged: Vec<String>,
    }

    /// How one run divides the model and the batch.
    #[derive(Default)]
    pub struct ParallelLayout {
        /// The ranks of each pipeline stage. A run without a pipeline has one stage.
        pub stages: Vec<Vec<u32>>,
        pub micro_batches: u32,
        /// The dimensions of the first stage's device mesh, the fastest-varying first.
        pub dimensions: Vec<MeshDimension>,
        /// The parameters that are split, in execution order.
        pub parameters: Vec<SplitParameter>,
        /// The stages, dimensions and micro-batches in words.
        pub description: Vec<Message>,
    }

    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum Parallelism {
        /// The ranks split parameters.
        Tensor,
        /// The ranks split parameters, and the activations of the modules whose parameters are whole.
        TensorAndSequence,
        /// The ranks split only activations: the batch or the context.
        Data,
    }

    pub struct MeshDimension {
        pub parallelism: Parallelism,
        /// The group that includes the stage's first rank.
        pub ranks: Vec<u32>,
    }

    pub struct SplitParameter {
        pub name: String,
        pub axis: u32,
        /// The number of consecutive blocks of the axis, each of which is split among the ranks.
        pub blocks: u64,
    }

    /// A mistake in the way that a run divides its work.
    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum ParallelFault {
        /// A partial sum is used as if it were the total.
        MissingAllReduce,
        BiasOnEveryRank,
        SwappedShards,
        /// Data-parallel gradients are summed and not averaged.
        SummedGradient,
        /// The loss is not divided by the number of micro-batches.
        UndividedLoss,
        /// Ranks that should hold the same tensor do not.
        UnequalReplicas,
    }

    /// The part of a merged tensor that one rank holds for one micro-batch.
    pub struct Shard {
        #[serde(flatten)]
        pub location: TensorLocation,
        pub micro_batch: Option<u32>,
        /// For each axis of the merged tensor, the half-open ranges of indices that the shard has.
        pub ranges: Vec<Vec<[u64; 2]>>,
        /// Whether the shard is one term of a sum.
        pub is_partial: bool,
        /// The relative L2 error of the merged tensor within `ranges`. It is `null` if only
        /// statistics are known and the shard is not the whole tensor.
        pub error: Option<Float>,
        pub holds_error: bool,
    }
}

impl Shard {
    /// Formats the ranges in the manner of a NumPy slice of `shape`, such as `[:, 0:4 | 8:12]`.
    pub fn format_slice(&self, shape: &[u64]) -> String {
        let format_axis = |(ranges, &length): (&Vec<[u64; 2]>, &u64)| {
            if ranges[..] == [[0, length]] {
                return ":".to_owned();
            }
            let shown = ranges.iter().take(MAX_FORMATTED_RANGES);
            let mut texts: Vec<_> = shown.map(|[start, end]| format!("{start}:{end}")).collect();
            if ranges.len() > MAX_FORMATTED_RANGES {
                texts.push("…".to_owned());
            }
            texts.join(" | ")
        };
        let axes: Vec<String> = self.ranges.iter().zip(shape).map(format_axis).collect();
        format!("[{}]", axes.join(", "))
    }
}
