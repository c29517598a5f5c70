//! The built-in rules and the parameter table on dumps of real jobs.

use crate::support::{NO_HITS, Session, check_defaults, format_hits};
use dump_testkit::{get_shared_path, unpack_demo_dumps, unpack_fault_dumps};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};

/// Lists each directory under `directory` that has a `TRUTH.json`, with that file's content.
fn list_cases(directory: &Path) -> Vec<(PathBuf, Value)> {
    if let Ok(truth) = fs::read(directory.join("TRUTH.json")) {
        return vec![(directory.to_owned(), serde_json::from_slice(&truth).unwrap())];
    }
    let entries = fs::read_dir(directory).into_iter().flatten();
    entries.flat_map(|entry| list_cases(&entry.unwrap().path())).collect()
}

#[test]
fn only_the_demo_runs_with_a_nan_have_hits() {
    let cases = [("healthy", false), ("perturbed", false), ("nan", true), ("multi-rank", true)];
    for (run_name, has_nan) in cases {
        let report = check_defaults(&unpack_demo_dumps().join(run_name));
        assert_eq!(!report.violations.is_empty(), has_nan, "{report:?}");
        assert!(report.file_errors.is_empty(), "{report:?}");
    }
}

#[test]
#[ignore = "reads ../shared"]
fn each_shared_dump_has_the_hits_of_its_ground_truth() {
    let cases = list_cases(&get_shared_path("dumps"));
    assert!(cases.len() > 25);
    for (path, truth) in cases {
        let report = check_defaults(&path);
        let spike = &truth["spike"];
        if !truth["origin"].is_null() {
            assert!(report.violations.iter().any(|hit| hit.rule == "overflow"), "{path:?}");
        } else if spike.is_null() {
            assert_eq!(format_hits(&report), NO_HITS, "{path:?}");
            assert!(report.file_errors.is_empty(), "{path:?}");
        } else {
            let (iteration, name) = (&spike["iteration"], spike["name"].as_str().unwrap());
            assert_eq!(format_hits(&report), [format!("spike {iteration} {name}")]);
        }
    }
}

#[test]
#[ignore = "reads ../shared"]
fn weights_are_paired_with_their_gradients_in_every_kind_of_dump() {
    let cases = [
        ("healthy", 9, "attn_key_weight"),
        ("old-version/2.0.0", 4, "conv1.weight"),
        ("msprobe/mindspore-statistics-healthy", 4, "fc1.bias"),
        ("msprobe/pytorch-tensor-healthy", 4, "fc1.bias"),
        ("monitor/healthy", 6, "layers.0.bias"),
    ];
    for (case, weight_count, first_name) in cases {
        let mut rows = Session::open(&get_shared_path("dumps").join(case)).list_parameters();
        rows.retain(|(iteration, _)| *iteration == Some(1));
        assert_eq!((rows.len(), rows[0].1.name.as_str()), (weight_count, first_name), "{case}");
        for (_, row) in rows {
            let norms = [row.norms.weight_norm, row.norms.gradient_norm];
            let has_norms = norms.iter().all(|norm| norm.is_some_and(|norm| norm.0.is_finite()));
            assert!(has_norms && row.flag.is_none(), "{case}: {row:?}");
        }
    }
}

#[test]
fn each_recorded_fault_violates_its_rules_and_no_healthy_model_does() {
    let cases: [(&str, &[&str]); 7] = [
        ("healthy_masks", &[]),
        ("healthy_sampling", &[]),
        ("healthy_warm_up", &[]),
        (
            "saturated",
            &[
                "saturated_tanh 0 Default_network-Net_Tanh-op0",
                "vanishing_gradient 0 fc1_weight",
                "weight_unchanged 1 fc1_weight",
            ],
        ),
        (
            "dead_relu",
            &[
                "dead_relu 0 Default_network-Net_ReLU-op0",
                "all_zero 0 Default_network-Net_fc2-Dense_MatMul-op0",
                "vanishing_gradient 0 fc2_weight",
                "vanishing_gradient 0 fc1_weight",
                "weight_unchanged 1 fc2_weight",
                "weight_unchanged 1 fc1_weight",
            ],
        ),
        ("vanishing", &["vanishing_gradient 0 fc1_weight", "weight_unchanged 1 fc1_weight"]),
        (
            "loud_batch",
            &[
                "spike 3 Default_network-Net_fc1-Dense_MatMul-op0",
                "spike 3 fc1_weight",
                "weight_change_too_large 3 fc2_weight",
                "weight_change_too_large 3 fc1_weight",
            ],
        ),
    ];
    for (model, expected) in cases {
        assert_eq!(
            format_hits(&check_defaults(&unpack_fault_dumps().join(model))),
            expected,
            "{model}"
        );
    }
}
