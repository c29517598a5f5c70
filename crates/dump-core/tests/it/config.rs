//! Config validation, against MindSpore 2.7.1's behaviour on each file in `data/config-oracle`.

use crate::support::create_seeded_config;
use dump_core::config::{
    CheckedConfig, ConfigRequest, Device, DumpConfig, NodeName, Target, validate_dump_config,
};
use dump_core::model::{CallKind, Io};
use dump_core::names::mangle_name;
use proptest::prelude::*;
use serde_json::{Value, json};
use std::collections::BTreeSet;

const ORACLE_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/config-oracle");

/// The nodes of the oracle's network, each with its type and its number of inputs.
const NODES: [(&str, &str, usize); 7] = [
    ("Default/Tanh-op0", "Tanh", 1),
    ("Default/fc1-Dense/MatMul-op0", "MatMul", 4),
    ("Default/fc2-Dense/MatMul-op0", "MatMul", 4),
    ("Default/relu-ReLU/ReLU-op0", "ReLU", 1),
    ("fc1.weight", "Parameter", 0),
    ("fc2.weight", "Parameter", 0),
    ("x", "Parameter", 0),
];

fn read_oracle_file(path: &str) -> Vec<u8> {
    std::fs::read(format!("{ORACLE_DIRECTORY}/{path}")).unwrap()
}

fn read_verdicts(section: &str) -> serde_json::Map<String, Value> {
    serde_json::from_slice::<Value>(&read_oracle_file("verdicts.json")).unwrap()[section]
        .as_object()
        .unwrap()
        .clone()
}

/// Checks the oracle's valid config with some settings changed.
fn check_modified_config(common: Value, e2e: Value, target: Target<'_>) -> CheckedConfig {
    let mut config: Value =
        serde_json::from_slice(&read_oracle_file("configs/valid.json")).unwrap();
    for (block, changes) in [("common_dump_settings", common), ("e2e_dump_settings", e2e)] {
        match changes {
            Value::Object(changes) => config[block].as_object_mut().unwrap().extend(changes),
            _ => drop(config.as_object_mut().unwrap().remove(block)),
        }
    }
    validate_dump_config(config.to_string().as_bytes(), target)
}

fn parse_with_kernel_entry(entry: &str) -> Option<DumpConfig> {
    check_modified_config(
        json!({"dump_mode": 1, "kernels": [entry]}),
        json!({}),
        Device::Cpu.into(),
    )
    .config
}

/// Lists the operator name of each tensor file that `config` dumps in one iteration.
fn list_dumped_files(config: &DumpConfig, with_graph: bool) -> Vec<String> {
    let mut files = Vec::new();
    for (full_name, op_type, inputs) in NODES {
        let kind = if inputs == 0 { CallKind::Parameter } else { CallKind::Operator };
        let op_name = mangle_name(full_name);
        if config.kernels.selects(&NodeName::from_call(
            op_type,
            &op_name,
            if with_graph { Some(full_name) } else { None },
        )) {
            let ports = std::iter::repeat_n(Io::Input, inputs).chain([Io::Output]);
            files
                .extend(ports.filter(|&io| config.selects_port(kind, io)).map(|_| op_name.clone()));
        }
    }
    files
}

#[test]
fn validation_and_selection_match_mindspore() {
    for (name, expected) in read_verdicts("configs") {
        let checked =
            validate_dump_config(&read_oracle_file(&format!("configs/{name}")), Device::Cpu.into());
        assert_eq!(
            checked.config.is_some(),
            expected["verdict"] == "accepted",
            "{name}: {checked:?}"
        );
        let Some(config) = checked.config else { continue };
        assert!(expected["warned"] != true || !checked.warnings.is_empty(), "{name} must warn");
        let first = config.initial_iteration.unwrap_or(0);
        let iterations: Vec<u32> =
            (first..first + 6).filter(|&iteration| config.iterations.contains(iteration)).collect();
        // Only the graph distinguishes `fc1_weight` from `fc1.weight`.
        for with_graph in [true, name == "kernels-parameter-mangled.json"] {
            let mut files = list_dumped_files(&config, with_graph);
            assert_eq!(json!(files.len() * iterations.len()), expected["tensor_files"], "{name}");
            files.dedup();
            if !files.is_empty() && !iterations.is_empty() {
                let names = ["operators", "parameters"]
                    .map(|key| expected[key].as_array().unwrap().clone());
                assert_eq!(
                    files,
                    names.concat().iter().map(|name| name.as_str().unwrap()).collect::<Vec<_>>(),
                    "{name}"
                );
                assert_eq!(json!(iterations), expected["iterations"], "{name}");
            }
        }
    }
}

