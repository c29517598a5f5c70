//! The verdict on one call, as data.

use dump_core::DType;
use dump_core::model::TensorId;
use dump_ops::replay::{Check, Unsupported};

pub enum CallVerdict {
    /// Every result that the inputs determine is within its bound. A NaN or an Inf in such a result
    /// follows from the inputs.
    Verified(Vec<CheckedResult>),
    /// At least one result is wrong.
    Mismatched(Vec<WrongResult>),
    Unsupported(Unsupported),
}

pub struct CheckedResult {
    /// An output, or an input that a kernel wrote in place.
    pub tensor: TensorId,
    pub shape: Vec<u64>,
    pub check: Check,
}

pub struct WrongResult {
    pub result: CheckedResult,
    pub cause: MismatchCause,
    pub(super) extent: Extent,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MismatchCause {
    /// Bit 0 is the lowest bit of the fraction.
    BitFlip {
        bit: u32,
        field: BitField,
    },
    Rounded {
        dtype: DType,
    },
    NarrowAccumulation {
        dtype: DType,
    },
    Scaled {
        factor: f64,
    },
    Stale {
        iteration: u32,
    },
    Zero,
    NonFinite,
    Other {
        max_error: f64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BitField {
    Sign,
    Exponent,
    Fraction,
}

/// Where the wrong elements lie. Each range is inclusive, and a row is an index without its last
/// axis.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Extent {
    Element(Vec<u64>),
    Columns { first: u64, last: u64 },
    Rows { first: Vec<u64>, last: Vec<u64> },
    Tile { first: Vec<u64>, last: Vec<u64> },
    All { count: usize },
    Scattered { count: usize, total: usize },
}
