//! msprobe's dumps and monitor files, from the command line.

use crate::stats::check_against_numpy;
use crate::support::{Cli, read_stats_rows};
use dump_testkit::{Dump, encode_f32, encode_npy, get_shared_path};
use serde_json::{Value, json};
use std::fs;
use std::path::{Path, PathBuf};

const DUMP_JSON: &str = r#"{"task": "tensor", "level": "mix", "data": {
 "Functional.log.0.forward": {
  "input_args": [{"type": "mindspore.Tensor", "dtype": "Float32", "shape": [2], "Max": 1, "Min": -1, "Mean": 0, "Norm": 1.41421,
                  "data_name": "Functional.log.0.forward.input.0.npy"}, {"type": "str", "value": "NaN"}],
  "output": [{"type": "mindspore.Tensor", "dtype": "Float32", "shape": [2], "Max": NaN, "Min": -Infinity, "Mean": NaN, "Norm": NaN}]},
 "Cell.head.Log.forward.0": {
  "input_args": [],
  "output": [{"type": "mindspore.Tensor", "dtype": "BFloat16", "shape": [], "Max": 3, "Min": 3, "Mean": 3, "Norm": 3}]},
 "Functional.log.0.backward": {
  "input": [{"type": "mindspore.Tensor", "dtype": "Float32", "shape": [], "Max": 4, "Min": 4, "Mean": 4, "Norm": 4}]}
}}"#;

fn list_children(path: &Path) -> Vec<PathBuf> {
    path.read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir())
        .collect()
}

#[test]
fn saved_values_replace_statistics_and_a_truncated_file_keeps_complete_entries() {
    let dump = Dump::default();
    let values = encode_npy("<f4", &[2], &encode_f32(&[-1.0, 1.0]));
    dump.write_file("step2/rank1/dump_tensor_data/Functional.log.0.forward.input.0.npy", values);
    dump.write_file("step2/rank1/dump.json", DUMP_JSON);
    let expected = json!([
        ["log", "computed", "float32", -1.0, 0],
        ["log", "reported", "float32", "-Infinity", null],
        ["Log", "reported", "bfloat16", 3.0, null],
        ["log", "reported", "float32", 4.0, null],
    ]);
    assert_eq!(
        json!(read_stats_rows(dump.path(), &["op_type", "stats_from", "dtype", "min", "nan"])),
        expected
    );

    dump.write_file("step2/rank1/dump.json", &DUMP_JSON[..DUMP_JSON.find("BFloat16").unwrap()]);
    let truncated = Cli::default().run_json("stats", dump.path(), &[]);
    assert_eq!((truncated.status, truncated.parse_json_lines().len()), (2, 2));
    assert!(truncated.stderr.contains("step2/rank1/dump.json line 5: truncated"), "{truncated:?}");
}

#[test]
fn an_extraction_preserves_call_kinds_and_phases() {
    let (dump, output_directory) = (Dump::default(), Dump::default());
    dump.write_file("step2/rank1/dump.json", DUMP_JSON);
    assert_eq!(
        Cli::default()
            .run("extract", dump.path(), &["--out", output_directory.path().to_str().unwrap()])
            .status,
        0
    );
    let fields = ["op_name", "call_kind", "phase", "max", "non_finite"];
    assert_eq!(
        read_stats_rows(output_directory.path(), &fields),
        read_stats_rows(dump.path(), &fields)
    );
}

#[test]
#[ignore = "reads ../shared"]
fn saved_tensors_of_both_frameworks_agree_with_numpy() {
    for run in [
        "mindspore-tensor-healthy",
        "mindspore-tensor-nan",
        "pytorch-tensor-healthy",
        "pytorch-tensor-nan",
    ] {
        check_against_numpy(&get_shared_path("dumps/msprobe").join(run));
    }
}

/// Adds the shape and the four statistics of each tensor in `value`.
fn collect_statistics(key: &str, value: &Value, found: &mut Vec<String>) {
    let number = |name: &str| match &value[name] {
        Value::Bool(truth) => json!(f64::from(*truth)),
        other => other.as_f64().map_or(other.clone(), Value::from),
    };
    match value {
        Value::Object(members) if members.contains_key("shape") => {
            found.push(
                json!([
                    key,
                    value["shape"],
                    number("Max"),
                    number("Min"),
                    number("Mean"),
                    number("Norm")
                ])
                .to_string(),
            );
        }
        Value::Object(members) => {
            members.values().for_each(|value| collect_statistics(key, value, found))
        }
        Value::Array(items) => {
            for item in items {
                collect_statistics(key, item, found);
            }
        }
        _ => {}
    }
}

#[test]
#[ignore = "reads ../shared"]
fn every_reported_tensor_is_listed_in_order_with_its_numbers() {
    let mut runs = list_children(&get_shared_path("dumps/msprobe"));
    runs.retain(|run| !run.to_str().unwrap().contains("-tensor-"));
    runs.push(get_shared_path("samples/msprobe/resnet-gpu"));
    let mut directories: Vec<_> = runs
        .iter()
        .flat_map(|run| list_children(run))
        .flat_map(|step| list_children(&step))
        .collect();
    directories.extend(
        ["mindspore-mix", "pytorch-mix"].map(|run| get_shared_path("samples/msprobe").join(run)),
    );
    assert_eq!(directories.len(), 40);
    for directory in directories {
        let bare = ["NaN", "Infinity", "-Infinity"].into_iter();
        let text = fs::read_to_string(directory.join("dump.json")).unwrap();
        let strict = bare
            .fold(text, |text, word| text.replace(&format!(": {word}"), &format!(": \"{word}\"")));
        let (dump, mut expected): (Value, _) = (serde_json::from_str(&strict).unwrap(), Vec::new());
        for (key, entry) in dump["data"].as_object().unwrap() {
            collect_statistics(key, entry, &mut expected);
        }
        let listed = read_stats_rows(&directory, &["op_name", "shape", "max", "min", "mean", "l2"]);
        let mut listed: Vec<String> = listed.iter().map(Value::to_string).collect();
        let key = |row: &String| row.split(',').next().map(str::to_owned);
        assert!(listed.iter().map(key).eq(expected.iter().map(key)), "{directory:?}");
        // Within a call, parameters come before outputs, which is not their order in the file.
        listed.sort();
        expected.sort();
        assert_eq!(listed, expected, "{directory:?}");
    }
}

#[test]
#[ignore = "reads ../shared"]
fn every_monitor_row_of_a_tensor_is_listed_with_its_norm() {
    for directory in
        list_children(&get_shared_path("dumps/monitor")).iter().flat_map(|run| list_children(run))
    {
        let mut expected = Vec::new();
        for file in directory.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            let mut reader = csv::Reader::from_path(&file).unwrap();
            let records = reader
                .deserialize::<std::collections::HashMap<String, String>>()
                .map(Result::unwrap);
            expected.extend(records.filter(|row| row["dtype"] != "nan").map(|row| {
                let (step, norm) =
                    (row["step"].parse::<u32>().unwrap(), row["norm"].parse::<f64>().unwrap());
                json!([file.file_name().unwrap().to_str(), step, row["name"], norm]).to_string()
            }));
        }
        let listed = read_stats_rows(&directory, &["file", "iteration", "op_name", "l2"]);
        let mut listed: Vec<String> = listed.iter().map(Value::to_string).collect();
        listed.sort();
        expected.sort();
        assert!(listed == expected && !listed.is_empty(), "{directory:?}");
    }
}
