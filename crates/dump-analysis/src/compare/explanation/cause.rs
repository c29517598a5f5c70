//! The causes of a divergence.

use crate::compare::arguments::ValueChange;
use crate::compare::sides::{Side, Sides};
use dump_api::{DivergenceCategory, SourceLine};
use dump_core::DType;

/// A `port` is a tensor's position in its call, such as `input.0`. An `error` is a relative L2
/// error. The other strings are names of calls and variables, or formatted values.
#[derive(Clone, Debug)]
pub enum DivergenceCause {
    /// A received tensor differs, and no compared rank sent that difference.
    Transfer,
    /// A sum or a concatenation has an additional operand on `side`.
    ExtraOperand {
        side: Side,
        producer: String,
        source: Option<SourceLine>,
    },
    /// The sides return different numbers of gradients.
    GradientCount(Sides<usize>),
    /// Each side's operators that the other lacks, between the last tensors that agree and the
    /// first that is measured to differ.
    DifferentOperators {
        operators: Sides<Vec<String>>,
        error: f64,
    },
    /// The tensor is the closest to the reference's tensor `name`, between two that agree.
    LocatedTensor {
        name: String,
        error: f64,
    },
    /// A shape is `None` if only the element count is known.
    Shape {
        port: String,
        shapes: Sides<Option<Vec<u64>>>,
        element_counts: Sides<Option<u64>>,
    },
    Argument(ValueChange),

    /// An argument of the call that updates `weight` differs.
    UpdateArgument {
        weight: String,
        writer: String,
        change: ValueChange,
    },
    /// Different operators update `weight`.
    DifferentUpdates {
        weight: String,
        writers: Sides<String>,
    },
    /// `writer` updates `weight` only on `side`.
    OneSidedUpdate {
        weight: String,
        side: Side,
        writer: String,
    },

    /// A variable whose elements all have one value on each side.
    UniformWeight(ValueChange),
    LearningRateSchedule {
        name: String,
    },
    /// A weight that is saved after its update, and that no compared call showed to differ before.
    UpdatedWeight {
        name: String,
        error: f64,
    },
    Weight {
        name: String,
        error: f64,
    },
    /// An input has the elements of its counterpart, with the axes in another order.
    TransposedInput {
        name: String,
        is_weight: bool,
    },
    Batch {
        name: String,
        error: f64,
    },
    /// A constant whose elements all have one value on each side.
    UniformConstant {
        port: String,
        input_name: Option<String>,
        values: Sides<String>,
    },
    Constant {
        port: String,
        error: f64,
    },
    /// Only the reference applies `producer` to the input.
    UnmatchedProducer {
        port: String,
        producer: String,
    },
    /// The input comes from two calls that are not counterparts of each other.
    DifferentProducers {
        port: String,
        producers: Sides<String>,
        are_both_matched: bool,
        /// Set if the input is uniform on each side.
        values: Option<Sides<String>>,
    },
    /// The input is the result of a compared call only on `side`.
    OneSidedProducer {
        port: String,
        side: Side,
        producer: String,
    },
    /// The input was modified after a compared call produced it.
    OverwrittenInput {
        port: String,
    },
    /// The source of the input is unknown.
    UntracedInput {
        port: String,
        error: f64,
    },

    /// Only checksums show the difference.
    Checksum {
        has_inputs: bool,
    },
    /// The sides differ in their NaN or Inf values.
    NonFinite {
        dtypes: Sides<Option<DType>>,
    },
    /// A tensor file that belongs to no call.
    LooseTensor {
        error: f64,
    },
    /// The operator or one of its undumped inputs.
    OperatorOrUndumpedInput {
        error: f64,
    },
    /// The call updates a variable in place, whose earlier value is not dumped.
    UpdatedState {
        port: String,
        error: f64,
    },
    Operator {
        error: f64,
        has_equal_inputs: bool,
    },
    /// A recomputation shows that the kernel of `side` is wrong.
    WrongKernel {
        side: Side,
        error: f64,
    },

    NarrowerDtype(Sides<Option<DType>>),
    AmplifiedRounding {
        input_error: f64,
        error: f64,
    },
}

impl DivergenceCause {
    /// Whether the cause has only the size of an error, which a factor would describe better.
    pub fn quotes_error(&self) -> bool {
        matches!(
            self,
            Self::DifferentOperators { .. }
                | Self::LocatedTensor { .. }
                | Self::UntracedInput { .. }
                | Self::LooseTensor { .. }
                | Self::OperatorOrUndumpedInput { .. }
                | Self::Operator { .. }
                | Self::WrongKernel { .. }
        )
    }

    pub fn get_category(&self) -> DivergenceCategory {
        match self {
            Self::Transfer => DivergenceCategory::Communication,
            Self::Shape { .. } => DivergenceCategory::Shape,
            Self::Argument(_) | Self::UpdateArgument { .. } => DivergenceCategory::Attribute,
            Self::ExtraOperand { .. }
            | Self::GradientCount(_)
            | Self::DifferentOperators { .. }
            | Self::DifferentUpdates { .. }
            | Self::OneSidedUpdate { .. }
            | Self::UnmatchedProducer { .. }
            | Self::DifferentProducers { are_both_matched: false, .. } => {
                DivergenceCategory::Unpaired
            }
            Self::UniformWeight(_)
            | Self::LearningRateSchedule { .. }
            | Self::UpdatedWeight { .. }
            | Self::TransposedInput { is_weight: true, .. }
            | Self::Weight { .. } => DivergenceCategory::Weight,
            Self::Batch { .. } => DivergenceCategory::Batch,
            Self::UniformConstant { .. } | Self::Constant { .. } => DivergenceCategory::Constant,
            Self::DifferentProducers { are_both_matched: true, .. }
            | Self::OneSidedProducer { .. }
            | Self::TransposedInput { is_weight: false, .. }
            | Self::OverwrittenInput { .. }
            | Self::UntracedInput { .. } => DivergenceCategory::Input,
            Self::Checksum { .. }
            | Self::NonFinite { .. }
            | Self::LooseTensor { .. }
            | Self::OperatorOrUndumpedInput { .. }
            | Self::LocatedTensor { .. }
            | Self::WrongKernel { .. }
            | Self::UpdatedState { .. }
            | Self::Operator { .. } => DivergenceCategory::Operator,
            Self::NarrowerDtype(_) | Self::AmplifiedRounding { .. } => {
                DivergenceCategory::Precision
            }
        }
    }
}
