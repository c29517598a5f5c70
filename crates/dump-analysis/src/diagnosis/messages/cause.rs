//! The text of an origin's cause.

use crate::diagnosis::findings::{
    ArithmeticError, ExternalSource, MaskEffect, NonFiniteCause, Overflow,
};
use dump_api::{Float, NonFiniteKind};
use dump_core::{Message, message};
use itertools::Itertools;

/// Renders why a call of `op_type` has a value of `kind`.
pub fn render_cause(cause: &NonFiniteCause, op_type: &str, kind: NonFiniteKind) -> Message {
    match cause {
        NonFiniteCause::Mask { effect, mask_name } => {
            render_mask_effect(*effect, op_type, mask_name)
        }
        NonFiniteCause::Arithmetic(error) => render_arithmetic_error(*error, op_type),
        NonFiniteCause::Overflow(overflow) => render_overflow(overflow, op_type),
        NonFiniteCause::External(source) => render_external_source(source, op_type, kind.name()),
        NonFiniteCause::KernelFault { index, expected } => message!(
            "diagnosis.cause_kernel_fault",
            "%{op} made %{kind} from finite inputs, but a replay gives %{expected} at %{index}. \
             The kernel or the device is at fault, and not the arithmetic.",
            op = op_type,
            kind = kind.name(),
            expected = Float(*expected).format_brief(),
            index = format!("{index:?}"),
        ),
        NonFiniteCause::Unexplained => message!(
            "diagnosis.cause_unexplained",
            "%{op} made %{kind} from finite inputs.",
            op = op_type,
            kind = kind.name(),
        ),
        NonFiniteCause::UnexplainedByInf => message!(
            "diagnosis.cause_unexplained_by_inf",
            "%{op} made a new %{kind} from inputs that hold an Inf and no NaN.",
            op = op_type,
            kind = kind.name(),
        ),
        NonFiniteCause::InvalidProbability { value, mask_name: Some(mask_name) } => message!(
            "diagnosis.invalid_probability_after_mask",
            "%{op} returned %{value}, which is outside its range. The mask applied by %{mask} may hide a whole row.",
            op = op_type,
            value = Float(*value).format_brief(),
            mask = mask_name,
        ),
        NonFiniteCause::InvalidProbability { value, mask_name: None } => message!(
            "diagnosis.invalid_probability",
            "%{op} returned %{value}, which is outside its range, for a non-finite input.",
            op = op_type,
            value = Float(*value).format_brief(),
        ),
        NonFiniteCause::UndumpedInputs => message!(
            "diagnosis.cause_undumped_inputs",
            "%{op} is the first call to give %{kind}. Its inputs were not dumped.",
            op = op_type,
            kind = kind.name(),
        ),
    }
}

fn render_mask_effect(effect: MaskEffect, op_type: &str, mask_name: &str) -> Message {
    match effect {
        MaskEffect::FullyMaskedRow => message!(
            "diagnosis.mask_fully_masked_row",
            "%{op} met a row that is all -Inf: the mask applied by %{mask} hides the whole row.",
            op = op_type,
            mask = mask_name,
        ),
        MaskEffect::ZeroTimesInf => message!(
            "diagnosis.mask_zero_times_inf",
            "%{op} computed 0 times Inf, with the Inf of the mask applied by %{mask}.",
            op = op_type,
            mask = mask_name,
        ),
        MaskEffect::InfMinusInf => message!(
            "diagnosis.mask_inf_minus_inf",
            "%{op} computed Inf minus Inf, with the Inf of the mask applied by %{mask}. The mask may hide a whole row.",
            op = op_type,
            mask = mask_name,
        ),
        MaskEffect::Nan => message!(
            "diagnosis.mask_nan",
            "%{op} made a NaN from the Inf of the mask applied by %{mask}.",
            op = op_type,
            mask = mask_name,
        ),
        MaskEffect::InfiniteLoss => message!(
            "diagnosis.mask_infinite_loss",
            "The Inf of the mask applied by %{mask} reaches the loss. A target may be masked.",
            mask = mask_name,
        ),
    }
}

