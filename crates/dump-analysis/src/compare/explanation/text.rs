//! Renders a `DivergenceCause` as a message.

use super::cause::DivergenceCause as Cause;
use crate::compare::arguments::ValueChange;
use crate::compare::sides::{Side, Sides};
use dump_api::{Float, Message, message};
use dump_core::DType;

#[expect(clippy::too_many_lines, reason = "an exhaustive table of templates, one for each cause")]
pub fn render_cause(cause: &Cause) -> Message {
    match cause {
        Cause::Transfer => message!(
            "compare.cause.transfer",
            "What it received differs, but no compared rank sent such a difference: the fault is \
             in the transfer, or on a rank that is not compared."
        ),
        Cause::ExtraOperand { side, producer, source } => {
            let name =
                append_detail(producer, source.as_ref().map(|frame| frame.format_location()));
            match side {
                Side::Target => message!(
                    "compare.cause.extra_operand_in_target",
                    "Only here does it also take the output of %{name}.",
                    name = name,
                ),
                Side::Reference => message!(
                    "compare.cause.extra_operand_in_reference",
                    "Only in the reference does it also take the output of %{name}.",
                    name = name,
                ),
            }
        }
        Cause::GradientCount(counts) => message!(
            "compare.cause.gradient_count",
            "The number of its gradients is %{count} here and %{reference} in the reference: on \
             one side an input gets none, as a frozen weight does.",
            count = counts.target,
            reference = counts.reference,
        ),
        Cause::Shape { port, shapes, element_counts } => message!(
            "compare.cause.shape",
            "%{port} has the shape %{shape} here and %{reference} in the reference.",
            port = port,
            shape = format_shape(shapes.target.as_deref(), element_counts.target),
            reference = format_shape(shapes.reference.as_deref(), element_counts.reference),
        ),
        Cause::Argument(ValueChange { name, values })
        | Cause::UniformWeight(ValueChange { name, values }) => message!(
            "compare.cause.changed_value",
            "%{name} is %{value} here and %{reference} in the reference.",
            name = name,
            value = values.target,
            reference = values.reference,
        ),
        Cause::UpdateArgument { weight, writer, change } => message!(
            "compare.cause.update_argument",
            "%{call} updates %{name}, and its %{setting} is %{value} here and %{reference} in the \
             reference.",
            call = writer,
            name = weight,
            setting = change.name,
            value = change.values.target,
            reference = change.values.reference,
        ),
        Cause::DifferentUpdates { weight, writers } => message!(
            "compare.cause.different_updates",
            "%{name} is updated by %{call} here and by %{reference} in the reference.",
            name = weight,
            call = writers.target,
            reference = writers.reference,
        ),
        Cause::OneSidedUpdate { weight, side: Side::Target, writer } => message!(
            "compare.cause.update_only_in_target",
            "Only here does %{call} update %{name}.",
            call = writer,
            name = weight,
        ),
        Cause::OneSidedUpdate { weight, side: Side::Reference, writer } => message!(
            "compare.cause.update_only_in_reference",
            "Only in the reference does %{call} update %{name}.",
            call = writer,
            name = weight,
        ),
        Cause::LearningRateSchedule { name } => message!(
            "compare.cause.learning_rate_schedule",
            "The schedule of the learning rate, %{name}, differs.",
            name = name,
        ),
        Cause::UpdatedWeight { name, error } => message!(
            "compare.cause.updated_weight",
            "The weight %{name} has a relative error of %{error} when the iteration ends: its \
             update differs, or it differed before and no compared call showed that.",
            name = name,
            error = format_error(*error),
        ),
        Cause::Weight { name, error } => message!(
            "compare.cause.weight",
            "The weight %{name} already differs, with a relative error of %{error}.",
            name = name,
            error = format_error(*error),
        ),
        Cause::Batch { name, error } => message!(
            "compare.cause.batch",
            "The batch already differs: %{name} has a relative error of %{error}.",
            name = name,
            error = format_error(*error),
        ),
        Cause::UniformConstant { port, input_name, values } => message!(
            "compare.cause.uniform_constant",
            "The constant at %{port} is %{value} here and %{reference} in the reference.",
            port = append_detail(port, input_name.as_ref()),
            value = values.target,
            reference = values.reference,
        ),
        Cause::Constant { port, error } => message!(
            "compare.cause.constant",
            "The constant at %{port} already differs, with a relative error of %{error}.",
            port = port,
            error = format_error(*error),
        ),
        Cause::UnmatchedProducer { port, producer } => message!(
            "compare.cause.unmatched_producer",
            "Only the reference applies %{name} to %{port} first.",
            port = port,
            name = producer,
        ),
        Cause::OneSidedProducer { port, side: Side::Target, producer } => message!(
            "compare.cause.producer_only_in_target",
            "%{port} comes from %{name} here, and from no compared call in the reference.",
            port = port,
            name = producer,
        ),
        Cause::OneSidedProducer { port, side: Side::Reference, producer } => message!(
            "compare.cause.producer_only_in_reference",
            "%{port} comes from %{name} in the reference, and from no compared call here.",
            port = port,
            name = producer,
        ),
        Cause::TransposedInput { name, .. } => message!(
            "compare.cause.transposed_input",
            "%{name} is the reference's transposed.",
            name = name,
        ),
        Cause::DifferentOperators { operators, error } => render_operators(operators, *error),
        Cause::LocatedTensor { name, error } => message!(
            "compare.cause.located_tensor",
            "It is the closest tensor to the reference's %{name}, with a relative error of \
             %{error}. The cause lies between it and the last tensors that agree.",
            name = name,
            error = format_error(*error),
        ),
        Cause::UpdatedState { port, error } => message!(
            "compare.cause.updated_state",
            "%{port}, which it updates in place, has a relative error of %{error}: the update \
             differs, or the value before it did.",
            port = port,
            error = format_error(*error),
        ),
        Cause::WrongKernel { side: Side::Target, error } => message!(
            "compare.cause.wrong_kernel_in_target",
            "The operator itself: a recomputation from its inputs contradicts this run's result \
             and confirms the reference's. The relative error is %{error}.",
            error = format_error(*error),
        ),
        Cause::WrongKernel { side: Side::Reference, error } => message!(
            "compare.cause.wrong_kernel_in_reference",
            "The operator itself: a recomputation from its inputs confirms this run's result and \
             contradicts the reference's. The relative error is %{error}.",
            error = format_error(*error),
        ),
        Cause::NarrowerDtype(dtypes) => message!(
            "compare.cause.narrower_dtype",
            "It computes in %{dtype} here and in %{reference} in the reference, while most other \
             calls have the same type on both sides.",
            dtype = dtypes.target.map_or("?", DType::name),
            reference = dtypes.reference.map_or("?", DType::name),
        ),
        Cause::AmplifiedRounding { input_error, error } => message!(
            "compare.cause.amplified_rounding",
            "It amplifies the rounding of its inputs, from a relative error of %{input_error} to \
             %{error}. They need more precision.",
            input_error = format_error(*input_error),
            error = format_error(*error),
        ),
        Cause::DifferentProducers { port, producers, values: Some(values), .. } => message!(
            "compare.cause.different_producers_with_values",
            "%{port} is %{value} here and %{reference} in the reference. It comes from %{name} \
             here and from %{other} there.",
            port = port,
            value = values.target,
            reference = values.reference,
            name = producers.target,
            other = producers.reference,
        ),
        Cause::DifferentProducers { port, producers, values: None, .. } => message!(
            "compare.cause.different_producers",
            "%{port} comes from %{name} here and from %{reference} in the reference.",
            port = port,
            name = producers.target,
            reference = producers.reference,
        ),
        Cause::OverwrittenInput { port } => message!(
            "compare.cause.overwritten_input",
            "%{port} differs, though the call that made it agreed with its counterpart: \
             something that was not compared has changed it since.",
            port = port,
        ),
        Cause::UntracedInput { port, error } => message!(
            "compare.cause.untraced_input",
            "%{port} already differs, with a relative error of %{error}. No compared call made \
             it: it is a weight, the batch, a constant, or comes from another call.",
            port = port,
            error = format_error(*error),
        ),
        Cause::Checksum { has_inputs: false } => {
            message!("compare.cause.checksum", "Its checksum differs.")
        }
        Cause::Checksum { has_inputs: true } => message!(
            "compare.cause.checksum_with_equal_inputs",
            "Its inputs have the same checksums, and its output has another."
        ),
        Cause::NonFinite { dtypes } => render_non_finite(*dtypes),
        Cause::LooseTensor { error } => message!(
            "compare.cause.loose_tensor",
            "It has a relative error of %{error}.",
            error = format_error(*error),
        ),
        Cause::OperatorOrUndumpedInput { error } => message!(
            "compare.cause.operator_or_undumped_input",
            "Its output has a relative error of %{error}. Its inputs were not dumped, so the \
             cause is the call, or a weight or a constant that it reads.",
            error = format_error(*error),
        ),
        Cause::Operator { error, has_equal_inputs: true } => message!(
            "compare.cause.operator_with_equal_inputs",
            "The operator itself: its inputs are equal, and its output has a relative error of \
             %{error}.",
            error = format_error(*error),
        ),
        Cause::Operator { error, has_equal_inputs: false } => message!(
            "compare.cause.operator_with_close_inputs",
            "Its inputs are close, and its output has a relative error of %{error}: the cause is \
             the operator, or a difference that the dump does not show.",
            error = format_error(*error),
        ),
    }
}

