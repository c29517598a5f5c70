//! The text of findings, triggers and skip reasons.

use super::finding::{Cause, Counterpart, Difference, Trigger};
use super::skip_reason::SkipReason;
use crate::rules::config::{Comparison, Condition, Quantity};
use crate::series::describe_anomaly;
use dump_api::{Float, Message, message};
use dump_core::Stat;

pub fn describe_cause(cause: &Cause) -> Message {
    match cause {
        Cause::ConditionMet { condition, value, .. } => describe_condition(*condition, *value),
        Cause::Anomaly(anomaly) => describe_anomaly(*anomaly),
        Cause::Mismatch { counterpart, difference } => {
            describe_counterpart(counterpart).with_inner(describe_difference(*difference))
        }
        Cause::NonFiniteOrigin { explanation, .. } => explanation.clone(),
        Cause::AlteredInput { producer_name, elements: Some(elements) } => message!(
            "rules.altered_input_elements",
            "Differs from what %{producer} wrote in %{count} of %{of} elements, at %{ranges}",
            producer = producer_name,
            count = elements.count,
            of = elements.element_count,
            ranges = elements.format_ranges(),
        ),
        Cause::AlteredInput { producer_name, elements: None } => message!(
            "rules.altered_input",
            "Differs from what %{producer} wrote",
            producer = producer_name,
        ),
        Cause::OverflowRecord { record } => {
            message!("rules.overflow_record", "The device reported: %{record}", record = record)
        }
    }
}

pub fn describe_monitored_zero() -> Message {
    message!("rules.monitored_zero", "Zero, or too small for the decimals that the monitor records")
}

fn describe_counterpart(counterpart: &Counterpart) -> Message {
    match counterpart {
        Counterpart::Replica(rank) => message!(
            "rules.replica_mismatch",
            "No longer equals its replica on rank %{rank}: %{inner}",
            rank = rank
        ),
        Counterpart::GroupMember(rank) => message!(
            "rules.collective_mismatch",
            "Differs from the result that rank %{rank} got: %{inner}",
            rank = rank
        ),
        Counterpart::Sender(rank) => message!(
            "rules.transfer_mismatch",
            "Differs from what rank %{rank} sent: %{inner}",
            rank = rank
        ),
        Counterpart::FirstRun(name) => message!(
            "rules.recomputation_mismatch",
            "Recomputed from equal inputs, but differs from %{name}: %{inner}",
            name = name
        ),
    }
}

fn describe_difference(difference: Difference) -> Message {
    match difference {
        Difference::Statistic { stat, value, expected } => {
            let amount = format_number((value - expected).abs());
            match stat {
                Stat::Max => message!(
                    "rules.differs_in_max",
                    "the maxima differ by %{amount}",
                    amount = amount
                ),
                Stat::Min => message!(
                    "rules.differs_in_min",
                    "the minima differ by %{amount}",
                    amount = amount
                ),
                Stat::Mean => message!(
                    "rules.differs_in_mean",
                    "the means differ by %{amount}",
                    amount = amount
                ),
                _ => message!(
                    "rules.differs_in_norm",
                    "its norm of %{norm} is off by %{amount}",
                    norm = format_number(value),
                    amount = amount
                ),
            }
        }
        Difference::NonFinite => {
            message!("rules.differs_in_non_finite", "only one holds a NaN or an Inf")
        }
        Difference::Elements => message!(
            "rules.differs_in_elements",
            "the statistics are equal, but not the elements or their order"
        ),
        Difference::Checksum => message!("rules.differs_in_checksum", "the checksums differ"),
    }
}

fn describe_condition(condition: Condition, value: f64) -> Message {
    let symbol = match condition.comparison {
        Comparison::Greater => ">",
        Comparison::GreaterOrEqual => "≥",
        Comparison::Less => "<",
    };
    let test = format!("{} {symbol} {}", format_number(value), format_number(condition.limit));
    match condition.quantity {
        Quantity::NonFinite => {
            message!("rules.non_finite", "Holds %{value}", value = format_number(value))
        }
        Quantity::Max => message!("rules.max", "Maximum %{test}", test = test),
        Quantity::Min => message!("rules.min", "Minimum %{test}", test = test),
        Quantity::Mean => message!("rules.mean", "Mean %{test}", test = test),
        Quantity::L2Norm => message!("rules.l2_norm", "L2 norm %{test}", test = test),
        Quantity::AbsMean => message!("rules.abs_mean", "Mean magnitude %{test}", test = test),
        Quantity::Spread => message!("rules.spread", "Maximum less minimum %{test}", test = test),
        Quantity::ZeroPercentage => {
            message!("rules.zero_percentage", "Percentage of zeros %{test}", test = test)
        }
        Quantity::RangePercentage { .. } if value < condition.limit => message!(
            "rules.percentage_outside_range",
            "%{percentage}% of the values lie outside the rule's range",
            percentage = format_number(100.0 - value),
        ),
        Quantity::RangePercentage { .. } => message!(
            "rules.percentage_in_range",
            "%{percentage}% of the values lie in the rule's range",
            percentage = format_number(value),
        ),
        Quantity::Float16Headroom => message!(
            "rules.float16_headroom",
            "The float16 limit over the largest magnitude %{test}",
            test = test,
        ),
        Quantity::UpdateRatio => {
            message!("rules.update_ratio", "Update ratio %{test}", test = test)
        }
        Quantity::ChangedCount(_) => {
            message!("rules.unchanged", "Unchanged since the previous iteration")
        }
    }
}