fn render_arithmetic_error(error: ArithmeticError, op_type: &str) -> Message {
    match error {
        ArithmeticError::EmptyInput => message!(
            "diagnosis.empty_input",
            "%{op} was given an empty input, so it divided by a count of zero.",
            op = op_type,
        ),
        ArithmeticError::DivisionByZero => {
            message!("diagnosis.division_by_zero", "%{op} divided by zero.", op = op_type)
        }
        ArithmeticError::ZeroDividedByZero => {
            message!("diagnosis.zero_divided_by_zero", "%{op} computed 0/0.", op = op_type)
        }
        ArithmeticError::SmallDivisor { magnitude } => message!(
            "diagnosis.small_divisor",
            "%{op} overflowed: it divides by %{value}.",
            op = op_type,
            value = Float(magnitude).format_brief(),
        ),
        ArithmeticError::LogOfZero => {
            message!("diagnosis.log_of_zero", "%{op} took the logarithm of zero.", op = op_type)
        }
        ArithmeticError::LogOfNegative { value } => message!(
            "diagnosis.log_of_negative",
            "%{op} took the logarithm of a negative number: its input reaches %{value}.",
            op = op_type,
            value = Float(value).format_brief(),
        ),
        ArithmeticError::RootOfNegative { value } => message!(
            "diagnosis.root_of_negative",
            "%{op} took the root of a negative number: its input reaches %{value}.",
            op = op_type,
            value = Float(value).format_brief(),
        ),
        ArithmeticError::RootGradientAtZero => message!(
            "diagnosis.root_gradient_at_zero",
            "%{op} divided by zero: a root or a norm has no finite gradient at 0. Add an epsilon inside it.",
            op = op_type,
        ),
        ArithmeticError::ZeroToNegativePower => message!(
            "diagnosis.zero_to_negative_power",
            "%{op} raised zero to a negative power.",
            op = op_type,
        ),
        ArithmeticError::PowerGradientAtZero => message!(
            "diagnosis.power_gradient_at_zero",
            "A power below 1 has no finite gradient at 0, and the base of %{op} is 0. Add an epsilon to it.",
            op = op_type,
        ),
        ArithmeticError::OutsideInterval { min, max, value } => message!(
            "diagnosis.outside_interval",
            "%{op} is finite only between %{low} and %{high}, and its input reaches %{value}.",
            op = op_type,
            low = Float(min).format_brief(),
            high = Float(max).format_brief(),
            value = Float(value).format_brief(),
        ),
        ArithmeticError::LargeVariance { dtype, magnitude } => message!(
            "diagnosis.large_variance",
            "The variance in %{op} may have overflowed %{dtype}: its input reaches %{value}.",
            op = op_type,
            dtype = dtype.name(),
            value = Float(magnitude).format_brief(),
        ),
        ArithmeticError::ZeroVariance { dtype } => message!(
            "diagnosis.zero_variance",
            "%{op} probably divided by a spread of zero. Its epsilon may be 0, or too small for %{dtype}.",
            op = op_type,
            dtype = dtype.name(),
        ),
        ArithmeticError::NanUpdate => message!(
            "diagnosis.nan_update",
            "%{op} wrote a NaN into a weight although the gradient is finite. That is 0/0 if the gradient is 0 and epsilon is 0, or too small for the dtype.",
            op = op_type,
        ),
    }
}

