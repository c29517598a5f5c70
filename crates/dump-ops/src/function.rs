//! The mathematical classification of operators.

use serde::Deserialize;

/// The function, or family of functions, that an operator computes.
///
/// Operators share a variant if they propagate rounding errors alike and produce non-finite values
/// for the same reasons. A rules file spells a variant in snake case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Function {
    /// Unregistered, or in none of the families below.
    #[default]
    Other,

    /// The element-wise sum of two operands.
    Addition,
    /// The sum of a tensor and a vector that is broadcast along its channel axis.
    BiasAddition,
    /// The element-wise sum of any number of tensors.
    VariadicSum,
    /// The element-wise difference, and functions of it such as linear interpolation.
    Subtraction,
    /// The element-wise product, optionally added to a third operand.
    Multiplication,
    /// The element-wise quotient.
    Division,
    /// A quotient that is rounded to an integer, or its remainder.
    IntegerDivision,
    /// `1 / x`.
    Reciprocal,
    /// The square root.
    Sqrt,
    /// The reciprocal of the square root.
    Rsqrt,
    /// A base raised to an exponent.
    Power,
    /// A function that grows exponentially: `exp`, `expm1`, `sinh`, `cosh`.
    Exp,
    /// A logarithm to any base, and `log1p`.
    Log,
    /// The sine or the cosine.
    Sinusoid,
    /// The tangent.
    Tan,
    /// An inverse function that is defined on an interval, such as `acos` or `logit`.
    Inverse,
    /// A discontinuous function: rounding, comparison, sorting, quantization.
    Step,
    /// Chooses one index from scores: `argmax`, `argmin`, `multinomial`.
    IndexChoice,

    /// ReLU and ReLU6, which map every negative input to zero.
    Relu,
    /// Any other continuous function with a discontinuous derivative, such as `abs` or `max`.
    Piecewise,
    /// The hyperbolic tangent, which saturates at -1 and 1.
    Tanh,
    /// The logistic function, which saturates at 0 and 1.
    Sigmoid,
    /// `log(1 + exp(x))`.
    Softplus,
    /// Any other activation with a continuous derivative, such as GELU or SiLU.
    SmoothActivation,
    /// Exponentials divided by their sum along an axis.
    Softmax,
    /// The logarithm of the softmax.
    LogSoftmax,
    /// The logarithm of a sum of exponentials.
    LogSumExp,

    /// A sum over axes, segments or ranks, or a cumulative sum.
    Sum,
    /// The arithmetic mean over axes.
    Mean,
    /// The arithmetic mean over windows.
    AveragePool,
    /// The variance or the standard deviation.
    Variance,
    /// A vector or matrix norm.
    Norm,

    /// A product of matrices or vectors, of which none needs to be a weight.
    #[serde(rename = "matmul")]
    MatMul,
    /// The product with a weight matrix, plus an optional bias.
    Linear,
    /// A convolution or a transposed convolution.
    Convolution,
    /// Looks up rows of a weight.
    Embedding,
    /// Divides by a standard deviation or a norm.
    Normalization,
    /// Fused scaled dot-product attention.
    Attention,
    /// A fused RNN, LSTM or GRU.
    Recurrent,
    /// Rotary position embedding.
    RotaryEmbedding,
    /// Zeroes random elements and scales the others.
    Dropout,

    /// A cross-entropy loss that applies the softmax to logits.
    SoftmaxCrossEntropy,
    /// Any other loss on probabilities or their logarithms.
    LogLoss,
    /// A loss on the difference between prediction and target.
    DistanceLoss,

    /// Converts to another dtype.
    Cast,
    /// Keeps every element and the order of the elements.
    Identity,
    /// Reorders or repeats the elements of one tensor.
    Rearrangement,
    /// Joins any number of tensors.
    Concatenation,
    /// Extracts or splits off ranges of elements.
    Slice,
    /// Reads elements of its first input by index.
    Gather,
    /// Writes or accumulates elements by index.
    Scatter,
    /// Keeps, drops or replaces elements according to a condition.
    Masking,
    /// Builds an attention or padding mask.
    MaskGeneration,

    /// An update that is linear in the gradient, as in SGD with or without momentum.
    LinearUpdate,
    /// An update that divides by a running magnitude of the gradient, as in Adam.
    AdaptiveUpdate,

    /// An element-wise predicate such as `isnan`, which ordinary model code uses too.
    FinitePredicate,
    /// A loss scaler's check of whole tensors for non-finite values.
    OverflowCheck,
    /// Reads an overflow status, which may be a device register and not an input.
    OverflowStatus,
}

impl Function {
    /// Whether the function sums products of two tensors, as a dense or convolutional layer does.
    pub fn is_contraction(self) -> bool {
        matches!(self, Self::MatMul | Self::Linear | Self::Convolution)
    }

    /// Whether an operand is commonly a weight.
    pub fn may_read_weight(self) -> bool {
        self.is_contraction() || matches!(self, Self::Embedding | Self::Gather)
    }

    /// Whether the function is a loss: its first operand is the prediction, its second the target.
    pub fn is_loss(self) -> bool {
        matches!(self, Self::SoftmaxCrossEntropy | Self::LogLoss | Self::DistanceLoss)
    }

    /// Whether the function evaluates a softmax, so that a row of -Inf makes the result non-finite.
    pub fn has_softmax(self) -> bool {
        use Function::{Attention, LogSoftmax, LogSumExp, Softmax, SoftmaxCrossEntropy};
        matches!(self, Softmax | LogSoftmax | LogSumExp | SoftmaxCrossEntropy | Attention)
    }

    /// Whether the number of tensor operands varies between calls.
    pub fn is_variadic(self) -> bool {
        matches!(self, Self::VariadicSum | Self::Concatenation)
    }
}

/// The finite operands for which a function is defined. Overflow is not a domain error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Domain {
    /// No restriction is known.
    Unrestricted,
    /// The first operand must be `>= 0`.
    NonNegative,
    /// The first operand must be `> 0`.
    Positive,
    /// The input with [`InputRole::Divisor`](crate::InputRole::Divisor) must not be 0.
    NonZeroDivisor,
    /// A negative base needs an integer exponent, and a zero base an exponent `>= 0`.
    PowerBase,
    /// The first operand must be between two bounds. At a bound, the function or its derivative is
    /// infinite.
    Interval {
        /// The lower bound.
        min: f64,
        /// The upper bound, which may be infinite.
        max: f64,
    },
}
