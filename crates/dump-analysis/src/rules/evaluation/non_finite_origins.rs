//! Reports the origins of harmful non-finite values, as the diagnosis finds them.

use super::context::CheckContext;
use crate::diagnosis::diagnose_run;
use crate::rules::findings::{Cause, CheckResults, SkipReason};
use dump_api::NonFiniteKind;
use dump_store::Result;

pub fn check_non_finite_origins(
    context: &CheckContext<'_>,
    rule: usize,
    results: &mut CheckResults,
) -> Result<()> {
    let series = context.series;
    let diagnosis = &diagnose_run(series.store, series.run, series.task)?.diagnosis;
    if let Some(origin) = &diagnosis.verdict.origin {
        let cause = Cause::NonFiniteOrigin {
            is_nan: origin.kind == NonFiniteKind::Nan,
            explanation: origin.cause_message.clone(),
        };
        let location = &origin.location;
        if let Some(finding) =
            context.build_finding(rule, location.step_id, location.tensor_id, cause)
        {
            results.add_finding(finding);
        }
    }
    let coverage = diagnosis.verdict.coverage;
    if coverage.read > 0 {
        results.mark_checked(rule);
    }
    let is_inconclusive = diagnosis.verdict.origin.is_none() && !diagnosis.missing_data.is_empty();
    if coverage.read < coverage.steps || is_inconclusive {
        results.skip_rule(rule, SkipReason::IncompleteDiagnosis);
    }
    Ok(())
}
