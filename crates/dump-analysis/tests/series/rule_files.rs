//! The scopes and conditions of a user's rules, and the reasons for which a rule is skipped.

use crate::fixtures::write_monitor_run;
use crate::support::{check_rule_file, format_hits, list_skip_reasons};
use dump_testkit::Dump;

#[test]
fn each_condition_reports_its_quantity() {
    let dump = Dump::default();
    dump.write_call("Parameter.fc_weight", &[], &[1.0, -2.0, 3.0]);
    dump.select_step(0, 1).write_call("Add.Default_Add-op0", &[], &[0.0, 0.0, 5.0, -1.0]);
    dump.write_call("Parameter.fc_weight", &[], &[1.1, -2.0, 2.6]);
    let range = "range_start_inclusive = -1\nrange_end_inclusive = 0\nrange_percentage";
    let cases = [
        ("weight", "abs_mean_update_ratio_gt = 0.05", Some(0.083_333)),
        ("weight", "abs_mean_update_ratio_lt = 0.08", None),
        ("weight", "rtol = 0.14", Some(0.0)),
        ("weight", "rtol = 0.12", None),
        ("activation", "zero_percentage_ge = 50", Some(50.0)),
        ("activation", "abs_mean_gt = 1\nmax_lt = 0", Some(1.5)),
        ("activation", "max_min_lt = 7", Some(6.0)),
        ("activation", "min_gt = -1\nmean_lt = 1\nnon_finite = true", None),
        ("activation", &format!("{range}_gt = 70"), Some(75.0)),
        ("activation", &format!("{range}_lt = 70"), None),
        ("activation", "max_gt = 1\nlast_iteration = 0", None),
        ("activation", "max_gt = 1\nranks = [1]", None),
        ("activation", "max_gt = 1\nname = 'mul'", None),
    ];
    for (role, keys, expected) in cases {
        let text = format!("[rules.custom]\ntensors = ['{role}']\n{keys}");
        let report = check_rule_file(dump.path(), &text);
        let value = report.violations.first().map(|hit| (hit.value.0 * 1e6).round() / 1e6);
        assert_eq!(value, expected, "{keys}");
        assert!(report.file_errors.is_empty(), "{keys}");
    }
}

#[test]
fn a_pattern_replaces_the_functions_of_a_built_in_rule() {
    let dump = Dump::default();
    for op_type in ["ReLU", "GeLU", "Transpose"] {
        dump.write_call(&format!("{op_type}.Default_{op_type}-op0"), &[], &[0.0; 8]);
    }
    let list_op_types = |text: &str| -> Vec<String> {
        let hits = check_rule_file(dump.path(), text).violations;
        hits.into_iter().map(|hit| hit.location.op_type).collect()
    };
    assert_eq!(list_op_types("[rules.dead_relu]"), ["ReLU"]);
    assert_eq!(list_op_types("[rules.dead_relu]\nop_type = 'gelu'"), ["GeLU"]);
    assert_eq!(list_op_types("[rules.dead_relu]\nfunctions = ['smooth_activation']"), ["GeLU"]);

    let headroom = "[rules.float16_headroom]\ndtype = 'float32'\nmax_lt = 1";
    assert_eq!(list_op_types(headroom), ["ReLU", "GeLU"]);
    let with_pattern = format!("{headroom}\nexcept_op_type = 'relu'");
    assert_eq!(list_op_types(&with_pattern), ["GeLU", "Transpose"]);
}

#[test]
fn a_rule_that_lacks_its_data_is_skipped_without_a_hit_or_a_problem() {
    let dump = Dump::default();
    dump.write_call("Parameter.fc_weight", &[], &[1.0, 2.0]);
    let report = check_rule_file(dump.path(), "[rules.weight_unchanged]\n[rules.dead_relu]");
    assert!(
        report.violations.is_empty()
            && report.file_errors.is_empty()
            && report.checked_rules.is_empty()
    );
    let expected = [
        "The dump has no tensor that the rule covers",
        "It needs the tensor in the previous iteration",
    ];
    assert_eq!(list_skip_reasons(&report), expected);
}

#[test]
fn the_norm_bounds_the_mean_magnitude_but_not_the_mean() {
    let dump = Dump::default();
    write_monitor_run(&dump, "run", 0, 0..3, |_, _| 1.0);
    let text = "[rules.mean]\nmean_gt = 0\n[rules.abs_mean]\nabs_mean_lt = 1";
    let report = check_rule_file(dump.path(), text);
    assert_eq!(list_skip_reasons(&report), ["The dump lacks the statistic that the rule tests"]);
    assert_eq!(format_hits(&report).len(), 3);
}