/// Appends to `cause` that the result is `factor` times its counterpart.
pub fn render_factor(cause: Message, factor: f64) -> Message {
    let factor = Float(factor).format_brief();
    message!(
        "compare.cause.factor",
        "%{inner} The result is %{factor} times the reference.",
        factor = factor
    )
    .with_inner(cause)
}

fn render_operators(operators: &Sides<Vec<String>>, error: f64) -> Message {
    let (names, error) = (operators.as_ref().map(|names| names.join(", ")), format_error(error));
    match (names.target.is_empty(), names.reference.is_empty()) {
        (false, false) => message!(
            "compare.cause.replaced_operators",
            "%{operators} replaces %{reference}, and the result has a relative error of %{error}.",
            operators = names.target,
            reference = names.reference,
            error = error,
        ),
        (false, true) => message!(
            "compare.cause.inserted_operators",
            "Only this run applies %{operators}, and the result has a relative error of %{error}.",
            operators = names.target,
            error = error,
        ),
        (true, false) => message!(
            "compare.cause.omitted_operators",
            "Only the reference applies %{operators}, and the result has a relative error of \
             %{error}.",
            operators = names.reference,
            error = error,
        ),
        (true, true) => message!(
            "compare.cause.reordered_operators",
            "The reference applies the same operators in another order or to other operands, and \
             the result has a relative error of %{error}.",
            error = error,
        ),
    }
}

fn render_non_finite(dtypes: Sides<Option<DType>>) -> Message {
    if dtypes.are_equal() {
        return message!(
            "compare.cause.non_finite",
            "Its NaN or Inf values are not those of the reference."
        );
    }
    let names = dtypes.map(|dtype| dtype.map_or("?", DType::name));
    message!(
        "compare.cause.non_finite_with_dtype_change",
        "A NaN or an Inf appears on one side only. It computes in %{dtype} here and in \
         %{reference} in the reference.",
        dtype = names.target,
        reference = names.reference,
    )
}

fn format_error(error: f64) -> String {
    Float(error).format_brief()
}

fn format_shape(shape: Option<&[u64]>, element_count: Option<u64>) -> String {
    match shape {
        Some(shape) => format!("({})", itertools::join(shape, ", ")),
        None => format!("({},)", element_count.unwrap_or_default()),
    }
}

fn append_detail(name: &str, detail: Option<impl std::fmt::Display>) -> String {
    match detail {
        Some(detail) => format!("{name} ({detail})"),
        None => name.to_owned(),
    }
}
