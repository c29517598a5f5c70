//! Ranges of a directory's calls that belong to one iteration of one execution.

use serde::{Deserialize, Serialize};
use std::ops::{AddAssign, Range};

/// Tensor counts, by the source of their statistics and by their non-finite values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct TensorCounts {
    pub tensors: u64,
    /// The size of the tensors' values in bytes, whether or not they are stored.
    pub bytes: u64,
    pub computed: u64,
    pub reported: u64,
    pub pending: u64,
    pub unreadable: u64,
    /// Reported tensors whose statistics cannot reveal a NaN, such as those with only a checksum.
    #[serde(rename = "blind")]
    pub nan_undetectable: u64,
    /// Tensors that hold a NaN.
    pub nan: u64,
    /// Tensors that hold an Inf and no NaN.
    pub inf: u64,
    /// Calls for which the device recorded an overflow.
    pub overflows: u64,
}

impl AddAssign for TensorCounts {
    fn add_assign(&mut self, other: Self) {
        self.tensors += other.tensors;
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.computed += other.computed;
        self.reported += other.reported;
        self.pending += other.pending;
        self.unreadable += other.unreadable;
        self.nan_undetectable += other.nan_undetectable;
        self.nan += other.nan;
        self.inf += other.inf;
        self.overflows += other.overflows;
    }
}

/// Consecutive calls of one directory, with a summary of their tensors.
///
/// A directory has several segments if it holds several iterations, or if its operator sequence
/// restarts after a pause. Only the rank's whole timeline distinguishes a loop from a second
/// execution.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Segment {
    /// Set only if the files, and not the directory, record the iteration.
    pub iteration: Option<u32>,
    pub calls: Range<u32>,
    /// The first and the last timestamp.
    pub span_us: Option<(u64, u64)>,
    #[serde(rename = "tally")]
    pub counts: TensorCounts,
    /// A hash of the keys and kinds of the non-finite tensors, or 0 if there are none. It is equal
    /// for iterations and ranks that differ only in finite values, as is typical of masks.
    #[serde(rename = "non_finite_pattern")]
    pub non_finite_hash: u64,
    /// A hash of the tensors' keys, types, shapes and statistics, in order. Appending to later
    /// segments does not change it.
    #[serde(rename = "content")]
    pub content_hash: u64,
}
