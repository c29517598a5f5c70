//! The norms and flags of the parameter table.

use crate::fixtures::{build_training, write_monitor_run};
use crate::support::Session;
use dump_analysis::trend::query_parameters;
use dump_api::{Float, ParameterFlag, ParameterRow};
use dump_testkit::{Dump, copy_dump, is_graph_file, unpack_demo_dumps};
use itertools::Itertools;

/// `get_factor` takes the iteration, and scales the gradient of the second layer.
fn build_scaled_training(get_factor: fn(f32) -> f32) -> Dump {
    build_training(|step| {
        ([0.3, 0.4 + step / 20.0], [0.3, 0.4].map(|value| value * get_factor(step)))
    })
}

/// Returns the rows of all iterations, with the unscaled training as the reference.
fn list_rows(get_factor: fn(f32) -> f32) -> Vec<ParameterRow> {
    let (dump, reference) = (build_scaled_training(get_factor), build_scaled_training(|_| 1.0));
    let session = Session::open(dump.path()).with_reference(reference.path());
    session.list_parameters().into_iter().map(|(_, row)| row).collect()
}

#[test]
fn a_scan_of_a_long_run_gives_the_table_of_each_step() {
    let (dump, reference) = (Dump::default(), Dump::default());
    for rank in 0..2 {
        let get_factor = |layer, step| if layer == 1 && step >= 195 { 50.0 } else { 1.0 };
        write_monitor_run(&dump, "run", rank, 0..210, get_factor);
    }
    write_monitor_run(&reference, "run", 0, 5..180, |_, _| 1.0);
    let session = Session::open(dump.path()).with_reference(reference.path());
    let runs = session.get_runs();
    let mut expected = Vec::new();
    for step in runs.run.get_steps().iter() {
        let rows = query_parameters(runs, step.id, u64::MAX).unwrap();
        expected.extend(rows.into_iter().map(|row| (step.id.iteration, row)));
    }
    let flagged = expected.iter().filter(|(_, row)| row.flag == Some(ParameterFlag::Exploding));
    assert_eq!(flagged.count(), 2 * 15);
    assert!(session.list_parameters() == expected);
}

#[test]
fn a_healthy_training_has_norms_and_no_flag() {
    let rows = list_rows(|_| 1.0);
    assert!(rows.len() == 8 && rows.iter().all(|row| row.flag.is_none()), "{rows:?}");
    let is_close = |value: Option<Float>, expected: f64| (value.unwrap().0 - expected).abs() < 1e-6;
    assert!(is_close(rows[1].norms.weight_norm, 0.5), "{rows:?}");
    assert!(is_close(rows[3].norms.update_ratio, 0.1), "{rows:?}");
}

#[test]
fn only_the_layer_with_the_abnormal_gradient_is_flagged() {
    type Case = (fn(f32) -> f32, ParameterFlag);
    let cases: [Case; 4] = [
        (|_| 8.0, ParameterFlag::Scaled),
        (|step| 30f32.powf(step), ParameterFlag::Exploding),
        (|_| 1e-10, ParameterFlag::Vanishing),
        (|_| f32::NAN, ParameterFlag::NonFinite),
    ];
    for (get_factor, expected) in cases {
        let rows = list_rows(get_factor);
        assert_eq!((rows[6].flag, rows[7].flag), (None, Some(expected)));
        assert_eq!(rows[7].name, "fc2_weight");
    }
}

#[test]
fn a_weight_that_is_nan_in_every_dumped_iteration_has_one_row() {
    for has_graph_files in [true, false] {
        let dump = copy_dump(&unpack_demo_dumps().join("nan"), |path| {
            path.contains("/0/3/") || (has_graph_files && is_graph_file(path))
        });
        let rows = Session::open(dump.path()).list_parameters();
        let names = rows.iter().map(|(_, row)| row.name.as_str()).collect_vec();
        assert_eq!(names.len(), 9, "{names:?}");
        assert!(names.iter().all(|name| !name.contains("ApplyMomentum")), "{names:?}");
        // Without the graph, only a unique shape identifies a gradient.
        let gradient_count = rows.iter().filter(|(_, row)| row.gradient_id.is_some()).count();
        assert_eq!(gradient_count == 9, has_graph_files, "{rows:?}");
    }
}

#[test]
fn the_state_of_a_hand_written_optimizer_is_no_weight() {
    let names = ["fc1_weight", "fc2_weight", "norm_beta", "norm_gamma", "position"];
    let dump = Dump::default();
    for (prefix, name) in ["", "m_", "lion_buffer_"].iter().cartesian_product(names) {
        dump.write_call(&format!("Parameter.{prefix}{name}"), &[], &[0.5, 0.25]);
    }
    for name in ["decoder_norm_beta", "decoder_norm_gamma"] {
        dump.write_call(&format!("Parameter.{name}"), &[], &[0.5, 0.25]);
    }
    let rows = Session::open(dump.path()).list_parameters();
    let actual = rows.iter().map(|(_, row)| row.name.as_str()).collect_vec();
    assert_eq!(actual, [&["decoder_norm_beta", "decoder_norm_gamma"][..], &names].concat());
}