/// Returns the text of `cause`, followed by that of the `trigger` that explains it.
pub fn describe_trigger(trigger: &Trigger, cause: &Cause) -> Message {
    let message = match trigger {
        Trigger::LearningRateJump { factor, rate, iteration } => message!(
            "rules.trigger_learning_rate",
            "%{inner}, after the learning rate rose %{factor} times, to %{rate}, in iteration %{iteration}",
            factor = format_number(*factor),
            rate = format_number(*rate),
            iteration = iteration,
        ),
        Trigger::AbnormalBatch { name, factor } => message!(
            "rules.trigger_batch",
            "%{inner}, and the batch is already off: %{name} by %{factor} times",
            name = name,
            factor = format_number(*factor),
        ),
        Trigger::AbnormalInput { slot, factor } => message!(
            "rules.trigger_input",
            "%{inner}, and its input.%{slot} is already off, by %{factor} times",
            slot = slot,
            factor = format_number(*factor),
        ),
    };
    message.with_inner(describe_cause(cause))
}

pub fn describe_skip_reason(reason: SkipReason) -> Message {
    match reason {
        SkipReason::EmptyScope => {
            message!("rules.skip_empty_scope", "The dump has no tensor that the rule covers")
        }
        SkipReason::MissingReference => {
            message!("rules.skip_missing_reference", "It needs the same tensor in a reference run")
        }
        SkipReason::TooFewIterations => {
            message!("rules.skip_too_few_iterations", "Too few iterations were dumped")
        }
        SkipReason::TooFewRanks => {
            message!("rules.skip_too_few_ranks", "It needs the tensor on at least three ranks")
        }
        SkipReason::MissingOverflowRecords => message!(
            "rules.skip_missing_overflow_records",
            "The dump has no overflow records from a device"
        ),
        SkipReason::MissingGraphLinks => message!(
            "rules.skip_missing_graph_links",
            "It needs graph files, and inputs as well as outputs"
        ),
        SkipReason::UnknownReplication => message!(
            "rules.skip_unknown_replication",
            "The ranks started equal and then differ, as stages and experts with one seed also do"
        ),
        SkipReason::UnknownGroup => message!(
            "rules.skip_unknown_group",
            "Some results differ between ranks, but the dump does not record their process groups"
        ),
        SkipReason::UnpairedTransfers => message!(
            "rules.skip_unpaired_transfers",
            "Some calls have no counterpart on the other rank in the same iteration"
        ),
        SkipReason::MissingContent => message!(
            "rules.skip_missing_content",
            "The dump does not show the content of some transferred tensors"
        ),
        SkipReason::IncompleteDiagnosis => message!(
            "rules.skip_incomplete_diagnosis",
            "Some steps are missing, or say too little to rule out a NaN"
        ),
        SkipReason::MissingPreviousIteration => message!(
            "rules.skip_missing_previous_iteration",
            "It needs the tensor in the previous iteration"
        ),
        SkipReason::MissingStatistic => message!(
            "rules.skip_missing_statistic",
            "The dump lacks the statistic that the rule tests"
        ),
        SkipReason::MissingValues => {
            message!("rules.skip_missing_values", "It needs the tensor's values")
        }
        SkipReason::BudgetExceeded => message!(
            "rules.skip_budget_exceeded",
            "The values are too many to read here; run dumpscope check"
        ),
        SkipReason::NonFiniteValues => message!(
            "rules.skip_non_finite_values",
            "The tensor, or the backward pass of its step, holds a NaN or an Inf"
        ),
        SkipReason::Disabled => message!(
            "rules.skip_disabled",
            "It is off, since shards and stages differ by design. If the ranks do the same work, ask for it with --only"
        ),
    }
}

fn format_number(value: f64) -> String {
    Float(value).format_brief()
}
