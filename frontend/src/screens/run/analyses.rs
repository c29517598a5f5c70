//! The results of the analyses of a run, which several panels of its overview display.

use crate::api_client::{ApiResource, endpoints, use_current_run, use_resource};
use crate::components::ReferenceLine;
use crate::i18n::translate_message;
use crate::router::{QueryState, use_query_state};
use dump_api::{CheckReport, CompareQuery, Comparison, Verdict, Verification, VerifyQuery};
use dump_chart::training_charts::Findings;
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

/// Until this fraction of a run is indexed, repeated queries on all of it would only slow the indexing.
const MIN_INDEXED_FRACTION: f64 = 0.9;
/// Comparison and verification read every tensor. A run of this size takes them about a second.
const MAX_AUTOMATIC_BYTES: u64 = 64 << 20;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct AnalysisQuery {
    pub reference: String,
    /// Whether the user started the comparison of a large run.
    pub compare: bool,
    /// Whether the user started the verification of a large run.
    pub verify: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Analyses {
    pub query: QueryState<AnalysisQuery>,
    pub is_indexed: Memo<bool>,
    pub rank_count: Memo<u32>,
    pub verdict: ApiResource<Verdict>,
    pub rules: ApiResource<CheckReport>,
    pub comparison: ApiResource<Comparison>,
    pub verification: ApiResource<Verification>,
}

impl Analyses {
    pub fn new(run_id: Memo<String>) -> Self {
        let (run, query) = (use_current_run(), use_query_state::<AnalysisQuery>());
        let is_indexed = Memo::new(move |_| {
            run.get().is_some_and(|run| {
                f64::from(run.summary.indexed_directory_count)
                    >= MIN_INDEXED_FRACTION * f64::from(run.summary.directory_count)
            })
        });
        let is_small = Memo::new(move |_| {
            run.get().is_some_and(|run| {
                let summary = &run.summary;
                summary.id == *run_id.read()
                    && summary.indexed_directory_count == summary.directory_count
                    && summary.disk_bytes <= MAX_AUTOMATIC_BYTES
            })
        });
        let comparison = use_resource(move || {
            let AnalysisQuery { reference, compare, .. } = query.get();
            if reference.is_empty() || !(compare || is_small.get()) {
                return None;
            }
            Some(endpoints::get_comparison(
                &run_id.read(),
                &CompareQuery { reference, ..CompareQuery::default() },
            ))
        });
        let verification = use_resource(move || {
            if !(query.get().verify || is_small.get()) {
                return None;
            }
            Some(endpoints::get_verification(&run_id.read(), &VerifyQuery::default()))
        });
        Self {
            query,
            is_indexed,
            rank_count: Memo::new(move |_| run.get().map_or(0, |run| run.summary.rank_count)),
            verdict: use_resource(move || Some(endpoints::get_verdict(&run_id.read()))),
            rules: use_resource(move || {
                if is_indexed.get() { Some(endpoints::check_rules(&run_id.read())) } else { None }
            }),
            comparison,
            verification,
        }
    }

    /// Returns a line for each of the first iterations of `execution` that have a finding.
    pub fn build_finding_lines(self, execution: u32) -> Vec<ReferenceLine> {
        let (verdict, rules) =
            (self.verdict.get().unwrap_or_default(), self.rules.get().unwrap_or_default());
        let (comparison, verification) =
            (self.comparison.get(), self.verification.get().unwrap_or_default());
        let findings = Findings {
            origin: verdict.origin.as_ref(),
            divergence: comparison.as_ref().and_then(|report| report.first_divergence.as_ref()),
            mismatch: verification.mismatches.first().map(|mismatch| mismatch.location.step_id),
            violations: &rules.violations,
        };
        findings.build_lines(execution, &translate_message)
    }
}
