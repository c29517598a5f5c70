//! Usage errors, closed pipes, and the hints that the commands print.

use crate::config::write_config_file;
use crate::support::{Cli, run_command};
use dump_testkit::{Dump, unpack_demo_dumps};
use serde_json::json;

#[test]
fn a_finding_keeps_its_status_when_stdout_is_closed() {
    let (cli, directory) = (Cli::default(), Dump::default());
    let [nan, healthy, perturbed] =
        ["nan", "healthy", "perturbed"].map(|run| unpack_demo_dumps().join(run));
    let config = write_config_file(&directory, json!({"iteration": 0}));
    let commands = [
        ("config", vec![&config]),
        ("diagnose", vec![&nan]),
        ("check", vec![&nan]),
        ("compare", vec![&perturbed, &healthy]),
    ];
    for (name, paths) in commands {
        let (_, closed) = std::io::pipe().unwrap();
        let status = cli.build_command().arg(name).args(paths).stdout(closed).status().unwrap();
        assert_eq!(status.code(), Some(1), "{name}");
    }
}

#[test]
fn a_csv_comparison_is_incomplete_when_stdout_is_closed() {
    let (cli, (_, closed)) = (Cli::default(), std::io::pipe().unwrap());
    let mut command = cli.build_command();
    command
        .args(["compare", "perturbed", "healthy", "--format", "csv"])
        .current_dir(unpack_demo_dumps());
    let output = command.stdout(closed).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(2), vec![]));
}

#[test]
fn a_usage_error_exits_with_status_two_and_a_hint() {
    let (cli, directory) = (Cli::default(), Dump::default());
    let config = write_config_file(&directory, json!({}));
    let cases = [
        ("trend nan".to_owned(), "dumpscope check RUN --reference GOOD"),
        ("diagnose nan --json".into(), "--format json"),
        ("check nan healthy".into(), "--reference /data/dumps/good"),
        ("diagnose absent".into(), "check the path"),
        ("compare nan healthy --map /dev/zero".into(), "over 1 MiB"),
        ("config nan".into(), "--against"),
        (format!("stats {}", config.display()), "`dumpscope config`"),
    ];
    for (line, hint) in cases {
        let output =
            run_command(cli.build_command().args(line.split(' ')).current_dir(unpack_demo_dumps()));
        let text = output.stdout + &output.stderr;
        assert!(output.status == 2 && text.contains(hint), "{line}: {} {text}", output.status);
    }
    let unchecked = cli.run("check", unpack_demo_dumps().join("healthy"), &["--only", "drift"]);
    assert!(unchecked.stderr.contains("--reference"), "{unchecked:?}");
}

#[test]
fn the_starter_config_has_no_warning_on_any_device() {
    let (cli, directory) = (Cli::default(), Dump::default());
    let file = directory.write_file("dump.json", cli.run("config", "--starter", &[]).stdout);
    for device in ["npu", "gpu", "cpu"] {
        let report = cli.run_json("config", &file, &["--device", device]).parse_json();
        assert_eq!((&report["valid"], &report["warnings"]), (&json!(true), &json!([])), "{device}");
    }
}

#[test]
fn a_diagnosis_of_one_iteration_names_its_run_and_a_file_that_show_opens() {
    let (cli, run) = (Cli::default(), unpack_demo_dumps().join("nan").canonicalize().unwrap());
    let text = cli.run("diagnose", run.join("rank_0/TinyGpt/0/2"), &[]).stdout;
    assert!(text.ends_with(&format!("dumpscope diagnose {}\n", run.display())), "{text}");
    let file = text.lines().find_map(|line| line.trim().strip_prefix("File")).unwrap();
    assert_eq!(cli.run("show", file.trim(), &[]).status, 0);
}

#[test]
fn rules_that_windows_saved_as_utf16_are_read() {
    let (cli, directory) = (Cli::default(), Dump::default());
    let text = "\u{feff}[rules.mine]\r\ntensors = [\"activation\"]\r\nmax_gt = 0\r\n";
    let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let rules = directory.write_file("rules.toml", bytes);
    let args = ["--rules", rules.to_str().unwrap(), "--only", "mine"];
    assert_eq!(
        cli.run_json("check", unpack_demo_dumps().join("healthy"), &args).parse_json()["hits"][0]["rule"],
        "mine"
    );
}

#[test]
fn the_tables_of_weights_end_with_those_that_are_flagged() {
    let text = Cli::default()
        .run("stats", unpack_demo_dumps().join("multi-rank"), &["--parameters"])
        .stdout;
    let (_, flagged) = text.split_once("Flagged weights\n").unwrap();
    let first = flagged.lines().nth(1).unwrap();
    assert!(first.starts_with("non_finite") && first.ends_with("rank 0, iteration 1"), "{flagged}");
}
