//! The results of one invariant in one iteration.

use super::step_signatures::SignedTensor;
use crate::rules::evaluation::context::CheckContext;
use crate::rules::findings::{Cause, CheckResults, Counterpart, Difference, SkipReason};
use dump_api::StepId;
use foldhash::HashSet;

#[derive(Default)]
pub struct Comparisons {
    is_checked: bool,
    skip_reasons: HashSet<SkipReason>,
    mismatches: Vec<(SignedTensor, Cause)>,
}

impl Comparisons {
    pub fn mark_checked(&mut self) {
        self.is_checked = true;
    }

    pub fn skip(&mut self, reason: SkipReason) {
        self.skip_reasons.insert(reason);
    }

    pub fn add_mismatch(
        &mut self,
        tensor: SignedTensor,
        counterpart: Counterpart,
        difference: Difference,
    ) {
        self.mismatches.push((tensor, Cause::Mismatch { counterpart, difference }));
    }

    /// `step_id` is any step of the iteration.
    pub fn record(
        &self,
        context: &CheckContext<'_>,
        rule: usize,
        step_id: StepId,
        results: &mut CheckResults,
    ) {
        if self.is_checked {
            results.mark_checked(rule);
        }
        for &reason in &self.skip_reasons {
            results.skip_rule(rule, reason);
        }
        for (tensor, cause) in &self.mismatches {
            let step_id = StepId { rank: tensor.rank, ..step_id };
            if let Some(finding) = context.build_finding(rule, step_id, tensor.key, cause.clone())
                && context.rules[rule]
                    .scope
                    .covers_name(context.series, context.series.get_tensor(finding.tensor))
            {
                results.add_finding(finding);
            }
        }
    }
}