#[test]
fn patterns_match_what_mindspore_dumped() {
    let mismatches = read_verdicts("patterns").into_iter().filter_map(|(entry, expected)| {
        let actual = json!(
            parse_with_kernel_entry(&entry)
                .map(|config| BTreeSet::from_iter(list_dumped_files(&config, true)))
        );
        if actual == expected { None } else { Some(format!("{entry}: {actual}, not {expected}")) }
    });
    assert_eq!(mismatches.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn pathological_patterns_terminate_or_are_rejected() {
    let config = parse_with_kernel_entry("name-regex((.*)*(?!(a*)*b)(a*)*c)").unwrap();
    assert!(!config.kernels.selects(&NodeName::from_full_name(&"a".repeat(200))));
    assert!(parse_with_kernel_entry(&format!("name-regex({})", "(".repeat(50_000))).is_none());
    assert!(parse_with_kernel_entry("name-regex(((){9999}){9999})").is_none());
}

#[test]
fn names_without_a_graph_match_approximately() {
    let cases = [
        ("Default/net/Conv2D-op12", "Conv2D-op12", None, true),
        ("Conv2D-op12", "Conv2D-op12", None, false),
        ("Default/net/Conv2D-op1", "Conv2D-op12", None, false),
        ("name-regex(.*/Conv2D-op[0-9]+)", "Conv2D-op12", None, true),
        ("net", "Default_net_Conv2D-op12", None, false),
        ("Default/my_net/Conv2D-op0", "Default_my_net_Conv2D-op0", None, true),
        ("Default/a/Conv2D-op0", "Default_a_Conv2D-op0", Some("Default/a/Conv2D-op1"), true),
        ("Default/a/Conv2D-op1", "Default_a_Conv2D-op0", Some("Default/a/Conv2D-op1"), false),
        ("Default/my_net/Conv2D-op3", "Default--my_net--Conv2D-op3", None, true),
        ("conv2d", "Functional.conv2d.0.forward", None, true),
    ];
    for (entry, op_name, full_name, expected) in cases {
        let name = NodeName::from_call("Conv2D", op_name, full_name);
        assert_eq!(
            parse_with_kernel_entry(entry).unwrap().kernels.selects(&name),
            expected,
            "{entry} on {op_name}"
        );
    }
}

#[test]
fn suspicious_settings_produce_a_warning_on_their_key() {
    let cases: [(&str, &[&str]); 13] = [
        ("valid", &[]),
        ("kernels-regex", &[]),
        ("kernels-full-name", &[]),
        ("kernels-parameter", &[]),
        ("iteration-list-and-range", &[]),
        ("iteration-reversed-range", &["iteration"]),
        ("iteration-open-range", &["iteration"]),
        ("kernels-empty", &["kernels"]),
        ("kernels-regex-backslash", &["kernels"]),
        ("dump-mode-0-with-kernels", &["kernels"]),
        ("enable-false", &["enable"]),
        ("json-key-twice", &["iteration"]),
        ("unknown-keys", &["iterations", "colour", "comment"]),
    ];
    for (name, expected) in cases {
        let checked = validate_dump_config(
            &read_oracle_file(&format!("configs/{name}.json")),
            Device::Cpu.into(),
        );
        assert_eq!(
            checked.warnings.iter().map(|warning| &warning.key).collect::<Vec<_>>(),
            expected,
            "{name}"
        );
    }
}

#[test]
fn each_device_has_its_own_rules() {
    // Whether Ascend, GPU, CPU and an extraction accept the change.
    let cases = [
        (json!({"dump_mode": 2}), json!({}), [true, false, false, true]),
        (json!({"saved_data": "full"}), json!({}), [true, true, false, true]),
        (json!({"saved_data": "full"}), Value::Null, [false, true, false, true]),
        (
            json!({"saved_data": "full", "file_format": "npy"}),
            Value::Null,
            [true, true, false, true],
        ),
        (json!({"file_format": "csv"}), Value::Null, [false, true, true, true]),
        (json!({"saved_data": "full", "statistic_category": ["mean"]}), json!({}), [false; 4]),
        (json!({"path": "a.b"}), json!({}), [false, false, false, true]),
        (json!({}), json!({"stat_calc_mode": "npu"}), [false; 4]),
    ];
    let targets = [Device::Ascend.into(), Device::Gpu.into(), Device::Cpu.into(), Target::Extract];
    for (common, e2e, expected) in cases {
        let actual = targets.map(|target| {
            check_modified_config(common.clone(), e2e.clone(), target).config.is_some()
        });
        assert_eq!(actual, expected, "{common} {e2e}");
    }
    let job = Target::Job { device: Device::Cpu, diagnostic_path: Some("/data") };
    assert!(check_modified_config(json!({"path": ""}), json!({}), job).config.is_some());
}

#[test]
fn support_device_selects_devices_in_a_job_and_ranks_in_an_extraction() {
    let list_selected_ranks = |ids: Value, target| {
        let config = check_modified_config(json!({"support_device": ids}), json!({}), target)
            .config
            .unwrap();
        (0..12).filter(|&rank| config.selects_rank(rank)).collect::<Vec<_>>()
    };
    assert_eq!(list_selected_ranks(json!([1]), Device::Gpu.into()), [1, 9]);
    assert_eq!(list_selected_ranks(json!([1]), Device::Cpu.into()).len(), 12);
    assert_eq!(list_selected_ranks(json!([1, 10]), Target::Extract), [1, 10]);
    assert_eq!(list_selected_ranks(json!([0, 1, 2, 3, 4, 5, 6, 7]), Target::Extract).len(), 12);
}

#[test]
fn all_errors_are_reported_with_their_lines() {
    let list_errors = |text: &str| {
        let errors = validate_dump_config(text.as_bytes(), Device::Gpu.into()).errors;
        errors.iter().map(|error| format!("{} {}", error.line, error.key)).collect::<Vec<_>>()
    };
    let text = r#"{"common_dump_settings": {
        "dump_mode": 1, "path": "out",
        "iteration": 0, "input_output": 0, "support_device": [0],
        "kernels": ["Conv2D",
                    "name-regex(*)"]},
        "e2e_dump_settings": {"enable": 1}}"#;
    assert_eq!(list_errors(text), ["1 net_name", "2 path", "3 iteration", "5 kernels", "6 enable"]);
    assert_eq!(list_errors("{\n\"a\": 1,\n\n}"), ["2 "]);
    let old = validate_dump_config(br#"{"DumpSettings": {"iteration": 0}}"#, Device::Ascend.into());
    assert!(old.errors[0].message.to_string().contains("MindSpore 0.x"));
    let other = validate_dump_config(br#"{"task": "tensor", "step": [0]}"#, Device::Ascend.into());
    assert!(other.errors[0].message.to_string().contains("msprobe") && other.warnings.is_empty());
}

proptest! {
    #![proptest_config(create_seeded_config(256))]

    #[test]
    fn a_generated_config_selects_what_was_requested(
        iterations in prop::collection::btree_set(0u32..20, 1..12),
        ranks in prop::collection::vec(0u32..8, 1..4),
        node in 0..NODES.len(),
    ) {
        let kernels = vec![NODES[node].0.to_owned()];
        let request = ConfigRequest { iterations: iterations.iter().copied().collect(), ranks, kernels, ..ConfigRequest::default() };
        let checked = validate_dump_config(request.to_json().as_bytes(), Device::Ascend.into());
        prop_assert_eq!(checked.warnings, []);
        let config = checked.config.unwrap();
        prop_assert!((0..25).all(|iteration| config.iterations.contains(iteration) == iterations.contains(&iteration)));
        prop_assert!((0..8).all(|rank| config.selects_rank(rank) == request.ranks.contains(&rank)));
        prop_assert_eq!(list_dumped_files(&config, true), vec![mangle_name(NODES[node].0); NODES[node].2 + 1]);
    }

    #[test]
    fn a_truncated_config_is_rejected_and_no_pattern_panics(length in 0usize..300, pattern in r#"[-ab.*+?(){}\[\]^$|:=!,1\\"é]{0,12}"#) {
        prop_assert_eq!(validate_dump_config(&read_oracle_file("configs/valid.json")[..length], Device::Cpu.into()).errors.len(), 1);
        if let Some(config) = parse_with_kernel_entry(&format!("name-regex(x|{pattern})")) {
            prop_assert!(config.kernels.selects(&NodeName::from_full_name("x")));
        }
    }
}
