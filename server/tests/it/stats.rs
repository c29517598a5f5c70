use crate::support::Cli;
use dump_testkit::{Dump, encode_npy, get_shared_path, unpack_demo_dumps};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::io::Read;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Stdio;

const ADD: &str = "Add.Default_Add-op0";

fn collect_field<'a>(rows: &'a [Value], name: &str) -> Vec<&'a Value> {
    rows.iter().map(|row| &row[name]).collect()
}

/// Checks `stats` against the `stats.csv` that NumPy computed for a run.
pub fn check_against_numpy(run: &Path) {
    let output = Cli::default().run_json("stats", run, &[]);
    assert_eq!((output.status, output.stderr.as_str()), (0, ""), "{}", run.display());
    let rows = output.parse_json_lines();
    let by_file: HashMap<_, _> = rows.iter().map(|r| (r["file"].as_str().unwrap(), r)).collect();
    let mut oracle = csv::Reader::from_path(run.join("stats.csv")).unwrap();
    let expected: Vec<HashMap<String, String>> = oracle.deserialize().map(Result::unwrap).collect();
    assert_eq!(rows.len(), expected.len(), "{}", run.display());
    for expected in expected {
        let row = by_file[expected["path"].as_str()];
        assert_eq!(row["dtype"], expected["dtype"], "{row}");
        for name in ["shape", "count", "nan", "pos_inf", "neg_inf", "zero", "negative", "positive"]
        {
            assert_eq!(row[name].to_string(), expected[name], "{name} of {row}");
        }
        // With cancellation, the error of a mean scales with the magnitude of its terms.
        let absolute_tolerance = row["abs_mean"].as_f64().unwrap_or(0.0) * 1e-14;
        for name in ["min", "max", "mean", "l2"] {
            match expected[name].as_str() {
                "" => assert!(row[name].is_null(), "{name} of {row}"),
                "inf" => assert_eq!(row[name], "Infinity"),
                number => {
                    let (actual, expected_value) =
                        (row[name].as_f64().unwrap(), number.parse::<f64>().unwrap());
                    assert!(
                        (actual - expected_value).abs()
                            <= expected_value.abs() * 1e-6 + absolute_tolerance,
                        "{name} of {row}"
                    );
                }
            }
        }
    }
}

#[test]
fn the_demo_agrees_with_numpy() {
    for run in ["nan", "multi-rank"] {
        check_against_numpy(&unpack_demo_dumps().join(run));
    }
}

#[test]
fn filters_keep_the_rows_that_match_and_give_paths_for_show() {
    let (cli, run) = (Cli::default(), unpack_demo_dumps().join("nan"));
    let all = cli.run_json("stats", &run, &[]).parse_json_lines();
    let is_non_finite =
        |row: &Value| ["nan", "pos_inf", "neg_inf"].iter().any(|count| row[count] != 0);
    let is_div = |row: &Value| row["op_name"].as_str().unwrap().to_lowercase().contains("div");
    let expected: Vec<_> =
        all.into_iter().filter(|row| is_non_finite(row) && is_div(row)).collect();
    let filters = ["--name", "DIV", "--non-finite"];
    assert_eq!(cli.run_json("stats", &run, &filters).parse_json_lines(), expected);

    let table = cli.run("stats", &run, &filters).stdout;
    let file = table.lines().nth(2).unwrap().rsplit("  ").next().unwrap();
    assert_eq!(
        Path::new(file),
        run.join(expected[0]["file"].as_str().unwrap()).canonicalize().unwrap()
    );

    let none = cli.run_json("stats", &run, &["--name", "no-such-operator"]);
    assert_eq!((none.status, none.stdout.as_str()), (0, ""));
    assert!(none.stderr.contains("no tensor matches"), "{}", none.stderr);
}

#[test]
#[ignore = "reads ../shared"]
fn every_real_kernel_dump_agrees_with_numpy() {
    let list_children =
        |path: &Path| path.read_dir().into_iter().flatten().map(|e| e.unwrap().path());
    let directories = list_children(&get_shared_path("dumps"))
        .flat_map(|path| list_children(&path).chain([path]));
    let runs: Vec<_> = directories.filter(|path| path.join("rank_0").exists()).collect();
    assert!(runs.len() >= 18, "{runs:?}");
    for run in &runs {
        check_against_numpy(run);
    }
}

#[test]
fn any_level_of_a_run_gives_the_same_locations() {
    let (cli, run) = (Cli::default(), unpack_demo_dumps().join("multi-rank"));
    let iteration = run.join("rank_1/PriceModel/0/2");
    let rows = cli.run_json("stats", &iteration, &[]).parse_json_lines();
    let file = rows[0]["file"].as_str().unwrap();
    for path in [
        unpack_demo_dumps(),
        run.clone(),
        run.join("rank_1"),
        iteration.clone(),
        iteration.join(file),
    ] {
        let rows = cli.run_json("stats", &path, &[]).parse_json_lines();
        let row = rows.iter().find(|row| row["file"].as_str().unwrap().ends_with(file)).unwrap();
        let location = ["run", "rank", "graph", "iteration"].map(|field| &row[field]);
        assert_eq!(json!(location), json!(["multi-rank", 1, 0, 2]), "{}", path.display());
        assert!(path.is_file() || path.join(row["file"].as_str().unwrap()).is_file());
    }
}

