//! Reduces the verdicts on the steps of one timeline to at most one finding.

use crate::rules::config::Condition;
use crate::rules::findings::{Cause, CheckResults, Finding, SkipReason};

/// A violation is persistent after this many consecutive steps. The value is heuristic: it exceeds
/// the time for which a zero-initialized layer has no gradient.
const PERSISTENT_STREAK_LENGTH: usize = 20;
/// A shorter streak is persistent if it reaches the end of the timeline and covers this fraction
/// of it, because the dump then shows no recovery.
const FINAL_STREAK_DIVISOR: usize = 4;
/// A single step is no evidence of persistence, unless the timeline has no other.
const MIN_FINAL_STREAK_LENGTH: usize = 2;

/// The result of a rule's conditions in one step.
#[derive(Clone, Copy)]
pub enum Verdict {
    Violated {
        condition: Condition,
        value: f64,
    },
    /// The statistics are inconclusive, and the dump has the values.
    NeedsValues {
        previous_step: Option<usize>,
    },
    Skipped(SkipReason),
    Passed,
}

impl Verdict {
    /// Of the verdicts on the conditions of one rule, the one with the lowest number applies.
    pub fn get_precedence(&self) -> u8 {
        match self {
            Self::Violated { .. } => 0,
            Self::NeedsValues { .. } => 1,
            Self::Skipped(_) => 2,
            Self::Passed => 3,
        }
    }

    fn is_violated(self) -> bool {
        matches!(self, Self::Violated { .. })
    }
}

#[derive(Clone, Copy)]
pub struct StepVerdict {
    pub step: usize,
    pub verdict: Verdict,
}

/// The verdicts of one rule on one tensor in the steps of one timeline.
pub struct TimelineVerdicts {
    pub rule: usize,
    pub tensor: usize,
    pub steps: Vec<StepVerdict>,
}

impl TimelineVerdicts {
    pub fn needs_values(&self) -> bool {
        self.steps.iter().any(|step| matches!(step.verdict, Verdict::NeedsValues { .. }))
    }

    /// Adds the first violation and the skip reasons to `results`. A verdict that still needs
    /// values was beyond the read budget.
    pub fn record(self, requires_persistence: bool, results: &mut CheckResults) {
        let Self { rule, tensor, steps: mut decided_steps } = self;
        let mut skip_reasons = Vec::new();
        decided_steps.retain(|step| {
            let reason = match step.verdict {
                Verdict::Violated { .. } | Verdict::Passed => return true,
                Verdict::NeedsValues { .. } => SkipReason::BudgetExceeded,
                Verdict::Skipped(reason) => reason,
            };
            if !skip_reasons.contains(&reason) {
                skip_reasons.push(reason);
            }
            false
        });
        // The first step never has a previous one, so that reason is reported only if it is alone.
        if !decided_steps.is_empty() || skip_reasons.len() > 1 {
            skip_reasons.retain(|&reason| reason != SkipReason::MissingPreviousIteration);
        }
        for reason in skip_reasons {
            results.skip_tensor(rule, tensor, reason);
        }
        if decided_steps.is_empty() {
            return;
        }

        results.mark_checked(rule);
        if let Some(StepVerdict { step, verdict: Verdict::Violated { condition, value } }) =
            find_first_violation(&decided_steps, requires_persistence)
        {
            let step_count = decided_steps.iter().filter(|step| step.verdict.is_violated()).count();
            let cause = Cause::ConditionMet { condition, value, step_count: step_count as u32 };
            results.add_finding(Finding { rule, tensor, step, cause });
        }
    }
}

/// Returns the start of the first streak of violations that is long enough.
fn find_first_violation(steps: &[StepVerdict], requires_persistence: bool) -> Option<StepVerdict> {
    let min_final_length = (steps.len() / FINAL_STREAK_DIVISOR)
        .clamp(MIN_FINAL_STREAK_LENGTH, PERSISTENT_STREAK_LENGTH)
        .min(steps.len());
    let mut streak_end = 0;
    for streak in steps.chunk_by(|a, b| a.verdict.is_violated() == b.verdict.is_violated()) {
        streak_end += streak.len();
        let is_final = streak_end == steps.len();
        let min_length = if is_final { min_final_length } else { PERSISTENT_STREAK_LENGTH };
        if streak[0].verdict.is_violated() && (!requires_persistence || streak.len() >= min_length)
        {
            return Some(streak[0]);
        }
    }
    None
}
