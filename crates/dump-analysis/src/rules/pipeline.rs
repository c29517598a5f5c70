//! The entry point of a check.

use super::config::Rules;
use super::evaluation::{CheckContext, evaluate_rules};
use super::findings::SkipReason;
use super::report::{build_report, build_skipped_rule};
use crate::coverage::{Coverage, Gap};
use crate::series::{RunSeries, SeriesRuns};
use dump_api::CheckReport;
use dump_store::Result;

/// How much a check may read and return.
#[derive(Clone, Copy)]
pub struct CheckLimits {
    /// The budget for reading tensor values. What exceeds it is reported as unchecked.
    pub max_read_bytes: u64,
    /// The most hits that are listed. The others are only counted.
    pub max_hit_count: usize,
}

impl CheckLimits {
    pub const UNLIMITED: Self = Self { max_read_bytes: u64::MAX, max_hit_count: usize::MAX };
}

/// Checks the indexed steps of a run's latest execution.
/// The report's `problems` are only the errors from reading
/// tensor values, and not those from indexing.
pub fn check_rules(
    runs: SeriesRuns<'_>,
    rules: &Rules,
    limits: CheckLimits,
) -> Result<CheckReport> {
    let coverage = Coverage::compute(runs.store, runs.run, runs.task)?;
    runs.query_series(|series, reference| {
        let series = &select_latest_execution(series);
        let reference = reference.map(select_latest_execution);
        let context = CheckContext::new(series, reference.as_ref(), rules.list_enabled())?;
        let results = evaluate_rules(&context, limits.max_read_bytes)?;
        let mut report = build_report(&context, results, limits.max_hit_count)?;
        if !context.rank_groups.is_empty()
            && let Some(rule) = rules.find_disabled_outlier_rule()
        {
            report.skipped_rules.push(build_skipped_rule(series, rule, SkipReason::Disabled, 0));
        }
        report.missing_data = coverage.render_gaps();
        if report.checked_rules.is_empty() && report.pending_steps == 0 {
            report.missing_data.push(Gap::NoRuleChecked.render().into());
        }
        Ok(report)
    })
}

/// Returns `series` with only the timelines of its run's latest execution.
fn select_latest_execution<'a>(series: &RunSeries<'a>) -> RunSeries<'a> {
    let latest = series.run.get_latest_execution();
    let mut timelines = series.timelines.clone();
    timelines.retain(|steps| series.get_step_id(steps.start).execution == latest);
    RunSeries { roles: series.roles.clone(), timelines, ..*series }
}
