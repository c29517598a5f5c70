//! Reports the calls for which a device recorded an overflow.

use super::context::CheckContext;
use crate::rules::findings::{Cause, CheckResults, SkipReason};
use dump_store::Result;

pub fn check_overflow_records(
    context: &CheckContext<'_>,
    rule: usize,
    results: &mut CheckResults,
) -> Result<()> {
    let series = context.series;
    for info in series.run.get_steps().iter().filter(|info| info.counts.overflows > 0) {
        results.mark_checked(rule);
        let step = series.store.steps.load_step(series.run, info.id, series.task)?;
        for call in step.table.calls() {
            let Some(record) = call.overflow() else { continue };
            let Some(tensor) = call.outputs().chain(call.inputs()).next() else { continue };
            let cause = Cause::OverflowRecord { record: record.to_string() };
            if let Some(finding) = context.build_finding(rule, info.id, tensor.key(), cause) {
                results.add_finding(finding);
            }
        }
    }
    results.skip_rule_if_unchecked(rule, SkipReason::MissingOverflowRecords);
    Ok(())
}
