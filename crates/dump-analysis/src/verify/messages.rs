//! The text of every finding of a verification.

use super::findings::{BitField, Extent, MismatchCause, WrongResult};
use dump_api::{CallCounts, Float, Message, Mismatch, message};
use dump_ops::replay::{Arithmetic, Unsupported};
use itertools::Itertools;

/// Describes what is wrong in a result, such as "columns 16 to 31 are 1.5 times the right value".
pub fn render_cause(wrong: &WrongResult) -> Message {
    let message = match wrong.cause {
        MismatchCause::Rounded { dtype } => {
            return message!(
                "verify.cause.rounded",
                "the result is rounded through %{dtype}",
                dtype = dtype
            );
        }
        MismatchCause::NarrowAccumulation { dtype } => {
            return message!(
                "verify.cause.narrow_accumulation",
                "the errors are those of a sum that accumulates in %{dtype}",
                dtype = dtype
            );
        }
        MismatchCause::BitFlip { bit, field: BitField::Sign } => {
            message!(
                "verify.cause.sign_bit",
                "%{inner} wrong: one bit is flipped (bit %{bit}, the sign), which points to hardware",
                bit = bit
            )
        }
        MismatchCause::BitFlip { bit, field: BitField::Exponent } => {
            message!(
                "verify.cause.exponent_bit",
                "%{inner} wrong: one bit is flipped (bit %{bit}, in the exponent), which points to hardware",
                bit = bit
            )
        }
        MismatchCause::BitFlip { bit, field: BitField::Fraction } => {
            message!(
                "verify.cause.mantissa_bit",
                "%{inner} wrong: one bit is flipped (bit %{bit}, in the mantissa), which points to hardware",
                bit = bit
            )
        }
        MismatchCause::Scaled { factor } => {
            message!(
                "verify.cause.scaled",
                "%{inner} %{factor} times the right value",
                factor = Float(factor).format_shortest()
            )
        }
        MismatchCause::Stale { iteration } => {
            message!(
                "verify.cause.stale",
                "%{inner} stale, with the values of iteration %{iteration}",
                iteration = iteration
            )
        }
        MismatchCause::Zero => message!("verify.cause.zero", "%{inner} 0, as if never written"),
        MismatchCause::NonFinite => {
            message!(
                "verify.cause.non_finite",
                "%{inner} NaN or Inf, although the inputs give a finite result"
            )
        }
        MismatchCause::Other { max_error } => {
            message!(
                "verify.cause.other",
                "%{inner} wrong by up to %{error}",
                error = Float(max_error).format_brief()
            )
        }
    };
    message.with_inner(render_extent(&wrong.extent))
}

/// Renders the subject of a cause, with its verb.
fn render_extent(extent: &Extent) -> Message {
    let format_index = |index: &[u64]| format!("[{}]", index.iter().join(", "));
    let format_row =
        |index: &[u64]| if let [row] = index { row.to_string() } else { format_index(index) };
    match extent {
        Extent::Element(index) if index.is_empty() => {
            message!("verify.extent.scalar", "the result is")
        }
        Extent::Element(index) => {
            message!("verify.extent.element", "element %{index} is", index = format_index(index))
        }
        Extent::Columns { first, last } if first == last => {
            message!("verify.extent.column", "column %{first} is", first = first)
        }
        Extent::Columns { first, last } => {
            message!(
                "verify.extent.columns",
                "columns %{first} to %{last} are",
                first = first,
                last = last
            )
        }
        Extent::Rows { first, last } if first == last => {
            message!("verify.extent.row", "row %{first} is", first = format_row(first))
        }
        Extent::Rows { first, last } => {
            message!(
                "verify.extent.rows",
                "rows %{first} to %{last} are",
                first = format_row(first),
                last = format_row(last)
            )
        }
        Extent::Tile { first, last } => {
            message!(
                "verify.extent.tile",
                "the tile from %{first} to %{last} is",
                first = format_index(first),
                last = format_index(last)
            )
        }
        Extent::All { count } => {
            message!("verify.extent.all", "all %{count} examined elements are", count = count)
        }
        Extent::Scattered { count, total } => {
            message!(
                "verify.extent.scattered",
                "%{count} of %{total} examined elements are",
                count = count,
                total = total
            )
        }
    }
}

pub(super) fn render_unsupported(reason: Unsupported) -> Message {
    match reason {
        Unsupported::NoKernel => {
            message!("verify.unsupported.no_kernel", "the operator has no reference kernel")
        }
        Unsupported::MissingArgument("forward") => {
            message!("verify.unsupported.missing_forward", "the dump lacks the forward call")
        }
        Unsupported::MissingArgument("group") => {
            message!("verify.unsupported.missing_peer", "the dump lacks the call of another rank")
        }
        Unsupported::MissingArgument(name) => {
            message!(
                "verify.unsupported.missing_argument",
                "the dump lacks the argument %{name}",
                name = name
            )
        }
        Unsupported::Sampled => {
            message!(
                "verify.unsupported.sampled",
                "only a sample of the large result was recomputed"
            )
        }
        Unsupported::UnknownVariant => {
            message!(
                "verify.unsupported.unknown_variant",
                "the reference kernel does not have this variant"
            )
        }
        Unsupported::MissingResult => {
            message!("verify.unsupported.missing_result", "the dump lacks the values of the result")
        }
        Unsupported::Indeterminate => {
            message!(
                "verify.unsupported.indeterminate",
                "the dumped inputs do not determine the result"
            )
        }
    }
}

