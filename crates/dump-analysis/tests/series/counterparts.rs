//! The trend and the drift rule use the counterparts that a comparison finds.

use crate::support::{NO_HITS, Session, format_hits, select_rules};
use dump_analysis::compare::{Comparer, RunSelection, Sides};
use dump_analysis::trend::query_tensor_trend;
use dump_api::{SpanQuery, StatQuery, StepId};
use dump_core::Stat;
use dump_testkit::{Dump, unpack_demo_dumps};

#[test]
fn the_reference_line_is_that_of_the_counterpart_in_the_comparison() {
    let dumps = unpack_demo_dumps();
    let session = Session::open(&dumps.join("perturbed")).with_reference(&dumps.join("healthy"));
    let runs = session.get_runs();
    let reference = runs.reference.unwrap();
    let subjects = Sides { target: runs.run, reference }
        .map(|run| RunSelection { runs: vec![run.clone()], ..RunSelection::default() });
    let step_id: StepId = "r0-i0".parse().unwrap();
    let comparer = Comparer::new(runs.store, subjects, None, Default::default(), runs.task);
    let compared = comparer.unwrap().compare_step(step_id).unwrap();
    let reference_step = runs.store.steps.load_step(reference, step_id, runs.task).unwrap();

    let mut renamed_count = 0;
    for row in (0..compared.get_row_count()).map(|index| compared.build_row(index)) {
        let Some(counterpart) = row.reference else { continue };
        if row.location.run != "perturbed" {
            continue;
        }
        renamed_count += usize::from(counterpart.op_name != row.location.op_name);
        let expected =
            reference_step.find_tensor(counterpart.tensor_id).unwrap().stats.get(Stat::L2);
        let (key, stat) = (row.location.tensor_id, StatQuery { stat: Some(Stat::L2) });
        let trend = query_tensor_trend(runs, step_id, key, SpanQuery::default(), stat).unwrap();
        let actual = trend.reference.and_then(|line| Some(line.points.first()?.1.0));
        assert_eq!(actual, expected, "{}", row.location.op_name);
    }
    assert!(renamed_count > 0);
}

/// Writes two additions on each of two ranks. `get_number` maps the rank and the position of an
/// addition to the number in its name. The second grows by `growth` per iteration on rank 1.
fn build_additions(get_number: fn(u32, u32) -> u32, growth: f32) -> Dump {
    let dump = Dump::default();
    for (rank, iteration, position) in itertools::iproduct!(0..2, 0..16u32, 0..2) {
        let mut factor = if position == 0 { 0.8f32.powi(iteration as i32) } else { 5.0 };
        if (rank, position) == (1, 1) {
            factor *= growth.powi(iteration.saturating_sub(7) as i32);
        }
        let call = format!("Add.Default_Add-op{}", get_number(rank, position));
        let values = [1.0, 2.0, 3.0, 4.0].map(|value| value * factor);
        dump.select_step(rank, iteration).write_call(&call, &[], &values);
    }
    dump
}

#[test]
fn drift_is_checked_against_the_counterpart_on_each_rank() {
    // On rank 0 the numbers are shifted, and on rank 1 they are swapped.
    let reference =
        build_additions(|rank, position| [[1, 2], [1, 0]][rank as usize][position as usize], 1.0);
    let check_drift = |growth: f32| {
        let dump = build_additions(|_, position| position, growth);
        Session::open(dump.path()).with_reference(reference.path()).check(&select_rules(&["drift"]))
    };
    let report = check_drift(1.0);
    assert_eq!(format_hits(&report), NO_HITS);
    assert!(report.skipped_rules.is_empty(), "{report:?}");

    let report = check_drift(1.5);
    assert_eq!(format_hits(&report), ["drift 8 Default_Add-op1"]);
    assert_eq!(report.violations[0].ranks, [1]);
}
