//! Why the origin has a non-finite value.

use dump_core::DType;

#[derive(Debug)]
pub enum NonFiniteCause {
    /// The Inf of the mask that the call `mask_name` applied had an unintended effect.
    Mask {
        effect: MaskEffect,
        mask_name: String,
    },
    Arithmetic(ArithmeticError),
    Overflow(Overflow),
    /// The origin did not compute the value, and is only its first reader.
    External(ExternalSource),
    /// A softmax returned `value`, which is no probability. `mask_name` applied a mask before it.
    InvalidProbability {
        value: f64,
        mask_name: Option<String>,
    },
    /// A replay from the dumped inputs gives the finite value `expected` at `index`.
    KernelFault {
        index: Vec<u64>,
        expected: f64,
    },
    /// The inputs are finite, and no rule explains the result.
    Unexplained,
    /// An input has an Inf, but not the kind of value that the result has.
    UnexplainedByInf,
    /// The inputs were not dumped, so no rule applies.
    UndumpedInputs,
}

impl NonFiniteCause {
    /// Whether the operator is undefined at its operands, so that no loss scale prevents the value.
    pub fn is_domain_error(&self) -> bool {
        use ArithmeticError::{LargeVariance, SmallDivisor, ZeroVariance};
        match self {
            Self::Arithmetic(SmallDivisor { .. } | LargeVariance { .. } | ZeroVariance { .. }) => {
                false
            }
            Self::Arithmetic(_) => true,
            _ => false,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum MaskEffect {
    /// A softmax received a row in which every element is -Inf.
    FullyMaskedRow,
    ZeroTimesInf,
    InfMinusInf,
    /// Any other operator computed a NaN from the Inf.
    Nan,
    InfiniteLoss,
}

/// An operand at which the operator is undefined or ill-conditioned.
#[derive(Clone, Copy, Debug)]
pub enum ArithmeticError {
    /// A mean of no elements.
    EmptyInput,
    DivisionByZero,
    ZeroDividedByZero,
    SmallDivisor {
        magnitude: f64,
    },
    LogOfZero,
    LogOfNegative {
        value: f64,
    },
    RootOfNegative {
        value: f64,
    },
    RootGradientAtZero,
    ZeroToNegativePower,
    PowerGradientAtZero,
    OutsideInterval {
        min: f64,
        max: f64,
        value: f64,
    },
    /// The input of a normalization is so large that its sum of squares may have overflowed.
    LargeVariance {
        dtype: DType,
        magnitude: f64,
    },
    ZeroVariance {
        dtype: DType,
    },
    /// An optimizer computed a NaN from a finite gradient, as it does with an epsilon of 0.
    NanUpdate,
}

/// The exact result is finite, but too large for its dtype.
#[derive(Debug)]
pub enum Overflow {
    /// The device wrote the overflow record `record`, and saturated the result.
    DeviceRecord { record: String },
    /// `value` reaches `limit`, the largest input for which the result is finite.
    InputAboveLimit { dtype: DType, value: f64, limit: f64 },
    /// Inputs of `magnitude` can give a result above `limit`, the maximum of `dtype`.
    LargeInputs { dtype: DType, magnitude: f64, limit: f64 },
    /// A cast to `dtype` that was not dumped received `value` from `producer`.
    UndumpedCast { dtype: DType, value: f64, producer: String },
    /// The result is Inf, and the inputs were not dumped.
    UndumpedInputs { dtype: DType },
}

/// The source of a value that no dumped call computed. A `weight_name` is `None` if the dump does
/// not record it.
#[derive(Debug)]
pub enum ExternalSource {
    Batch,
    Constant,
    /// The weight was non-finite before iteration 0.
    InitialWeight {
        weight_name: Option<String>,
    },
    /// The weight was already non-finite in `first_iteration`, the first that was dumped.
    EarlierIteration {
        weight_name: Option<String>,
        first_iteration: u32,
    },
    /// The weight became non-finite in or after `iteration`, in an update that was not dumped.
    UndumpedUpdate {
        weight_name: Option<String>,
        iteration: u32,
    },
    /// Every peer was dumped, and none shows a call that sent the value.
    UnknownSender,
    UndumpedRanks {
        ranks: Vec<u32>,
    },
    /// The input differs from the finite output that `producer` wrote.
    MemoryCorruption {
        producer: String,
    },
    /// The tensor is a file that belongs to no call.
    LooseTensor,
    UndumpedProducer {
        producer: String,
    },
    UnknownProducer,
}
