//! `config` and `extract` against what MindSpore 2.7.1 dumped with each config of a set.

use crate::support::Cli;
use dump_testkit::Dump;
use itertools::Itertools;
use serde_json::{Value, json};
use std::fs;
use std::path::{Path, PathBuf};

const ORACLE: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/dump-core/tests/data/config-oracle");

/// What the oracle's network dumped with `valid.json`, which selects everything.
fn unpack_full_dump() -> Dump {
    let (dump, archive) = (Dump::default(), fs::File::open(format!("{ORACLE}/full-dump.tar.gz")));
    tar::Archive::new(flate2::read::GzDecoder::new(archive.unwrap())).unpack(dump.path()).unwrap();
    dump
}

fn load_cases() -> Vec<(PathBuf, Value)> {
    let all: Value =
        serde_json::from_slice(&fs::read(format!("{ORACLE}/verdicts.json")).unwrap()).unwrap();
    let configs = all["configs"].as_object().unwrap().iter();
    configs
        .map(|(name, case)| (Path::new(ORACLE).join("configs").join(name), case.clone()))
        .collect()
}

/// The number of tensors, their iterations and the names of their operators and parameters.
fn summarize_dumped(case: &Value) -> Value {
    let names = ["operators", "parameters"].iter().flat_map(|key| case[key].as_array().unwrap());
    json!([case["tensor_files"], case["iterations"], collect_distinct(names)])
}

fn collect_distinct<'a>(values: impl Iterator<Item = &'a Value>) -> Vec<&'a Value> {
    values.sorted_by_key(|value| (value.as_u64(), value.as_str())).dedup().collect()
}

#[test]
fn config_gives_mindspores_verdict_and_selection() {
    let (cli, dump) = (Cli::default(), unpack_full_dump());
    for (file, case) in load_cases() {
        let args = ["--device", "cpu", "--against", dump.path().to_str().unwrap()];
        let output = cli.run_json("config", &file, &args);
        let (report, accepted) = (output.parse_json(), case["verdict"] == "accepted");
        assert_eq!(
            (output.status, &report["valid"]),
            (i32::from(!accepted), &json!(accepted)),
            "{file:?}"
        );
        if accepted {
            let selected = &report["selected"];
            let names = selected["largest"].as_array().unwrap().iter().map(|one| &one["op_name"]);
            let found =
                json!([selected["tensors"], selected["iterations"], collect_distinct(names)]);
            assert_eq!(found, summarize_dumped(&case), "{file:?}");
        }
    }
}

#[test]
fn extract_writes_what_mindspore_wrote() {
    let (cli, dump) = (Cli::default(), unpack_full_dump());
    // An extraction takes devices for ranks, and has no fault to wait for.
    let of_the_device = ["support-device-o", "op-debug-mode-4"];
    let applies =
        |file: &Path| !of_the_device.iter().any(|name| file.to_str().unwrap().contains(name));
    for (file, case) in load_cases() {
        if case["verdict"] != "accepted" || !applies(&file) {
            continue;
        }
        let output_directory = Dump::default();
        let args = [
            "--out",
            output_directory.path().to_str().unwrap(),
            "--config",
            file.to_str().unwrap(),
        ];
        assert_eq!(cli.run("extract", dump.path(), &args).status, 0, "{file:?}");
        let rows = cli.run_json("stats", output_directory.path(), &[]).parse_json_lines();
        let column = |key| collect_distinct(rows.iter().map(|row| &row[key]));
        assert_eq!(
            json!([rows.len(), column("iteration"), column("op_name")]),
            summarize_dumped(&case),
            "{file:?}"
        );
    }
}
