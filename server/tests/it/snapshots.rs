//! Pins the documented JSON and ids on the recorded dumps. CONTRIBUTING.md says how to update them.

use crate::support::Cli;
use dump_testkit::{Dump, get_shared_path, unpack_demo_dumps, unpack_fault_dumps};
use itertools::Itertools;
use serde_json::Value;
use std::fs;
use std::path::Path;

/// Formats `value` with one line for each entry down to `depth`, and compact JSON below it.
fn format_json(value: &Value, depth: usize, indent: &str) -> String {
    let inner_indent = format!("{indent}  ");
    let format_child = |child| format_json(child, depth - 1, &inner_indent);
    let (entries, [open, close]) = match value {
        Value::Object(fields) if depth > 0 && !fields.is_empty() => {
            let entries =
                fields.iter().map(|(key, child)| format!("{key:?}: {}", format_child(child)));
            (entries.collect_vec(), ['{', '}'])
        }
        Value::Array(items) if depth > 0 && !items.is_empty() => {
            (items.iter().map(format_child).collect_vec(), ['[', ']'])
        }
        _ => return value.to_string(),
    };
    let body = entries.join(&format!(",\n{inner_indent}"));
    format!("{open}\n{inner_indent}{body}\n{indent}{close}")
}

fn assert_snapshot(group: &str, name: &str, text: &str) {
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(format!("../snapshots/{group}"));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(name.replace('/', "-"), text));
}

/// Snapshots the exit status and JSON of `command` on `runs`, which are paths in `volume`.
fn assert_report_snapshot(command: &str, volume: &Path, runs: &[&str]) {
    let cli = Cli::default();
    let mut process = cli.build_command();
    process.current_dir(volume).arg(command).args(runs).args(["--format", "json"]);
    let output = crate::support::run_command(&mut process);
    let text =
        format!("exit status {}\n{}", output.status, format_json(&output.parse_json(), 2, ""));
    assert_snapshot(command, &runs.join("-vs-"), &text);
}

fn list_directory_names(directory: &Path) -> Vec<String> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let directories = paths.filter(|path| path.is_dir());
    directories
        .map(|path| path.file_name().unwrap().to_str().unwrap().to_owned())
        .sorted()
        .collect()
}

fn assert_recorded_run_snapshots(command: &str) {
    for volume in [unpack_demo_dumps(), unpack_fault_dumps()] {
        for run in list_directory_names(&volume) {
            assert_report_snapshot(command, &volume, &[&run]);
        }
    }
}

/// Covers the runs in `../shared/dumps` that the demo does not hold.
fn assert_shared_run_snapshots(command: &str) {
    let (volume, demo_runs) =
        (get_shared_path("dumps"), list_directory_names(&unpack_demo_dumps()));
    for name in list_directory_names(&volume).iter().filter(|name| !demo_runs.contains(name)) {
        if volume.join(name).join("TRUTH.json").exists() {
            assert_report_snapshot(command, &volume, &[name]);
            continue;
        }
        for run in list_directory_names(&volume.join(name)) {
            assert_report_snapshot(command, &volume, &[&format!("{name}/{run}")]);
        }
    }
}

#[test]
fn diagnose_reports_on_recorded_runs() {
    assert_recorded_run_snapshots("diagnose");
}

#[test]
#[ignore = "reads ../shared"]
fn diagnose_reports_on_shared_runs() {
    assert_shared_run_snapshots("diagnose");
}

#[test]
fn check_reports_on_recorded_runs() {
    assert_recorded_run_snapshots("check");
}

#[test]
#[ignore = "reads ../shared"]
fn check_reports_on_shared_runs() {
    assert_shared_run_snapshots("check");
}

#[test]
fn compare_reports_on_recorded_runs() {
    for runs in [["perturbed", "healthy"], ["nan", "healthy"], ["healthy", "healthy"]] {
        assert_report_snapshot("compare", &unpack_demo_dumps(), &runs);
    }
}

#[test]
#[ignore = "reads ../shared"]
fn compare_reports_on_shared_runs() {
    for runs in [
        ["rerun", "healthy"],
        ["outputs-only", "nan"],
        ["control-flow-nan", "control-flow"],
        ["precision/float16", "precision/float32"],
        ["old-version/2.0.0", "old-version/2.7.1"],
        ["old-version/2.10.0", "old-version/2.7.1"],
        ["monitor/spike", "monitor/healthy"],
        ["msprobe/pipeline-nan", "msprobe/pipeline-healthy"],
        ["msprobe/mindspore-statistics-nan", "msprobe/mindspore-statistics-healthy"],
        ["msprobe/mindspore-tensor-nan", "msprobe/mindspore-tensor-healthy"],
        ["msprobe/pytorch-statistics-nan", "msprobe/pytorch-statistics-healthy"],
        ["msprobe/pytorch-tensor-nan", "msprobe/pytorch-tensor-healthy"],
        ["msprobe/pytorch-tensor-healthy", "msprobe/mindspore-tensor-healthy"],
    ] {
        assert_report_snapshot("compare", &get_shared_path("dumps"), &runs);
    }
}

#[test]
fn openapi_document() {
    let document = Cli::default().start_server(&[]).get("api/openapi.json").parse_json();
    assert_snapshot("api", "openapi", &serde_json::to_string_pretty(&document).unwrap());
}

#[test]
fn run_step_and_tensor_ids() {
    let dump = Dump::default();
    let report = r#"{"task": "statistics", "data": {"Torch.cat.0.forward": {
        "input_args": [[TENSOR, TENSOR]], "input_kwargs": {"out": TENSOR}, "output": [TENSOR]}}}"#;
    let tensor = r#"{"type": "torch.Tensor", "dtype": "torch.float32", "shape": [1], "Max": 1.0}"#;
    for step in [
        "plain_name/step0/rank0",
        "team/lr 1e-3/step7/rank12",
        "实验/step1/proc10",
        "实验/step1/proc11",
    ] {
        dump.write_file(&format!("{step}/dump.json"), report.replace("TENSOR", tensor));
    }
    let fields = ["run", "run_id", "step_id", "op_name", "occurrence", "io", "slot", "tensor_id"];
    let kernel_step = unpack_demo_dumps().join("multi-rank/rank_1");
    let rows =
        [dump.path(), &kernel_step].map(|path| crate::support::read_stats_rows(path, &fields));
    assert_snapshot("api", "ids", &rows.iter().flatten().join("\n"));
}
