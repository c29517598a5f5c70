//! The rules that compare ranks.

use crate::fixtures::write_monitor_run;
use crate::support::{
    NO_HITS, Session, check_defaults, check_only, format_hits, list_skip_reasons, select_rules,
};
use dump_analysis::rules::Rules;
use dump_testkit::Dump;
use itertools::iproduct;

/// Builds five iterations on four ranks. From `start` on, the batch of rank 2 is 8 times larger.
fn build_dump_with_large_batch(start: u32, is_batch_saved: bool) -> Dump {
    let dump = Dump::default();
    for (iteration, rank) in iproduct!(0..5, 0..4) {
        let factor = if rank == 2 && iteration >= start { 8.0 } else { 1.0 };
        let batch = [0.5, -0.25, 0.1, 0.0].map(|value| value * factor);
        dump.select_step(rank, iteration).write_call(
            "Neg.Default_Neg-op0",
            &[&batch],
            &batch.map(|value| -value),
        );
        if is_batch_saved {
            dump.write_call("Parameter.inputs0", &[], &batch);
        }
    }
    dump
}

#[test]
fn a_rank_is_reported_once_in_the_iteration_in_which_it_diverges() {
    let dump = Dump::default();
    for rank in 0..4 {
        let get_factor = |_, step| if rank == 2 && step >= 30 { 0.1 } else { 1.0 };
        write_monitor_run(&dump, "run", rank, 0..200, get_factor);
    }
    assert_eq!(format_hits(&check_defaults(dump.path())), ["departing_rank 30 layers.0.weight"]);
    let report = check_only(dump.path(), &["odd_rank"]);
    let [hit] = &report.violations[..] else { panic!("expected one hit: {report:?}") };
    assert_eq!((hit.location.rank, hit.location.iteration), (2, Some(30)));
}

#[test]
fn a_diverging_rank_is_reported_with_its_abnormal_batch_or_input() {
    for (is_batch_saved, trigger) in
        [(true, "inputs0 by 8 times"), (false, "input.0 is already off")]
    {
        let report = check_defaults(build_dump_with_large_batch(2, is_batch_saved).path());
        assert_eq!(format_hits(&report)[0], "departing_rank 2 Default_Neg-op0");
        assert!(report.violations[0].message.to_string().contains(trigger), "{report:?}");
    }
}

#[test]
fn a_rank_that_always_differed_is_reported_only_on_request() {
    let dump = build_dump_with_large_batch(0, true);
    assert_eq!(format_hits(&check_defaults(dump.path())), NO_HITS);
    let report = check_only(dump.path(), &["odd-rank"]);
    assert_eq!(format_hits(&report), ["odd_rank 0 Default_Neg-op0"]);
}

#[test]
fn the_disabled_outlier_rule_is_listed_only_where_it_could_be_enabled() {
    let cases = [
        (3, Rules::default(), true),
        (2, Rules::default(), false),
        (3, select_rules(&["odd_rank"]), false),
        (3, select_rules(&["spike"]), false),
    ];
    for (rank_count, rules, is_expected) in cases {
        let dump = Dump::default();
        for rank in 0..rank_count {
            write_monitor_run(&dump, "run", rank, 0..3, |_, _| 1.0);
        }
        let report = Session::open(dump.path()).check(&rules);
        let is_listed = list_skip_reasons(&report).iter().any(|reason| reason.contains("--only"));
        assert_eq!(is_listed, is_expected, "{report:?}");
    }
}
