//! Dumps of API calls and modules.

use crate::support::{LinkedStep, link_all_steps, link_step};
use dump_core::model::Phase;
use dump_graph::OutputUse;
use dump_testkit::script::create_scripted_dump;
use dump_testkit::{Dump, get_shared_path};
use itertools::Itertools;

/// Links entries of the form `(key, inputs, output, parent)`, in which a number stands for a tensor.
fn link_entries(entries: &[(&str, &[f64], f64, &str)]) -> LinkedStep {
    let tensor = |&value: &f64| {
        let numbers = format!(r#""Max": {value}, "Min": {}, "Mean": 0, "Norm": {value}"#, -value);
        format!(r#"{{"type": "torch.Tensor", "dtype": "torch.float32", "shape": [2], {numbers}}}"#)
    };
    let mut data = entries.iter().map(|(key, inputs, output, _)| {
        let (inputs, output) = (inputs.iter().map(tensor).join(", "), tensor(output));
        format!(r#""{key}": {{"input_args": [{inputs}], "output": [{output}]}}"#)
    });
    let mut parents = entries.iter().map(|(key, .., parent)| format!(r#""{key}": "{parent}""#));
    let dump = Dump::default();
    dump.write_file("step0/rank0/dump.json", format!(r#"{{"data": {{{}}}}}"#, data.join(", ")));
    dump.write_file("step0/rank0/construct.json", format!("{{{}}}", parents.join(", ")));
    link_step(dump.path(), 0)
}

#[test]
fn a_module_reads_what_came_before_it_and_repeats_what_ran_inside() {
    let (nan, module) = (f64::NAN, "Module.layers.3.act.Tanh.forward.0");
    let linked = link_entries(&[
        ("Torch.log.0.forward", &[1.0], nan, ""),
        ("Torch.tanh.0.forward", &[nan], nan, module),
        (module, &[nan], nan, ""),
        ("Torch.neg.0.forward", &[nan], nan, ""),
    ]);
    assert_eq!(linked.list_sources(module), ["Torch.log.0.forward?"]);
    assert_eq!(linked.list_sources("neg.0.forward"), ["Torch.tanh.0.forward?"]);
    let inner = linked.find_output("tanh.0.forward");
    assert_eq!(linked.dataflow().get_original(linked.find_output(module).id()), Some(inner.id()));
    assert_eq!(linked.dataflow().get_output_use(linked.find_output(module).id()), OutputUse::Read);
    assert_eq!(linked.list_results(), ["Torch.neg.0.forward"]);
    let structure = linked.structure();
    assert_eq!(
        (structure.get_scope(inner.call()), structure.get_layer(inner.call())),
        ("layers/3/act", Some(3))
    );
    assert_eq!(structure.get_micro_step(inner.call()), None);
}

#[test]
fn an_api_call_is_named_after_its_module_in_both_passes() {
    let module = "Module.layers.3.fc.Linear.forward.0";
    let linked = link_entries(&[
        ("Functional.linear.0.forward", &[1.0], 2.0, module),
        (module, &[1.0], 2.0, ""),
        ("Torch.neg.0.forward", &[2.0], 3.0, ""),
        ("Functional.linear.0.backward", &[4.0], 5.0, ""),
    ]);
    let calls = linked.graph.step().table.calls();
    let names = calls.map(|call| linked.structure().get_readable_name(call).to_string());
    assert_eq!(
        names.collect_vec(),
        ["layers.3.fc › linear", "layers.3.fc › Linear", "neg", "layers.3.fc › linear (backward)"]
    );
}

#[test]
fn phases_and_micro_steps_follow_from_the_module_tree() {
    let linked = link_entries(&[
        ("Module.fc.Linear.forward.0", &[1.0], 2.0, ""),
        ("Module.fc.Linear.forward.1", &[3.0], 4.0, ""),
        ("Module.fc.Linear.forward.2", &[1.0], 2.0, "Module.fc.Linear.backward.0"),
        ("Module.fc.Linear.backward.0", &[5.0], 6.0, ""),
        ("Module.fc.Linear.backward.1", &[7.0], 8.0, ""),
        ("Distributed.all_reduce.0.forward", &[8.0], 8.5, ""),
        ("Tensor.add_.0.forward", &[9.0, 8.0], 10.0, "optimizer"),
    ]);
    let (structure, calls) = (linked.structure(), linked.graph.step().table.calls());
    let found =
        calls.map(|call| (structure.get_phase(call).unwrap(), structure.get_micro_step(call)));
    let expected = [
        (Phase::Forward, Some(0)),
        (Phase::Forward, Some(1)),
        (Phase::Recomputed, None),
        (Phase::Backward, Some(0)),
        (Phase::Backward, Some(1)),
        (Phase::Backward, None),
        (Phase::Optimizer, None),
    ];
    assert_eq!(found.collect_vec(), expected);
}

#[test]
fn a_model_that_runs_twice_for_one_loss_has_no_micro_steps() {
    let model = "Module.fc.Linear.forward.0 1 > 2; Module.fc.Linear.forward.1 3 > 4";
    let backward = "Module.fc.Linear.backward.1 5 > 6; Module.fc.Linear.backward.0 7 > 8";
    for once_per_step in [
        "Torch.dot.0.forward 2 | 4 > 8; Torch.dot.0.backward 1 > 7 | 5",
        "Module.fc.Linear.parameters_grad > 9",
    ] {
        let dump = create_scripted_dump(&format!("{model}; {once_per_step}; {backward}"));
        let linked = link_step(dump.path(), 0);
        assert_eq!(linked.structure().get_micro_step(linked.find_call("forward.1")), None);
    }
}

#[test]
#[ignore = "reads ../shared"]
fn real_runs_are_linked_to_their_lines_and_parameters() {
    for task in ["statistics", "tensor"] {
        let torch = link_step(&get_shared_path(&format!("dumps/msprobe/pytorch-{task}-nan")), 1);
        let (structure, log) = (torch.structure(), torch.find_call("log.0.forward"));
        assert_eq!(torch.list_sources("log.0.forward"), ["Torch.add.0.forward"]);
        assert_eq!(
            torch.list_sources("linear.0.forward"),
            ["unknown", "state fc1.weight", "state fc1.bias"]
        );
        assert!(structure.get_source(log).unwrap().frame.code.contains("log"));
        assert_eq!(structure.get_forward_call(torch.find_call("log.0.backward")), Some(log.id()));
        assert_eq!(torch.list_sources("add_.1.forward")[0], "state fc1.weight");

        let mindspore =
            link_step(&get_shared_path(&format!("dumps/msprobe/mindspore-{task}-nan")), 1);
        assert_eq!(
            mindspore.list_sources("MatMul.1.forward"),
            ["Functional.log.0.forward", "state fc2.weight"]
        );
        let update = mindspore.find_call("Momentum.0.forward");
        assert_eq!(mindspore.structure().get_phase(update), Some(Phase::Optimizer));
    }
    for stage in link_all_steps(&get_shared_path("dumps/msprobe/pipeline-healthy")) {
        let micro_step = |name| stage.structure().get_micro_step(stage.find_call(name));
        assert_eq!(["linear.0.forward", "linear.1.backward"].map(micro_step), [Some(0), Some(1)]);
    }
}

#[test]
#[ignore = "reads ../shared"]
fn the_stacks_and_module_trees_of_the_samples_open() {
    let steps = link_all_steps(&get_shared_path("samples/msprobe"));
    let described = |linked: &&LinkedStep| {
        assert_eq!(linked.structure().list_errors(), []);
        linked.graph.step().table.calls().any(|call| linked.structure().get_source(call).is_some())
    };
    assert!(steps.iter().filter(described).count() >= 4);
}
