//! Runs the three commands that give a verdict, and reduces each to its status and first line.

use crate::support::Fixture;
use dump_api::{Diagnosis, RenderedMessage};
use dump_engine::{CompareRequest, RuleSet, Status};
use std::path::Path;

/// A status, with the first gap or, for a comparison, the first line of the summary.
pub type Answer = (Status, String);

fn format_first_gap(gaps: &[RenderedMessage]) -> String {
    gaps.first().map(|gap| gap.text.clone()).unwrap_or_default()
}

pub fn get_diagnosis(path: &Path) -> (Status, Diagnosis) {
    let fixture = Fixture::new();
    let result = fixture.engine.diagnose_runs(&fixture.open_volume(path), &fixture.task).unwrap();
    (result.status, result.report.merged)
}

pub fn diagnose_path(path: &Path) -> Answer {
    let (status, diagnosis) = get_diagnosis(path);
    (status, format_first_gap(&diagnosis.missing_data))
}

/// `only` names the rules. If it is empty, the default rules apply.
pub fn check_path(path: &Path, only: &[&str]) -> Answer {
    let (fixture, mut rules) = (Fixture::new(), RuleSet::default());
    if !only.is_empty() {
        rules = rules.select(only).unwrap();
    }
    let volume = fixture.open_volume(path);
    let result = fixture.engine.check_rules(&volume, &rules, None, &fixture.task).unwrap();
    (result.status, format_first_gap(&result.report.missing_data))
}

pub fn compare_exactly(target: &Path, reference: &Path) -> Answer {
    let fixture = Fixture::new();
    let (target, reference) = (target.into(), reference.into());
    let request = CompareRequest { target, reference, rtol: Some(0.0), ..Default::default() };
    let result = fixture.engine.compare_runs(&request, &fixture.task).unwrap();
    (result.status, result.report.comparison.summary[0].to_string())
}

#[track_caller]
pub fn assert_incomplete((status, text): Answer, expected_text: &str) {
    assert_eq!(status, Status::Incomplete, "{text}");
    assert!(text.contains(expected_text), "expected {expected_text:?} in {text:?}");
}

#[track_caller]
pub fn assert_success((status, text): Answer) {
    assert_eq!(status, Status::Success, "{text}");
}

/// Parses the iteration and the timestamp in the relative `path` of a kernel dump's tensor file.
pub fn parse_tensor_path(path: &str) -> Option<(u32, u64)> {
    let mut components = path.strip_suffix(".npy")?.rsplit('/');
    let mut fields = components.next()?.split('.');
    let timestamp_us = fields.find(|field| field.len() >= 16 && field.parse::<u64>().is_ok())?;
    Some((components.next()?.parse().ok()?, timestamp_us.parse().ok()?))
}

/// Returns the sorted timestamps of the tensor files of `iteration` under `run`.
pub fn list_timestamps(run: &Path, iteration: u32) -> Vec<u64> {
    let files = dump_testkit::list_files(run);
    let parsed = files.iter().filter_map(|file| parse_tensor_path(file.to_str()?));
    let mut timestamps: Vec<u64> =
        parsed.filter(|&(other, _)| other == iteration).map(|(_, time_us)| time_us).collect();
    timestamps.sort_unstable();
    timestamps
}
