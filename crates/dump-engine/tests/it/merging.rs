//! The merged report and the status of a volume with several runs.

use crate::support::Fixture;
use dump_api::Outcome;
use dump_engine::{Assessed, CompareRequest, Error, RuleSet, Status, VolumeDiagnosis};
use dump_testkit::script::create_scripted_dump;
use dump_testkit::{Dump, encode_npy, unpack_demo_dumps};
use std::fs;

const FINITE_RUN: &str = "Log 1 > 0";
const NAN_RUN: &str = "Log -1 > nan";
const TRUNCATED_FILE: &str =
    "rank_0/Net/0/0/Exp.Default_Exp-op0.0.0.1700000000000099.output.0.ND.npy";

/// Writes a volume with one run for each name and script.
fn write_volume(runs: &[(&str, &str)]) -> Dump {
    let volume = Dump::default();
    for (name, script) in runs {
        fs::rename(create_scripted_dump(script).path(), volume.path().join(name)).unwrap();
    }
    volume
}

fn add_truncated_file(volume: &Dump, run_name: &str) {
    volume.write_file(&format!("{run_name}/{TRUNCATED_FILE}"), encode_npy("<f4", &[4], &[0; 6]));
}

fn diagnose_volume(volume: &Dump) -> Assessed<VolumeDiagnosis> {
    let fixture = Fixture::new();
    fixture.engine.diagnose_runs(&fixture.open_volume(volume.path()), &fixture.task).unwrap()
}

#[test]
fn the_first_run_with_an_origin_gives_the_verdict() {
    let volume = write_volume(&[("a", FINITE_RUN), ("b", NAN_RUN), ("c", NAN_RUN)]);
    let Assessed { report, status } = diagnose_volume(&volume);
    assert_eq!(status, Status::Finding);
    assert_eq!(report.runs.len(), 3);
    assert_eq!(report.merged.verdict.origin.unwrap().location.run, "b");
    let other_origins = report.merged.other_origins.iter();
    assert_eq!(other_origins.map(|origin| &origin.location.run).collect::<Vec<_>>(), ["c"]);
    assert_eq!(report.merged.verdict.coverage.steps, 3);
}

#[test]
fn an_unreadable_file_in_one_run_makes_a_clean_volume_incomplete() {
    let volume = write_volume(&[("a", FINITE_RUN), ("b", FINITE_RUN)]);
    assert_eq!(diagnose_volume(&volume).status, Status::Success);

    add_truncated_file(&volume, "b");
    let Assessed { report, status } = diagnose_volume(&volume);
    assert_eq!(status, Status::Incomplete);
    assert_eq!(report.merged.verdict.outcome, Outcome::Incomplete);
    assert_eq!(report.merged.file_errors.len(), 1);
}

#[test]
fn a_finding_takes_precedence_over_an_unreadable_file() {
    let volume = write_volume(&[("a", FINITE_RUN), ("b", NAN_RUN)]);
    add_truncated_file(&volume, "a");
    let Assessed { report, status } = diagnose_volume(&volume);
    assert_eq!(status, Status::Finding);
    assert_eq!(report.merged.file_errors.len(), 1);
}

#[test]
fn rule_violations_are_concatenated_and_rule_names_deduplicated() {
    let fixture = Fixture::new();
    let volume = fixture.open_volume(&unpack_demo_dumps());
    let rules = RuleSet::parse("[rules.positive]\ntensors = [\"activation\"]\nmax_gt = 0\n");
    let rules = rules.unwrap().select(&["positive"]).unwrap();
    let Assessed { report, status } =
        fixture.engine.check_rules(&volume, &rules, None, &fixture.task).unwrap();
    assert_eq!(status, Status::Finding);
    assert_eq!(report.checked_rules, ["positive"]);
    let mut run_names: Vec<&str> =
        report.violations.iter().map(|hit| hit.location.run.as_str()).collect();
    run_names.dedup();
    assert_eq!(run_names, volume.list_run_names());
}

#[test]
fn a_reference_must_be_a_single_run() {
    let fixture = Fixture::new();
    let dump = write_volume(&[("a", FINITE_RUN), ("b", FINITE_RUN)]);
    let volume = fixture.open_volume(dump.path());
    let result =
        fixture.engine.check_rules(&volume, &RuleSet::default(), Some(&volume), &fixture.task);
    let Err(Error::InvalidRequest(message)) = result else { panic!("{result:?}") };
    assert_eq!(message.id, "query.reference_not_single_run");
    assert_eq!(message.values["count"], "2");
}

#[test]
fn the_status_of_a_comparison_reflects_divergence_and_unreadable_files() {
    let volume = write_volume(&[("a", FINITE_RUN), ("b", FINITE_RUN), ("c", "Log 1 > 5")]);
    let compare_with_first = |target: &str| {
        let fixture = Fixture::new();
        let request = CompareRequest {
            target: volume.path().join(target),
            reference: volume.path().join("a"),
            ..CompareRequest::default()
        };
        fixture.engine.compare_runs(&request, &fixture.task).unwrap().status
    };
    assert_eq!(compare_with_first("b"), Status::Success);
    assert_eq!(compare_with_first("c"), Status::Finding);
    let mut entries = volume.path().join("b/rank_0/Net/0/0").read_dir().unwrap();
    fs::write(entries.next().unwrap().unwrap().path(), encode_npy("<f4", &[1], &[0; 2])).unwrap();
    assert_eq!(compare_with_first("b"), Status::Incomplete);
}