#[test]
fn unreadable_files_are_reported_and_skipped() {
    let dump = Dump::default();
    dump.write_call(ADD, &[&[1.0], &[2.0]], &[3.0]);
    let truncated = dump.write_tensor_file(
        "Cut.Default_Cut-op0",
        "output.0",
        "Float32",
        &encode_npy("<f4", &[4], &[0; 6]),
    );
    let unsupported = dump.write_tensor_file(
        "Odd.Default_Odd-op0",
        "output.0",
        "String",
        &encode_npy("<U3", &[1], &[0; 12]),
    );
    dump.write_file(
        "rank_0/execution_order/ms_execution_order_graph_0.csv",
        "x\nDefault/Absent-op0\n",
    );
    dump.write_file("rank_0/Net/0/0/notes.txt", "not a tensor");
    dump.write_file("weights.npy", encode_npy("<f4", &[], &[0; 4]));
    let cli = Cli::default();
    for _from_the_index in [false, true] {
        let output = cli.run_json("stats", dump.path(), &[]);
        assert_eq!((output.status, output.parse_json_lines().len()), (2, 3));
        for (file, cause) in [(&truncated, "truncated"), (&unsupported, "unknown dtype '<U3'")] {
            let name = file.file_name().unwrap().to_str().unwrap();
            assert!(output.stderr.contains(&format!("{name}: {cause}")), "{}", output.stderr);
        }
        assert_eq!(output.stderr.lines().count(), 2);
    }
}

#[test]
fn a_job_that_ran_twice_gives_two_executions_and_a_loop_gives_one() {
    let dump = Dump::default();
    for (execution, iterations) in [(0.0, 2), (1.0, 3)] {
        for iteration in 0..iterations {
            dump.select_step(0, iteration).write_call(ADD, &[], &[execution]).write_call(
                ADD,
                &[],
                &[execution],
            );
        }
        dump.advance_clock_s(20);
    }
    let rows = Cli::default().run_json("stats", dump.path(), &[]).parse_json_lines();
    assert_eq!(json!(collect_field(&rows, "iteration")), json!([0, 0, 0, 0, 1, 1, 1, 1, 2, 2]));
    assert_eq!(json!(collect_field(&rows, "execution")), json!([0, 0, 1, 1, 0, 0, 1, 1, 1, 1]));
    assert_eq!(json!(collect_field(&rows, "occurrence")), json!([0, 1, 0, 1, 0, 1, 0, 1, 0, 1]));
    assert!(rows.iter().all(|row| row["max"].as_f64() == row["execution"].as_f64()));
}

#[test]
fn a_renamed_file_takes_its_name_from_the_mapping() {
    let (dump, long) = (Dump::default(), format!("Default_{}_Add-op0", "x".repeat(300)));
    dump.write_file("rank_0/Net/0/0/12345.npy", encode_npy("<f4", &[], &[0; 4]));
    let cli = Cli::default();
    assert_eq!(cli.run_json("stats", dump.path(), &[]).parse_json()["op_name"], "12345");
    let line = format!("12345.npy,Add.{long}.0.0.17.input.1.DefaultFormat.npy\n");
    dump.write_file("rank_0/Net/0/0/mapping.csv", line);
    let row = cli.run_json("stats", dump.path(), &[]).parse_json();
    assert_eq!((&row["op_name"], &row["file"]), (&json!(long), &json!("rank_0/Net/0/0/12345.npy")));
}

#[test]
fn links_are_followed_only_within_the_path() {
    let (dump, outside) = (Dump::default(), Dump::default());
    let secret = outside.write_tensor(ADD, "output.0", &[], &[9.0]);
    let own = dump.write_tensor(ADD, "output.0", &[], &[1.0]);
    symlink(secret, own.with_file_name("out.npy")).unwrap();
    symlink(&own, own.with_file_name("in.npy")).unwrap();
    symlink(outside.path().join("rank_0"), dump.path().join("rank_1")).unwrap();
    symlink(dump.path(), dump.path().join("loop")).unwrap();
    let output = Cli::default().run_json("stats", dump.path(), &[]);
    assert_eq!(json!(collect_field(&output.parse_json_lines(), "max")), json!([1.0, 1.0]));
    assert_eq!(output.status, 2);
    assert!(output.stderr.contains("out.npy: a link") && output.stderr.contains("rank_1: a link"));
}

#[test]
fn names_are_escaped_for_terminals_and_spreadsheets() {
    let dump = Dump::default();
    dump.write_tensor("Add.=cmd(\u{1b}[2J)", "output.0", &[], &[1.0]);
    let cli = Cli::default();
    assert!(cli.run("stats", dump.path(), &[]).stdout.contains(r"=cmd(\u{1b}[2J)"));
    assert!(cli.run("stats", dump.path(), &["--format", "csv"]).stdout.contains(",Add,'=cmd("));
}

#[test]
fn no_dump_is_status_two() {
    let dump = Dump::default();
    dump.write_file("checkpoints/step1.ckpt", "weights");
    let output = Cli::default().run("stats", dump.path(), &[]);
    assert!(output.status == 2 && output.stderr.contains("no dump found"), "{output:?}");
}

#[test]
fn a_closed_pipe_ends_the_command_without_an_error() {
    let cli = Cli::default();
    let mut command = cli.build_command();
    command.arg("stats").arg(unpack_demo_dumps()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}

#[test]
fn parquet_is_written_to_stdout() {
    let output =
        Cli::default().run("stats", unpack_demo_dumps().join("nan"), &["--format", "parquet"]);
    assert_eq!(output.status, 0, "{}", output.stderr);
    assert!(output.stdout.starts_with("PAR1") && output.stdout.ends_with("PAR1"));
}
