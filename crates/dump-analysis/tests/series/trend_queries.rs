//! The trend, the heat map, the histograms and the change of a tensor.

use crate::fixtures::write_monitor_run;
use crate::support::Session;
use dump_analysis::trend::{self, TrendMap};
use dump_api::{Float, SpanQuery, StatQuery, StepId, Trend, TrendEventKind, TrendMapQuery};
use dump_core::Stat;
use dump_core::model::TensorKey;
use dump_testkit::Dump;
use itertools::{Itertools, iproduct};
use std::sync::Arc;

const FIRST_STEP: StepId = StepId { execution: 0, rank: 0, iteration: Some(0) };
const ALL_ITERATIONS: SpanQuery = SpanQuery { from: None, to: None };
const DEFAULT_STAT: StatQuery = StatQuery { stat: None };

fn query_map(session: &Session, name_filter: &str) -> Arc<TrendMap> {
    let query = TrendMapQuery { name: name_filter.to_owned(), ..TrendMapQuery::default() };
    trend::query_heat_map(session.get_runs(), FIRST_STEP, &query, ALL_ITERATIONS, DEFAULT_STAT)
        .unwrap()
}

fn find_first_tensor(session: &Session, name_filter: &str) -> TensorKey {
    query_map(session, name_filter).axes.rows[0].tensor_id
}

fn query_trend(session: &Session, name_filter: &str, span: SpanQuery, stat: StatQuery) -> Trend {
    let key = find_first_tensor(session, name_filter);
    trend::query_tensor_trend(session.get_runs(), FIRST_STEP, key, span, stat).unwrap()
}

#[test]
fn downsampling_ten_thousand_steps_loses_no_spike_or_nan() {
    let (dump, reference) = (Dump::default(), Dump::default());
    write_monitor_run(&reference, "run", 0, 0..10_000, |_, _| 1.0);
    write_monitor_run(&dump, "run", 0, 0..10_000, |layer, step| match (layer, step) {
        (1, 7777) => 100.0,
        (1, 4242) => f64::NAN,
        _ => 1.0,
    });
    let session = Session::open(dump.path()).with_reference(reference.path());

    let trend = query_trend(&session, "layers.1", ALL_ITERATIONS, DEFAULT_STAT);
    let line = &trend.lines[0];
    assert!(line.points.len() <= 1200 && trend.is_downsampled);
    let peaks = line.points.iter().filter(|(_, value)| value.0 > 2.0);
    assert_eq!(peaks.map(|(iteration, _)| *iteration).collect_vec(), [7777]);
    assert!(matches!(line.non_finite[..], [(4242, Float(value))] if value.is_nan()));
    assert_eq!(trend.events.iter().map(|event| event.iteration).collect_vec(), [7777]);
    assert!(trend.reference.unwrap().points.iter().all(|(_, value)| value.0 < 2.0));
    let span = SpanQuery { from: Some(7770), to: Some(7779) };
    assert_eq!(query_trend(&session, "layers.1", span, DEFAULT_STAT).lines[0].points.len(), 10);

    let tile = &query_map(&session, "").tile;
    let get_second_row_cell = |step: u64| tile.column_count() + (step / tile.step[1]) as usize;
    let cells = 0..tile.values.len();
    assert_eq!(tile.extent, [3, 10_000]);
    let peak_cells = cells.clone().filter(|&cell| tile.values[cell] > 2.0).collect_vec();
    assert_eq!(peak_cells, [get_second_row_cell(7777)]);
    let nan_cells = cells.filter(|&cell| tile.get_non_finite(cell).nan).collect_vec();
    assert_eq!(nan_cells, [get_second_row_cell(4242)]);
}

#[test]
fn a_trend_has_a_line_for_each_rank_and_an_event_for_the_outlier() {
    let dump = Dump::default();
    for (rank, iteration) in iproduct!(0..4, 0..3) {
        let baseline = 1.0 + rank as f32 / 8.0;
        let value = if (rank, iteration) == (2, 1) { 9.0 } else { baseline };
        dump.select_step(rank, iteration).write_call("Add.Default_Add-op0", &[], &[value]);
        dump.write_call("Mul.Default_Mul-op0", &[], &[baseline]);
    }
    let session = Session::open(dump.path());
    let trend = query_trend(&session, "add", ALL_ITERATIONS, StatQuery { stat: Some(Stat::Max) });
    let (line, event) = (&trend.lines[2], &trend.events[0]);
    assert!(line.rank == 2 && line.non_finite.is_empty());
    assert_eq!(line.points, [(0, Float(1.25)), (1, Float(9.0)), (2, Float(1.25))]);
    assert_eq!((event.kind, event.rank, event.iteration), (TrendEventKind::Outlier, 2, 1));
    assert!(query_trend(&session, "mul", ALL_ITERATIONS, DEFAULT_STAT).events.is_empty());
}

#[test]
fn histograms_and_changes_exclude_non_finite_values() {
    let dump = Dump::default();
    let values = [[1.0, 2.0, 3.0], [1.5, f32::NAN, f32::INFINITY], [f32::NAN; 3]];
    for (iteration, values) in (0..).zip(values) {
        dump.select_step(0, iteration).write_call("Add.Default_Add-op0", &[], &values);
    }
    let session = Session::open(dump.path());
    let (runs, key) = (session.get_runs(), find_first_tensor(&session, ""));
    let second_step = StepId { iteration: Some(1), ..FIRST_STEP };
    let stack = trend::query_histograms(runs, second_step, key, ALL_ITERATIONS).unwrap();
    let layers = stack.layers.iter();
    let layers =
        layers.map(|layer| (layer.linear.counts.iter().sum::<u64>(), layer.non_finite.nan));
    assert_eq!(layers.collect_vec(), [(3, false), (1, true), (0, true)]);

    let query_change = |step_id: StepId| {
        let step = runs.store.steps.load_step(runs.run, step_id, runs.task).unwrap();
        trend::query_tensor_change(runs.store, &step, key, runs.task).unwrap()
    };
    let elements = query_change(second_step).unwrap().elements.unwrap();
    assert_eq!((elements.compared_count, elements.l2_ratio.0), (1, 0.5));
    assert!(query_change(FIRST_STEP).is_none());
}

#[test]
fn the_default_statistic_is_one_that_the_selected_rank_has() {
    let dump = Dump::default();
    let header = "Op Type,Op Name,Task ID,Stream ID,Timestamp,IO,Slot,Data Size,Data Type,Shape";
    for (rank, op_type, column) in [(0, "Abs", "Avg Value"), (1, "Neg", "L2Norm Value")] {
        let call = format!("{op_type},Default_{op_type}-op0,0,0,1700000000000000");
        let text = format!("{header},{column}\n{call},output,0,8,float32,\"(2)\",3\n");
        dump.write_file(&format!("rank_{rank}/Net/0/0/statistic.csv"), text);
    }
    let trend = query_trend(&Session::open(dump.path()), "", ALL_ITERATIONS, DEFAULT_STAT);
    assert_eq!(trend.stat, Stat::Mean);
}
