//! A tensor that is merged from shards.

use super::builder::ReshapedRecord;
use super::id::{CallId, TensorId};
use std::sync::Arc;

/// A tensor in one of the steps that a merged step is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ShardId {
    pub step_index: usize,
    pub tensor: TensorId,
}

/// Consecutive indices of a concatenation's axis that one part supplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AxisSegment {
    pub part_index: usize,
    /// The first index in the part.
    pub part_start: u64,
    /// The first index in the concatenation.
    pub start: u64,
    pub length: u64,
}

/// The expression that computes a tensor from its shards.
#[derive(Clone, Debug, PartialEq)]
pub enum ShardTree {
    Shard(ShardId),
    /// `segments` are not empty and cover the axis in order, and so do those of each part.
    Concatenation {
        axis: usize,
        segments: Arc<[AxisSegment]>,
        parts: Vec<ShardTree>,
    },
    /// The element-wise sum of `parts`, times `factor`.
    Sum {
        factor: f64,
        parts: Vec<ShardTree>,
    },
}

impl ShardTree {
    pub fn get_first_shard(&self) -> ShardId {
        match self {
            Self::Shard(id) => *id,
            Self::Concatenation { parts, .. } | Self::Sum { parts, .. } => {
                parts[0].get_first_shard()
            }
        }
    }
}

/// A call of a merged step. It has the name and the metadata of `call` in the step `step_index`.
pub struct MergedCall {
    pub step_index: usize,
    pub call: CallId,
    /// At least one. The inputs precede the outputs.
    pub tensors: Vec<(ReshapedRecord, ShardTree)>,
}
