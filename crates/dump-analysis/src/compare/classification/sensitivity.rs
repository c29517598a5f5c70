//! Classifies operators by how they amplify the error of their inputs.

use dump_ops::Operator;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sensitivity {
    /// Keeps the relative error within a small factor.
    Plain,
    /// Keeps the absolute error, however small the result is, as a difference or a slice does.
    Absolute,
    /// Adds many elements, which may cancel.
    Sum,
    Mean,
    /// Multiplies element-wise, so a small factor may meet a large error.
    Product,
    /// Adds many products.
    MatMul,
    Convolution,
    /// Turns an absolute error into a relative one.
    Exponential,
    /// Keeps the relative error of each element, however small the element is.
    Pole,
    Logarithm,
    /// Subtracts an exponential from 1.
    Entropy,
    /// Subtracts a mean, and also returns sums.
    Normalization,
    /// Is discontinuous at a threshold or a tie.
    Step,
    /// Scales each element of a gradient to about 1, even one that is only rounding noise.
    Adaptive,
    /// Fuses many operators.
    Composite,
}

impl Sensitivity {
    pub fn from_operator(operator: Operator) -> Self {
        use dump_ops::Function as F;
        let is_gradient = operator.is_gradient();
        match operator.function() {
            F::AdaptiveUpdate => Self::Adaptive,
            F::Step | F::IndexChoice | F::IntegerDivision => Self::Step,
            F::Relu | F::Piecewise if is_gradient => Self::Step,
            F::Attention | F::Recurrent => Self::Composite,
            F::Normalization | F::Variance => Self::Normalization,
            F::MatMul | F::Linear => Self::MatMul,
            F::Convolution => Self::Convolution,
            F::Sum | F::LogSumExp => Self::Sum,
            F::BiasAddition | F::Embedding if is_gradient => Self::Sum,
            F::Mean | F::AveragePool => Self::Mean,
            F::SoftmaxCrossEntropy | F::LogLoss | F::LogSoftmax => Self::Entropy,
            F::Log => Self::Logarithm,
            F::Softmax | F::Exp | F::Sigmoid | F::Power if !is_gradient => Self::Exponential,
            F::Division | F::Reciprocal | F::Rsqrt | F::Tan => Self::Pole,
            F::Sqrt if is_gradient => Self::Pole,
            F::Multiplication => Self::Product,
            F::Softmax | F::Sigmoid if is_gradient => Self::Product,
            F::Tanh | F::Softplus | F::SmoothActivation | F::Sinusoid if is_gradient => {
                Self::Product
            }
            F::Tanh | F::Softplus | F::SmoothActivation | F::Sinusoid => Self::Absolute,
            F::Relu | F::Piecewise | F::Dropout | F::Masking => Self::Absolute,
            F::Addition | F::BiasAddition | F::VariadicSum | F::Subtraction => Self::Absolute,
            F::LinearUpdate | F::DistanceLoss | F::RotaryEmbedding => Self::Absolute,
            F::Slice | F::Concatenation | F::Gather | F::Scatter | F::Embedding => Self::Absolute,
            _ => Self::Plain,
        }
    }

    /// Whether the operator can turn a rounding error into a factor on its whole output.
    pub fn may_rescale(self) -> bool {
        use Sensitivity::*;
        matches!(self, Exponential | Pole | Logarithm | Entropy | Adaptive | Composite)
    }
}

#[cfg(test)]
mod tests {
    use super::Sensitivity::{self, *};
    use dump_ops::{CallingConvention, Operator};

    #[test]
    fn kernels_and_apis_have_the_sensitivity_of_their_function() {
        let kernel = Operator::from_kernel_name;
        let api = |name| Operator::new(name, CallingConvention::Api);
        let cases = [
            (kernel("Sub"), Absolute),
            (api("__iadd__"), Absolute),
            (kernel("ReLU"), Absolute),
            (api("relu").to_backward(), Step),
            (kernel("ReluGradV2"), Step),
            (kernel("BiasAddGrad"), Sum),
            (kernel("RealDiv"), Pole),
            (kernel("Conv2DBackpropFilter"), Convolution),
            (kernel("LayerNormGrad"), Normalization),
            (kernel("SparseSoftmaxCrossEntropyWithLogits"), Entropy),
            (kernel("UnsortedSegmentSum"), Sum),
            (kernel("ApplyMomentum"), Absolute),
            (kernel("TanhGrad"), Product),
            (kernel("Transpose"), Plain),
            (kernel("Hadamard"), Plain),
        ];
        for (operator, expected) in cases {
            assert_eq!(Sensitivity::from_operator(operator), expected, "{operator:?}");
        }
    }
}
