//! The command's exit status and text, and its output as the input of other commands.

use crate::config::write_config_file;
use crate::support::Cli;
use dump_testkit::script::create_scripted_dump;
use dump_testkit::{Dump, copy_dump, is_graph_file, unpack_demo_dumps, unpack_fault_dumps};
use serde_json::json;

#[test]
fn the_exit_status_agrees_with_the_verdict() {
    for (script, has_truncated_file, verdict, status) in [
        ("Abs 3 > 3", false, "clean", 0),
        ("Log -1 > NaN", false, "harmed", 1),
        ("Log -1 > NaN", true, "harmed", 1),
        ("Abs 3 > 3", true, "incomplete", 2),
        ("Abs 3 > 3; @2.0; Abs 3 > 3", false, "incomplete", 2),
    ] {
        let dump = create_scripted_dump(script);
        if has_truncated_file {
            dump.write_tensor_file("Exp.Default_Exp-op0", "output.0", "Float32", b"\x93NUMPY");
        }
        let output = Cli::default().run_json("diagnose", dump.path(), &[]);
        let report = output.parse_json();
        assert_eq!((&report["verdict"], output.status), (&json!(verdict), status), "{script}");
        let error_count = report["problems"].as_array().unwrap().len();
        assert_eq!(error_count, usize::from(has_truncated_file), "{script}");
    }
}

#[test]
fn the_table_shows_the_verdict_of_each_run() {
    let table = Cli::default().run("diagnose", unpack_demo_dumps(), &[]).stdout;
    let cause = "Exp overflowed float32: its input reaches 137.7, and the limit is 88.72.";
    for expected in ["healthy: clean", "nan: Inf born in Exp", cause, "train.py:44", "carrier"] {
        assert!(table.contains(expected), "{expected}: {table}");
    }
}

#[test]
fn the_config_command_accepts_the_config_for_the_next_dump() {
    let (cli, directory, run) = (Cli::default(), Dump::default(), unpack_demo_dumps().join("nan"));
    let statistics = Dump::default();
    let config = write_config_file(&directory, json!({"saved_data": "statistic"}));
    let (output_directory, config) = (statistics.path().to_str(), config.to_str());
    let arguments = ["--out", output_directory.unwrap(), "--config", config.unwrap()];
    assert_eq!(cli.run("extract", &run, &arguments).status, 0);

    let last_iteration = copy_dump(&run, |path| is_graph_file(path) || path.contains("/0/3/"));
    let without_origin = copy_dump(&run, |path| !path.contains("/Exp."));
    for dump in [last_iteration, without_origin, statistics] {
        let report = cli.run_json("diagnose", dump.path(), &[]).parse_json();
        let config =
            directory.write_file("next.json", report["next_dump"]["config"].as_str().unwrap());
        let output = cli.run_json("config", &config, &["--against", run.to_str().unwrap()]);
        assert_eq!((output.status, &output.parse_json()["unused_kernels"]), (0, &json!([])));
    }
}

#[test]
fn the_check_command_does_not_take_renumbered_operators_for_corruption() {
    for model in ["healthy_scaled", "padding_box"] {
        let arguments = ["--only", "altered_input"];
        let report = Cli::default()
            .run_json("check", unpack_fault_dumps().join(model), &arguments)
            .parse_json();
        assert_eq!(report["hits"], json!([]), "{model}");
        assert_eq!(report["unchecked"], json!([]), "{model}");
    }
}