pub(super) fn render_verified_call(arithmetic: Arithmetic) -> Message {
    match arithmetic {
        Arithmetic::Strict => {
            message!("verify.call.strict", "every result is within its rounding bound")
        }
        Arithmetic::Reduced => {
            message!(
                "verify.call.reduced",
                "every result is within the bound for narrow intermediate results and approximate functions"
            )
        }
        Arithmetic::Tf32 => message!(
            "verify.call.tf32",
            "every result is within the bound for a TF32 or HF32 product"
        ),
    }
}

/// What the user should dump instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DumpAdvice {
    Values,
    Inputs,
    Operators,
}

pub(super) fn render_advice(advice: DumpAdvice) -> Message {
    match advice {
        DumpAdvice::Values => message!(
            "verify.advice.values",
            "Incomplete: the dump has statistics, and verification needs values. Dump with \"saved_data\": \"tensor\" and \"input_output\": 0, or with msprobe's \"task\": \"tensor\"."
        ),
        DumpAdvice::Inputs => message!(
            "verify.advice.inputs",
            "Incomplete: verification needs both the inputs and the outputs of each call. Dump with \"input_output\": 0, or with msprobe's \"data_mode\": [\"all\"]."
        ),
        DumpAdvice::Operators => message!(
            "verify.advice.operators",
            "Incomplete: the dump has no operator calls. Dump kernels, or use msprobe's \"level\": \"L1\" or \"mix\"."
        ),
    }
}

pub(super) fn render_first_mismatch(mismatch: &Mismatch) -> Message {
    let location = &mismatch.location;
    let message = message!(
        "verify.summary.mismatched",
        "%{op_type} computed a wrong result in iteration %{iteration} on rank %{rank}: %{inner}.",
        op_type = location.op_type,
        iteration = location.iteration.unwrap_or_default(),
        rank = location.rank,
    );
    message.with_inner(mismatch.cause_message.clone())
}

pub(super) fn render_verified() -> Message {
    message!("verify.summary.verified", "No mismatch.")
}

pub(super) fn render_gap(gap: Message) -> Message {
    message!("verify.summary.gap", "Incomplete: %{inner}").with_inner(gap)
}

pub(super) fn render_low_share() -> Message {
    message!(
        "verify.summary.low_share",
        "Incomplete: no mismatch, but under half of the calls could be verified."
    )
}

pub(super) fn render_no_selection() -> Message {
    message!("verify.summary.no_selection", "Incomplete: the name patterns select no call.")
}

pub(super) fn render_suspect_ranks(run: &str, ranks: &str) -> Message {
    message!(
        "verify.summary.suspect_ranks",
        "In %{run}, only rank %{ranks} has mismatches, and its peers compute the same operators correctly: suspect its device.",
        run = run,
        ranks = ranks,
    )
}

/// Renders the verified share, and then each count that qualifies it.
pub(super) fn render_counts(counts: CallCounts, compiled_count: u64) -> Vec<Message> {
    // Rounding down never shows 100% for less.
    let percent =
        (1000 * counts.verified_calls).checked_div(counts.total_calls).unwrap_or(0) as f64 / 10.0;
    let share = message!(
        "verify.summary.share",
        "Calls verified: %{verified} of %{total} (%{percent}%). Mismatched: %{mismatched}.",
        verified = counts.verified_calls,
        total = counts.total_calls,
        percent = percent,
        mismatched = counts.mismatched_calls,
    );
    let CallCounts { tf32_calls, screened_calls, sampled_calls, .. } = counts;
    let notes = [
        (counts.total_calls, share),
        (
            tf32_calls,
            message!(
                "verify.summary.tf32",
                "Float32 products with the precision of TF32 or HF32: %{count}.",
                count = tf32_calls
            ),
        ),
        (
            screened_calls,
            message!(
                "verify.summary.screened",
                "Large products screened by Freivalds' check: %{count}.",
                count = screened_calls
            ),
        ),
        (
            sampled_calls,
            message!(
                "verify.summary.sampled",
                "Large calls that were only sampled, and so are not verified: %{count}. A full verification recomputes all.",
                count = sampled_calls
            ),
        ),
        (
            compiled_count,
            message!(
                "verify.summary.compiled",
                "Compiled functions, which are recorded as a whole and not verified: %{count}.",
                count = compiled_count
            ),
        ),
    ];
    notes.into_iter().filter(|(count, _)| *count > 0).map(|(_, message)| message).collect()
}