fn render_overflow(overflow: &Overflow, op_type: &str) -> Message {
    match *overflow {
        Overflow::DeviceRecord { ref record } => message!(
            "diagnosis.overflow_device_record",
            "The device recorded an overflow in %{op}: %{record}.",
            op = op_type,
            record = record,
        ),
        Overflow::InputAboveLimit { dtype, value, limit } => message!(
            "diagnosis.overflow_input_above_limit",
            "%{op} overflowed %{dtype}: its input reaches %{value}, and the limit is %{limit}.",
            op = op_type,
            dtype = dtype.name(),
            value = Float(value).format_brief(),
            limit = Float(limit).format_brief(),
        ),
        Overflow::LargeInputs { dtype, magnitude, limit } => message!(
            "diagnosis.overflow_large_inputs",
            "%{op} overflowed %{dtype}: its inputs reach %{value}, and no result may exceed %{limit}.",
            op = op_type,
            dtype = dtype.name(),
            value = Float(magnitude).format_brief(),
            limit = Float(limit).format_brief(),
        ),
        Overflow::UndumpedCast { dtype, value, ref producer } => message!(
            "diagnosis.overflow_undumped_cast",
            "A cast to %{dtype} before %{op} overflowed: the output of %{producer} reaches %{value}. The cast was not dumped.",
            dtype = dtype.name(),
            op = op_type,
            producer = producer,
            value = Float(value).format_brief(),
        ),
        Overflow::UndumpedInputs { dtype } => message!(
            "diagnosis.overflow_undumped_inputs",
            "%{op} overflowed %{dtype}.",
            op = op_type,
            dtype = dtype.name(),
        ),
    }
}

fn render_external_source(source: &ExternalSource, op_type: &str, kind: &str) -> Message {
    let format_weight_name =
        |name: &Option<String>| name.clone().unwrap_or_else(|| format!("{op_type}.weight"));
    match source {
        ExternalSource::Batch => message!(
            "diagnosis.source_batch",
            "The batch holds %{kind}, and %{op} is the first to read it.",
            kind = kind,
            op = op_type,
        ),
        ExternalSource::Constant => message!(
            "diagnosis.source_constant",
            "A constant holds %{kind}, and %{op} is the first to read it.",
            kind = kind,
            op = op_type,
        ),
        ExternalSource::InitialWeight { weight_name } => message!(
            "diagnosis.source_initial_weight",
            "%{name} held %{kind} before the first iteration. Check its initialiser, or the checkpoint.",
            name = format_weight_name(weight_name),
            kind = kind,
        ),
        ExternalSource::EarlierIteration { weight_name, first_iteration } => message!(
            "diagnosis.source_earlier_iteration",
            "%{name} already held %{kind} in iteration %{first}, the first that was dumped.",
            name = format_weight_name(weight_name),
            kind = kind,
            first = first_iteration,
        ),
        ExternalSource::UndumpedUpdate { weight_name, iteration } => message!(
            "diagnosis.source_undumped_update",
            "%{name} took on %{kind} in an update that was not dumped, in or after iteration %{previous}.",
            name = format_weight_name(weight_name),
            kind = kind,
            previous = iteration,
        ),
        ExternalSource::UnknownSender => message!(
            "diagnosis.source_unknown_sender",
            "%{op} received %{kind} from another rank, and no call in the dump sent it.",
            op = op_type,
            kind = kind,
        ),
        ExternalSource::UndumpedRanks { ranks } => message!(
            "diagnosis.source_undumped_ranks",
            "%{op} received %{kind} from a rank that was not dumped: %{ranks}.",
            op = op_type,
            kind = kind,
            ranks = ranks.iter().join(", "),
        ),
        ExternalSource::MemoryCorruption { producer } => message!(
            "diagnosis.source_memory_corruption",
            "%{op} read %{kind} where %{producer} had written finite values. Something overwrote that memory in between.",
            op = op_type,
            kind = kind,
            producer = producer,
        ),
        ExternalSource::LooseTensor => message!(
            "diagnosis.source_loose_tensor",
            "This tensor holds %{kind}, and nothing shows what made it.",
            kind = kind,
        ),
        ExternalSource::UndumpedProducer { producer } => message!(
            "diagnosis.source_undumped_producer",
            "%{op} reads %{kind} from %{producer}, which was not dumped.",
            op = op_type,
            kind = kind,
            producer = producer,
        ),
        ExternalSource::UnknownProducer => message!(
            "diagnosis.source_unknown_producer",
            "%{op} reads %{kind} that no dumped call made.",
            op = op_type,
            kind = kind,
        ),
    }
}
