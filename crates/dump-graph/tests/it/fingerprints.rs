//! Kernel dumps with no graph files.

use crate::support::link_step;
use dump_graph::{LinkBasis, OutputUse};
use dump_store::TaskContext;
use dump_testkit::Dump;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const NAN: f32 = f32::NAN;

#[test]
fn an_input_is_linked_to_the_output_that_it_equals_in_any_shape() {
    let dump = Dump::default();
    dump.write_call("Exp.Default_Exp-op0", &[&[0.1, 0.2]], &[1.1, 1.2]);
    dump.write_tensor("Neg.Default_Neg-op0", "input.0", &[2, 1], &[1.1, 1.2]);
    dump.write_tensor("Neg.Default_Neg-op0", "output.0", &[2, 1], &[-1.1, -1.2]);
    dump.write_tensor("Parameter.inputs0", "output.0", &[2], &[0.1, 0.2]);
    let linked = link_step(dump.path(), 0);
    assert_eq!(linked.list_sources("Exp-op0"), ["batch inputs0?"]);
    assert_eq!(linked.list_sources("Neg-op0"), ["Exp-op0"]);
    assert_eq!(linked.list_results(), ["Neg-op0"]);
}

#[test]
fn tensors_that_are_all_nan_give_a_guess_and_candidates() {
    let dump = Dump::default();
    dump.write_call("Log.Default_Log-op0", &[&[-1.0, -2.0]], &[NAN; 2]);
    dump.write_call("Sqrt.Default_Sqrt-op0", &[&[-3.0, -4.0]], &[NAN; 2]);
    dump.write_call("Add.Default_Add-op0", &[&[NAN; 2], &[NAN; 2]], &[NAN; 2]);
    let linked = link_step(dump.path(), 0);
    assert_eq!(linked.list_sources("Add-op0"), ["Sqrt-op0?", "Log-op0?"]);
    let first = &linked.dataflow().get_inputs(linked.find_call("Add-op0"))[0];
    assert_eq!(linked.dataflow().get_candidates(first), [linked.find_output("Log-op0").id()]);
    assert_eq!(linked.list_results(), ["Add-op0"]);
}

#[test]
fn nothing_is_linked_to_uninitialized_memory_and_an_update_shows_its_result() {
    let dump = Dump::default();
    dump.write_call("Exp.Default_Exp-op0", &[&[0.1, 0.2]], &[1.1, 1.2]);
    dump.write_call("Adam.Default_Adam-op0", &[&[0.7, 0.9]], &[1.1, 1.2]);
    dump.write_call("Neg.Default_Neg-op0", &[&[1.1, 1.2]], &[-1.1, -1.2]);
    dump.write_tensor("Parameter.fc", "output.0", &[2], &[0.7, 0.9]);
    let linked = link_step(dump.path(), 0);
    assert_eq!(linked.list_sources("Neg-op0"), ["Exp-op0"]);
    assert_eq!(linked.list_sources("Adam-op0"), ["state fc"]);
    assert_eq!(
        linked.dataflow().get_output_use(linked.find_output("Adam-op0").id()),
        OutputUse::Unused
    );
}

#[test]
fn batch_norm_writes_its_moving_mean_only_in_training() {
    for (training, expected) in [(1.0, "state bn"), (0.0, "batch bn?")] {
        let dump = Dump::default();
        let inputs: [&[f32]; 6] = [&[0.1], &[0.2], &[0.3], &[0.4], &[0.6], &[training]];
        dump.write_call("BatchNorm.Default_BatchNorm-op0", &inputs, &[0.7]);
        dump.write_tensor("BatchNorm.Default_BatchNorm-op0", "output.1", &[1], &[NAN]);
        dump.write_tensor("Parameter.bn", "output.0", &[1], &[0.4]);
        let linked = link_step(dump.path(), 0);
        assert_eq!(linked.list_sources("BatchNorm-op0")[3], expected);
        assert_eq!(linked.list_results(), ["BatchNorm-op0"]);
    }
}

#[test]
fn content_distinguishes_what_statistics_cannot() {
    let dump = Dump::default();
    dump.write_call("Exp.Default_Exp-op0", &[&[0.1, 0.2]], &[1.5, 2.5]);
    dump.write_call("ReverseV2.Default_ReverseV2-op0", &[&[1.5, 2.5]], &[2.5, 1.5]);
    dump.write_call("Neg.Default_Neg-op0", &[&[1.5, 2.5]], &[-1.5, -2.5]);
    let linked = link_step(dump.path(), 0);
    let guess = &linked.dataflow().get_inputs(linked.find_call("Neg-op0"))[0];
    assert_eq!(linked.format_source(guess), "ReverseV2-op0?");
    let confirmed = dump_graph::confirm_link(
        linked.graph.store(),
        linked.graph.step(),
        linked.dataflow(),
        guess,
        &TaskContext::default(),
    )
    .unwrap();
    assert_eq!(
        (&*linked.format_source(&confirmed), confirmed.basis),
        ("Exp-op0", LinkBasis::Content)
    );
}

proptest! {
    #![proptest_config(Config {
        cases: 24, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn statistics_alone_recover_a_random_graph(
        producers in prop::collection::vec(any::<[prop::sample::Index; 2]>(), 1..60),
    ) {
        let mut csv = String::from(
            "Op Type,Op Name,Task ID,Stream ID,Timestamp,IO,Slot,Data Size,Data Type,Shape,\
             Max Value,Min Value,L2Norm Value\n",
        );
        let mut clock = 1_700_000_000_000_000u64;
        let mut row = |op: usize, io: &str, slot: usize, value: usize| {
            clock += 10;
            let numbers = format!("{value}.3,-0.7,{value}.9");
            csv += &format!("Add,Default_Add-op{op},0,0,{clock},{io},{slot},16,float32,\"(4)\",{numbers}\n");
        };
        row(0, "output", 0, 0);
        for (op, producers) in (1..).zip(&producers) {
            (0..2).for_each(|slot| row(op, "input", slot, producers[slot].index(op)));
            row(op, "output", 0, op);
        }
        let dump = Dump::default();
        dump.write_file("rank_0/Net/0/0/statistic.csv", csv);
        let linked = link_step(dump.path(), 0);
        for (op, producers) in (1..).zip(&producers) {
            let expected = producers.map(|producer| format!("Add-op{}", producer.index(op)));
            prop_assert_eq!(linked.list_sources(&format!("Add-op{op}")), expected);
        }
    }
}
