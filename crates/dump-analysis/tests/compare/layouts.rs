//! Runs that divide one model among ranks and micro-batches in different ways.

use crate::harness::{DEFAULT, compare, format_verdict};
use crate::parallel_job::{Fault, LAYER_COUNT, Layout, Model, SINGLE, record_job};
use dump_testkit::{Dump, copy_dump, is_graph_file, unpack_sharded_dumps};
use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use std::fs;

const MODEL: Model = Model { seed: 1, batch_size: 12, inner_size: 12, block_count: 2 };
const TENSOR_PARALLEL: Layout = Layout { tensor_size: 2, ..SINGLE };

fn compare_with_single(target: &Dump) -> Value {
    compare(target.path(), record_job(MODEL, SINGLE, None, true).path(), DEFAULT)
}

fn is_equivalent(report: &Value) -> bool {
    matches!(&*format_verdict(report), "close" | "identical")
}

fn list_ranks_with_error(report: &Value) -> Vec<u64> {
    let shards = report["first_divergence"]["shards"].as_array().unwrap().iter();
    let holders = shards.filter(|shard| shard["holds_error"] == true);
    holders.map(|shard| shard["rank"].as_u64().unwrap()).dedup().collect()
}

fn generate_layout() -> impl Strategy<Value = Layout> {
    (1..=4usize, 1..=3usize, 1..=LAYER_COUNT, 1..=2usize, any::<bool>()).prop_map(
        |(tensor_size, data_size, stage_count, micro_batch_count, is_strided)| Layout {
            tensor_size,
            data_size,
            stage_count,
            micro_batch_count,
            is_strided,
        },
    )
}

/// Most sizes do not divide evenly among the ranks.
fn generate_model() -> impl Strategy<Value = Model> {
    (any::<u64>(), 12..=17usize, 8..=13usize, 1..=3usize).prop_map(
        |(seed, batch_size, inner_size, block_count)| Model {
            seed,
            batch_size,
            inner_size,
            block_count,
        },
    )
}

fn check_recovered_layout(recovered: &Value, model: Model, layout: Layout) {
    let Layout { tensor_size, data_size, stage_count, micro_batch_count, .. } = layout;
    let ranks = (0..tensor_size * data_size * stage_count).collect_vec();
    let stages = ranks.chunks(tensor_size * data_size).collect_vec();
    let dimensions = [("tensor", 1, tensor_size), ("data", tensor_size, data_size)].into_iter();
    let dimensions = dimensions.filter(|&(.., size)| size > 1).map(|(name, stride, size)| {
        json!({"parallelism": name, "ranks": (0..size).map(|index| index * stride).collect_vec()})
    });
    let parameters = (0..LAYER_COUNT).filter(|_| tensor_size > 1).flat_map(|layer| {
        [
            json!({"name": format!("layers.{layer}.up.weight"), "axis": 0, "blocks": model.block_count}),
            json!({"name": format!("layers.{layer}.down.weight"), "axis": 1, "blocks": 1}),
        ]
    });
    assert_eq!(recovered["stages"], json!(stages));
    assert_eq!(recovered["micro_batches"], micro_batch_count);
    assert_eq!(recovered["dimensions"], Value::from_iter(dimensions));
    assert_eq!(recovered["parameters"], Value::from_iter(parameters));
}

proptest! {
    #![proptest_config(Config { cases: 12, rng_seed: RngSeed::Fixed(18), failure_persistence: None, max_shrink_iters: 0, ..Config::default() })]

    #[test]
    fn a_random_layout_is_recovered(model in generate_model(), layout in generate_layout()) {
        prop_assume!(Layout { is_strided: false, ..layout } != SINGLE);
        let [target, reference] = [layout, SINGLE].map(|layout| record_job(model, layout, None, true));
        let report = compare(target.path(), reference.path(), DEFAULT);
        prop_assert!(is_equivalent(&report), "{}", report);
        prop_assert_eq!(&report["layout"]["local_calls"], 0);
        check_recovered_layout(&report["layout"]["run"], model, layout);
        check_recovered_layout(&report["layout"]["reference"], model, SINGLE);
    }

    #[test]
    fn two_random_layouts_are_equivalent(
        model in generate_model(),
        layouts in [generate_layout(), generate_layout()],
        has_values in any::<bool>(),
    ) {
        // With equal shapes on every rank, a strided batch is another batch.
        prop_assume!(layouts[0].data_size != layouts[1].data_size || layouts[0].is_strided == layouts[1].is_strided);
        let [target, reference] = layouts.map(|layout| record_job(model, layout, None, has_values));
        let report = compare(target.path(), reference.path(), DEFAULT);
        prop_assert!(is_equivalent(&report), "{}", report);
    }

    #[test]
    fn a_fault_in_a_random_layout_is_located_and_named(
        model in generate_model(),
        layout in generate_layout(),
        fault in prop::sample::select(&[
            Fault::MissingAllReduce,
            Fault::BiasOnEveryRank,
            Fault::SwappedShards,
            Fault::SummedGradient,
            Fault::ScaledShard,
        ][..]),
    ) {
        let Layout { tensor_size, data_size, stage_count, .. } = layout;
        prop_assume!(if fault == Fault::SummedGradient { data_size > 1 } else { tensor_size > 1 });
        // Only shards of one shape can be swapped.
        let inner_size = if fault == Fault::SwappedShards { 12 } else { model.inner_size };
        let model = Model { inner_size, ..model };
        let (target, reference) = (record_job(model, layout, Some(fault), true), record_job(model, SINGLE, None, true));
        let report = compare(target.path(), reference.path(), DEFAULT);
        let layer = LAYER_COUNT / stage_count - 1;
        let (call, name) = match fault {
            Fault::MissingAllReduce => (format!("Module.layers.{layer}.down.Row.forward.0"), json!("missing_all_reduce")),
            Fault::BiasOnEveryRank => (format!("Module.layers.{layer}.Block.forward.0"), json!("bias_on_every_rank")),
            Fault::SwappedShards => (format!("Module.layers.{layer}.up.Column.forward.0"), json!("swapped_shards")),
            Fault::SummedGradient => (format!("Tensor.add_.{layer}.forward"), json!("summed_gradient")),
            Fault::ScaledShard => (format!("Module.layers.{layer}.up.Column.forward.0"), Value::Null),
        };
        let first = &report["first_divergence"];
        prop_assert_eq!((&first["op_name"], &first["parallel_fault"]), (&json!(call), &name), "{}", report);
        let stage_size = tensor_size * data_size;
        let holders = ((stage_count - 1) * stage_size..stage_count * stage_size).filter(|rank| match fault {
            Fault::ScaledShard => rank % tensor_size == tensor_size - 1,
            Fault::SwappedShards => 2 * (rank % tensor_size) + 1 != tensor_size,
            _ => true,
        });
        let holders = holders.map(|rank| rank as u64).collect_vec();
        prop_assert_eq!(&first["rank"], holders[0]);
        prop_assert_eq!(list_ranks_with_error(&report), holders);
    }
}

