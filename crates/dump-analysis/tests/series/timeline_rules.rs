//! The rules for spikes, drift and growth.

use crate::fixtures::{write_monitor_run, write_update};
use crate::support::{NO_HITS, Session, check_defaults, check_only, format_hits, select_rules};
use dump_analysis::rules::Rules;
use dump_testkit::Dump;

/// Builds 200 steps on four ranks. `get_factor` takes the layer and the step.
fn build_monitor_dump(get_factor: impl Fn(u32, u32) -> f64) -> Dump {
    let dump = Dump::default();
    for rank in 0..4 {
        write_monitor_run(&dump, "run", rank, 0..200, &get_factor);
    }
    dump
}

#[test]
fn noise_violates_no_rule() {
    let dump = build_monitor_dump(|_, _| 1.0);
    let session = Session::open(dump.path()).with_reference(dump.path());
    let report = session.check(&select_rules(&["spike", "drift", "growth", "odd_rank"]));
    assert_eq!(format_hits(&report), NO_HITS);
}

#[test]
fn a_spike_is_reported_once_at_its_source() {
    let dump =
        build_monitor_dump(
            |layer, step| {
                if step == 150 { [15.0, 90.0, 1.0][layer as usize] } else { 1.0 }
            },
        );
    let report = check_defaults(dump.path());
    assert_eq!(format_hits(&report), ["spike 150 layers.1.weight"]);
    assert_eq!(report.violations[0].ranks, [0, 1, 2, 3]);
    assert_eq!(report.violations[0].grouped_tensor_count, 1);
}

#[test]
fn drift_and_growth_are_reported_where_they_start() {
    let reference = build_monitor_dump(|_, _| 1.0);
    let dump = build_monitor_dump(|layer, step| {
        if layer == 2 { 1.05f64.powi(step.saturating_sub(120) as i32) } else { 1.0 }
    });
    let session = Session::open(dump.path()).with_reference(reference.path());
    assert_eq!(format_hits(&session.check(&Rules::default())), ["drift 121 layers.2.weight"]);

    let report = check_only(dump.path(), &["growth"]);
    assert!(report.violations[0].location.iteration.unwrap().abs_diff(121) < 12, "{report:?}");
}

#[test]
fn a_weight_that_shrinks_tenfold_violates_the_growth_rule() {
    let dump = Dump::default();
    for iteration in 0..16 {
        let weight = [0.5, -0.25, 0.1, 0.3].map(|value| value * 0.7f32.powi(iteration as i32));
        write_update(dump.select_step(0, iteration), 0, "fc_weight", &weight, &weight);
    }
    let hits = format_hits(&check_only(dump.path(), &["growth"]));
    assert!(hits.len() == 1 && hits[0].ends_with("fc_weight"), "{hits:?}");
}

#[test]
fn a_learning_rate_jump_is_reported_once_and_only_with_a_hit() {
    let build_dump = |weight_factor: f32| {
        let dump = Dump::default();
        for iteration in 0..12 {
            let (rate, factor) = if iteration == 10 { (8.0, weight_factor) } else { (0.02, 1.0) };
            let weight = [0.5 - iteration as f32 / 100.0, -0.25, 0.1, 0.3];
            let weight = weight.map(|value| value * factor);
            let call = "ApplyMomentum.Default_optimizer-Momentum_ApplyMomentum-op0";
            let inputs: [&[f32]; 5] = [&weight, &[0.1; 4], &[rate], &[0.1; 4], &[0.9]];
            dump.select_step(0, iteration).write_call(call, &inputs, &weight);
            dump.write_call("Parameter.fc_weight", &[], &weight);
        }
        dump
    };
    let report = check_defaults(build_dump(30.0).path());
    assert_eq!(format_hits(&report)[0], "spike 10 fc_weight");
    let trigger = "the learning rate rose 400 times, to 8, in iteration 10";
    let messages = report.violations.iter().map(|hit| hit.message.to_string());
    assert_eq!(messages.filter(|message| message.contains(trigger)).count(), 1, "{report:?}");
    assert_eq!(format_hits(&check_defaults(build_dump(1.0).path())), NO_HITS);
}

#[test]
fn a_gradient_that_a_monitor_records_as_zero_is_not_stated_to_be_zero() {
    let dump = Dump::default();
    write_monitor_run(&dump, "run", 0, 0..30, |layer, _| f64::from(layer));
    let report = check_only(dump.path(), &["vanishing_gradient"]);
    assert!(report.violations[0].message.to_string().contains("too small for the decimals"));
}
