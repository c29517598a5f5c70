//! The text that `dumpscope compare` prints.

use super::support::{RunPair, run_compare};
use dump_testkit::{Dump, unpack_demo_dumps};
use std::fs;

#[test]
fn the_text_starts_with_the_outcome_and_gives_the_source_and_the_cause() {
    let output = RunPair::from_script("A 1 > 1").run_compare(&[]);
    assert!(output.status == 0 && output.stdout.starts_with("Identical"), "{output:?}");
    let text = run_compare(
        &unpack_demo_dumps().join("perturbed"),
        &unpack_demo_dumps().join("healthy"),
        &[],
    )
    .stdout;
    assert!(
        text.contains("train.py:64  x = self.norm(x)") && text.contains("epsilon is 0.001"),
        "{text}"
    );
}

#[test]
fn the_text_lists_the_steps_that_only_one_side_has() {
    let output = RunPair::from_script("A > 1; @1.0/@0.1; A > 1; @2.0/@0.2; A > 1").run_compare(&[]);
    let expected = "The reference lacks iteration 0 of rank 1-2.";
    assert!(output.status == 2 && output.stdout.contains(expected), "{output:?}");
}

#[test]
fn the_text_states_that_metrics_exclude_non_finite_elements() {
    let text = RunPair::from_script("Log > NaN/1e30 6/3 8/4").run_compare(&[]).stdout;
    let expected = "NaN or Inf differs in 1 of 3 elements; where both are finite, relative L2 1,";
    assert!(text.contains(expected) && text.contains("cosine 1.000000"), "{text}");
    let text = RunPair::from_script("Log > NaN/1").run_compare(&[]).stdout;
    assert!(text.contains("in 1 of 1 elements") && !text.contains("relative L2"), "{text}");
}

#[test]
fn an_unreadable_file_of_the_reference_is_named_on_stderr() {
    let runs = RunPair::from_script("A 1 > 2");
    let [_, file] = [&runs.target, &runs.reference]
        .map(|dump| dump.write_tensor("Mul.Default_Mul-op0", "output.0", &[2], &[1.0, 2.0]));
    fs::write(&file, &fs::read(&file).unwrap()[..130]).unwrap();
    let output = runs.run_compare(&[]);
    assert!(
        output.stderr.contains("Default_Mul-op0") && output.stderr.contains("in the reference"),
        "{output:?}"
    );
    assert_eq!(output.status, 2);
}

#[test]
fn a_corrupt_argument_file_is_listed_with_the_divergence() {
    let runs = RunPair::from_script("MatMul 1 2 > 3/4 1");
    runs.target.write_file("rank_0/Net/0/0/MatMul.Default_MatMul-op0.json", "{");
    let output = runs.run_compare(&["--format", "json"]);
    assert!(
        output.status == 1 && output.parse_json()["problems"][0]["kind"] == "damaged",
        "{output:?}"
    );
}

#[test]
fn a_call_without_a_source_line_shows_that_of_a_producer() {
    const CALL: &str = "/0/0/Mul.Expand__Muls_Mul-op0";
    let (target, reference) = (Dump::default(), unpack_demo_dumps().join("healthy"));
    // Copies the reference, with zeros as the first input of `CALL` and without its output.
    let mut pending = vec![reference.clone()];
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let name = path.strip_prefix(&reference).unwrap().to_str().unwrap();
        let mut bytes = fs::read(&path).unwrap();
        if name.contains(CALL) && name.contains(".input.0.") {
            let header_bytes = 10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]]));
            bytes[header_bytes..].fill(0);
        }
        if !(name.contains(CALL) && name.contains(".output.")) {
            target.write_file(name, bytes);
        }
    }
    let text = run_compare(target.path(), &reference, &["--exact"]).stdout;
    assert!(text.contains("(a call that feeds it)"), "{text}");
}