#[test]
fn statistics_show_a_missing_all_reduce() {
    let target = record_job(MODEL, TENSOR_PARALLEL, Some(Fault::MissingAllReduce), false);
    let report = compare(target.path(), record_job(MODEL, SINGLE, None, false).path(), DEFAULT);
    assert_eq!(format_verdict(&report), "Module.layers.1.down.Row.forward.0 parallel");
}

#[test]
fn runs_of_one_layout_are_not_merged() {
    let target = record_job(Model { inner_size: 14, ..MODEL }, TENSOR_PARALLEL, None, true);
    let report =
        compare(target.path(), record_job(MODEL, TENSOR_PARALLEL, None, true).path(), DEFAULT);
    assert_eq!((&report["layout"], &report["outcome"]), (&Value::Null, &json!("diverged")));
}

#[test]
fn a_missing_rank_leaves_no_answer() {
    for rank in 0..3 {
        let target = record_job(MODEL, Layout { tensor_size: 3, ..SINGLE }, None, true);
        fs::remove_dir_all(target.path().join(format!("step0/rank{rank}"))).unwrap();
        let report = compare_with_single(&target);
        assert_eq!(format_verdict(&report), "incomplete");
        assert_eq!(report["summary"][0]["inner"]["values"]["ranks"], rank.to_string());
        assert_eq!(report["layout"]["run"]["description"][0]["id"], "compare.layout.unknown");
        assert_eq!(report["layout"]["unmerged"][0], "Module.layers.0.up.Column.forward.0 weight");
    }
}

#[test]
fn shapes_that_no_layout_explains_leave_no_answer() {
    let report = compare_with_single(&record_job(
        Model { inner_size: 14, ..MODEL },
        TENSOR_PARALLEL,
        None,
        true,
    ));
    assert_eq!(format_verdict(&report), "incomplete");
    assert_eq!(report["summary"][0]["inner"]["id"], "compare.layout.unmerged");
    assert_eq!(report["layout"]["unmerged"][0], "Module.layers.0.up.Column.forward.0 weight");
}

#[test]
fn a_truncated_shard_is_reported_and_not_blamed() {
    let target = record_job(MODEL, TENSOR_PARALLEL, None, true);
    let name = "step0/rank1/dump_tensor_data/Module.layers.0.up.Column.forward.0.output.0.npy";
    fs::File::options().write(true).open(target.path().join(name)).unwrap().set_len(200).unwrap();
    let report = compare_with_single(&target);
    assert_eq!(format_verdict(&report), "incomplete");
    assert!(report["problems"].to_string().contains(name), "{}", report["problems"]);
}

#[test]
fn a_recorded_mindspore_job_is_merged_with_and_without_its_graphs() {
    let without_graphs = copy_dump(&unpack_sharded_dumps(), |path| !is_graph_file(path));
    for directory in [&unpack_sharded_dumps(), without_graphs.path()] {
        let compare_run =
            |name: &str| compare(&directory.join(name), &directory.join("single"), DEFAULT);
        let report = compare_run("sharded");
        assert_eq!(format_verdict(&report), "close");
        assert_eq!(
            report["layout"]["run"]["dimensions"],
            json!([{"parallelism": "tensor", "ranks": [0, 1]}])
        );
        for (name, scope, fault) in
            [("unreduced", "down", "missing_all_reduce"), ("swapped", "up", "swapped_shards")]
        {
            let first = &compare_run(name)["first_divergence"];
            assert_eq!(first["op_name"], format!("Default_network-Mlp_{scope}-Linear_MatMul-op0"));
            assert_eq!((&first["parallel_fault"], &first["iteration"]), (&json!(fault), &json!(0)));
        }
    }
}
