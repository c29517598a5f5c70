//! Cache keys distinguish the inputs of a result.

use crate::support::{Fixture, overwrite_last_element};
use dump_engine::{CompareRequest, RuleSet};
use dump_testkit::{Dump, unpack_demo_dumps};
use std::fs;

#[test]
fn two_rule_sets_do_not_share_a_cached_report() {
    let fixture = Fixture::new();
    let volume = fixture.open_volume(&unpack_demo_dumps().join("healthy"));
    let trends = fixture.engine.list_runs(&volume)[0].open_trends(None);
    let has_violations = |threshold: &str| {
        let text = format!("[rules.large]\ntensors = [\"activation\"]\nmax_gt = {threshold}\n");
        let rules = RuleSet::parse(&text).unwrap().select(&["large"]).unwrap();
        !trends.check_rules(&rules, &fixture.task).unwrap().violations.is_empty()
    };
    assert!(has_violations("0"));
    assert!(!has_violations("1e30"));
}

#[test]
fn a_run_in_two_volumes_has_its_files_relative_to_each() {
    let (fixture, dumps) = (Fixture::new(), unpack_demo_dumps());
    let Fixture { engine, task, .. } = &fixture;
    for path in [dumps.join("nan"), dumps.to_owned()] {
        let runs = engine.diagnose_runs(&fixture.open_volume(&path), task).unwrap().report.runs;
        let run = runs.into_iter().find(|run| run.run_name == "nan").unwrap();
        let file = run.diagnosis.verdict.origin.unwrap().location.file;
        assert!(path.join(&file).exists(), "{file}");
    }
}

#[test]
fn graph_files_that_arrive_after_the_tensors_change_the_cached_reports() {
    let (fixture, dump) = (Fixture::new(), Dump::default());
    let copy_directory = |directory: &str| {
        for entry in fs::read_dir(unpack_demo_dumps().join("nan").join(directory)).unwrap() {
            let path = entry.unwrap().path();
            dump.write_file(
                &format!("{directory}/{}", path.file_name().unwrap().display()),
                fs::read(&path).unwrap(),
            );
        }
    };
    copy_directory("rank_0/TinyGpt/0/2");
    let Fixture { engine, task, .. } = &fixture;
    let volume = fixture.open_volume(dump.path());
    let get_source_lines = || {
        let diagnosis = engine.diagnose_runs(&volume, task).unwrap().report.merged;
        let trends = engine.list_runs(&volume)[0].open_trends(None);
        let check = trends.check_rules(&RuleSet::default(), task).unwrap();
        let violation =
            check.violations.iter().find(|violation| violation.rule == "overflow").unwrap();
        [&diagnosis.verdict.origin.unwrap().source, &violation.source]
            .map(|source| source.as_ref().map(|frame| frame.frame.line))
    };
    assert_eq!(get_source_lines(), [None, None]);
    copy_directory("rank_0/graphs");
    assert_eq!(get_source_lines(), [Some(44), Some(44)]);
}

#[test]
fn a_second_comparison_of_unindexed_runs_reads_an_overwritten_tensor() {
    let (fixture, dumps) = (Fixture::new(), [Dump::default(), Dump::default()]);
    let files = dumps
        .each_ref()
        .map(|dump| dump.write_tensor("Add.Default_Add-op0", "output.0", &[1], &[1.0]));
    let [target, reference] = dumps.each_ref().map(|dump| dump.path().to_owned());
    let request = CompareRequest { target, reference, ..CompareRequest::default() };
    let has_divergence = || {
        let report = fixture.engine.compare_runs(&request, &fixture.task).unwrap().report;
        report.comparison.first_divergence.is_some()
    };
    assert!(!has_divergence());
    overwrite_last_element(&files[0], 2.0);
    assert!(has_divergence());
}
