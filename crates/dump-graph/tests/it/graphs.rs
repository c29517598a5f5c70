//! Kernel dumps that MindSpore wrote.

use crate::support::{LinkedStep, format_call, link_all_steps, link_step};
use dump_core::model::Phase;
use dump_graph::{LinkBasis, LinkSource, OutputUse};
use dump_testkit::{copy_dump, encode_f32, encode_npy, get_shared_path, unpack_demo_dumps};
use std::path::Path;

#[test]
fn the_graph_names_outputs_weights_the_batch_and_constants() {
    let nan = link_step(&unpack_demo_dumps().join("nan"), 2);
    assert_eq!(
        nan.list_sources("Gather-op0")[..3],
        ["state embedding", "batch inputs0", "constant"]
    );
    assert_eq!(nan.list_sources("Div-op0"), ["Exp-op0", "Add-op2"]);
    let readers = nan.dataflow().iter_readers(nan.find_output("Exp-op0").id());
    let readers = readers.map(|input| nan.graph.get_call(input.call).op_type());
    assert_eq!(readers.collect::<Vec<_>>(), ["Add", "Div", "Mul"]);
    assert_eq!(nan.list_results(), ["ReduceMean-op0"]);

    let update = nan.find_call("ApplyMomentum-op0");
    let weight = &nan.dataflow().get_inputs(update)[0];
    let LinkSource::State { variable, writer: None } = weight.source else { panic!("{weight:?}") };
    assert!(weight.is_overwritten && weight.get_dumped_value().is_none());
    assert_eq!(nan.dataflow().get_variable(variable).writers, [update.id()]);
    assert!(nan.dataflow().get_variable(variable).saved_tensor.is_some());
}

#[test]
fn a_renumbered_operator_is_a_guess_until_its_inputs_confirm_it() {
    let guesses = |path: &Path| {
        let sources = link_step(path, 0).list_sources("mlp-Mlp_AddN-op0");
        sources.iter().map(|source| source.ends_with('?')).collect::<Vec<_>>()
    };
    let nan = unpack_demo_dumps().join("nan");
    assert_eq!(guesses(&nan), [false, false]);
    assert_eq!(guesses(copy_dump(&nan, |name| !name.contains(".input.")).path()), [true, true]);
}

#[test]
fn a_call_has_its_line_its_settings_and_its_backward_calls() {
    let nan = link_step(&unpack_demo_dumps().join("nan"), 2);
    let (structure, exp) = (nan.structure(), nan.find_call("Exp-op0"));
    let source = structure.get_source(exp).unwrap();
    assert!(source.frame.file.ends_with("train.py"));
    assert_eq!((source.frame.line, &*source.frame.code), (44, "e = ops.exp(h)"));
    assert_eq!(structure.get_scope(exp), "network-TinyGpt/mlp-Mlp");
    assert_eq!(structure.get_full_name(exp), "Default/network-TinyGpt/mlp-Mlp/Exp-op0");

    let [gradient] = structure.iter_backward_calls(exp.id()).collect::<Vec<_>>()[..] else {
        panic!()
    };
    let gradient = nan.graph.get_call(gradient);
    assert_eq!(structure.get_forward_call(gradient), Some(exp.id()));
    assert_eq!(structure.get_source(gradient), Some(source));
    let phases =
        [exp, gradient, nan.find_call("ReduceSum-op0"), nan.find_call("ApplyMomentum-op0")];
    let expected = [Phase::Forward, Phase::Backward, Phase::Backward, Phase::Optimizer];
    assert_eq!(phases.map(|call| structure.get_phase(call)), expected.map(Some));
}

#[test]
fn any_one_graph_file_or_none_gives_the_settings() {
    for kept in [".pb", ".ir", "order_graph_0.csv", "nothing"] {
        let keep = |name: &str| name.contains("/0/0/") || name.ends_with(kept);
        let healthy = link_step(copy_dump(&unpack_demo_dumps().join("healthy"), keep).path(), 0);
        let (structure, norm) = (healthy.structure(), healthy.find_call("LayerNorm-op0"));
        let epsilon =
            structure.list_attributes(norm).into_iter().find(|found| found.name == "epsilon");
        assert_eq!(epsilon.map(|found| found.value).as_deref(), Some("1e-5"), "{kept}");
        assert_eq!(structure.get_scope(norm), "network-TinyGpt/norm-LayerNorm", "{kept}");
        assert_eq!(structure.get_source(norm).is_some(), kept.starts_with('.'), "{kept}");
        assert_eq!(healthy.list_sources("Softmax-op0"), ["Add-op0", "constant"], "{kept}");
    }
}

#[test]
fn a_damaged_graph_file_is_named_and_costs_only_itself() {
    let dump = copy_dump(&unpack_demo_dumps().join("nan"), |name| {
        name.contains("/0/2/") || name.contains("graphs")
    });
    let file = "rank_0/graphs/ms_output_trace_code_graph_0.pb";
    assert_eq!(link_step(dump.path(), 0).structure().list_errors(), []);
    dump.write_file(file, &std::fs::read(dump.path().join(file)).unwrap()[..5000]);
    let nan = link_step(dump.path(), 0);
    let problems = nan.structure().list_errors();
    assert_eq!(problems.iter().map(|problem| &problem.file).collect::<Vec<_>>(), [file]);
    assert_eq!(nan.structure().get_source(nan.find_call("Exp-op0")).unwrap().frame.line, 44);
}

#[test]
fn outputs_alone_are_linked_and_what_is_missing_is_named() {
    let keep = |name: &str| !name.contains(".input.") && !name.contains("/Reshape.");
    let nan = link_step(
        copy_dump(&unpack_demo_dumps().join("nan"), |name| keep(name) && !name.contains("/Exp."))
            .path(),
        2,
    );
    assert_eq!(nan.list_sources("Div-op0"), ["undumped Exp", "Add-op2"]);
    let behind_reshapes = nan.list_sources("BatchMatMul-op0");
    assert!(
        behind_reshapes[..2].iter().all(|name| name.starts_with("MatMul")),
        "{behind_reshapes:?}"
    );
    assert_eq!(
        nan.dataflow().get_output_use(nan.find_output("ReduceMean-op0").id()),
        OutputUse::Result
    );

    let without_graph = link_step(
        copy_dump(&unpack_demo_dumps().join("nan"), |name| keep(name) && name.ends_with(".npy"))
            .path(),
        2,
    );
    assert!(without_graph.list_sources("Div-op0").is_empty());
    assert_eq!(
        without_graph.dataflow().get_output_use(without_graph.find_output("Exp-op0").id()),
        OutputUse::Unknown
    );
}

#[test]
fn an_input_that_differs_from_what_its_producer_wrote_is_marked() {
    let dump = copy_dump(&unpack_demo_dumps().join("healthy"), |name| {
        name.contains("/0/0/") || name.contains("graphs")
    });
    assert!(list_altered_readers(&link_step(dump.path(), 0)).is_empty());
    let healthy = link_step(dump.path(), 0);
    let input = healthy.find_call("Softmax-op0").inputs().next().unwrap();
    let bytes = encode_npy("<f4", &input.shape().unwrap(), &encode_f32(&[0.5; 72]));
    dump.write_file(
        &healthy.graph.step().get_directory(input.call()).format_file_path(input.file()),
        bytes,
    );
    assert_eq!(list_altered_readers(&link_step(dump.path(), 0)), ["Softmax-op0"]);
}

fn list_altered_readers(linked: &LinkedStep) -> Vec<String> {
    let inputs = linked.iter_inputs().filter(|input| input.is_altered);
    inputs.map(|input| format_call(linked.graph.get_call(input.call))).collect()
}

/// How the links by fingerprint alone compare with the graph's links between calls.
#[derive(Debug, Default)]
struct Agreement {
    exact: usize,
    guessed_correctly: usize,
    /// Wrong, but with the right one among the candidates.
    guessed_incorrectly: usize,
    missed: usize,
}

fn compare_links(root: &Path, agreement: &mut Agreement) {
    let without_graph =
        copy_dump(root, |name| !name.contains("graphs/") && !name.contains("execution_order/"));
    for (known, guessed) in link_all_steps(root).iter().zip(link_all_steps(without_graph.path())) {
        let location = format!("{} {}", root.display(), known.graph.step().id);
        assert_eq!(known.structure().list_errors(), [], "{location}");
        assert!(
            list_altered_readers(known).is_empty(),
            "{location}: {:?}",
            list_altered_readers(known)
        );
        for expected in known.iter_inputs().filter(|input| input.basis == LinkBasis::Graph) {
            let Some(tensor) = expected.tensor.map(|id| guessed.graph.get_tensor(id)) else {
                continue;
            };
            let found = guessed.dataflow().find_input(tensor).unwrap();
            let name = tensor.call().op_name();
            let Some(producer) = expected.get_producer() else {
                assert!(
                    !found.is_exact || found.get_producer().is_none(),
                    "{location} {name} {found:?}"
                );
                continue;
            };
            let is_correct = found.source == expected.source;
            assert!(is_correct || !found.is_exact, "{location} {name} {found:?} {expected:?}");
            *match (found.is_exact, is_correct) {
                (true, _) => &mut agreement.exact,
                (_, true) => &mut agreement.guessed_correctly,
                _ if guessed.dataflow().get_candidates(found).contains(&producer) => {
                    &mut agreement.guessed_incorrectly
                }
                _ => &mut agreement.missed,
            } += 1;
        }
    }
}

#[test]
fn an_exact_link_by_fingerprint_is_the_graphs_link() {
    let mut agreement = Agreement::default();
    compare_links(&unpack_demo_dumps().join("healthy"), &mut agreement);
    assert!(agreement.exact > 300 && agreement.missed == 0, "{agreement:?}");
    compare_links(&unpack_demo_dumps().join("nan"), &mut agreement);
}

#[test]
#[ignore = "reads ../shared"]
fn fingerprints_agree_with_the_graph_of_every_real_dump() {
    let mut agreement = Agreement::default();
    let volume = dump_store::Volume::scan(&get_shared_path("dumps")).unwrap();
    let roots = volume.runs().iter().map(|run| &run.root);
    for root in roots.filter(|root| root.join("rank_0/graphs").exists()) {
        compare_links(root, &mut agreement);
        for linked in link_all_steps(root) {
            let kernels =
                linked.graph.step().table.calls().filter(|call| call.op_type() != "Parameter");
            for call in kernels {
                let found = linked.structure().get_node(call);
                assert!(found.is_some(), "{} has no node for {}", root.display(), call.op_name());
            }
        }
    }
    println!("{agreement:?}");
    let Agreement { exact, guessed_correctly, guessed_incorrectly, missed } = agreement;
    assert!(exact > 2000 && 10 * (guessed_incorrectly + missed) < exact + guessed_correctly);
}

#[test]
#[ignore = "reads ../shared"]
fn links_cross_subgraphs_and_loop_iterations() {
    let looped = link_step(&get_shared_path("dumps/control-flow-nan"), 2);
    assert_eq!(looped.list_sources("Tanh-op0"), ["MatMul-op0?"]);
    assert_eq!(looped.list_sources("Default_Mul-op0"), ["Tanh-op0?", "Sqrt-op0"]);
    assert_eq!(looped.list_sources("Default_Mul-op0#2"), ["Mul-op0#1?", "Sqrt-op0#2"]);
    assert_eq!(looped.list_sources("Sub-op0#2"), ["Sub-op0#1?", "constant"]);
    assert_eq!(looped.list_sources("ReduceMean-op0")[0], "Mul-op0#3?");
    assert!(looped.list_results().contains(&"ReduceMean-op0".to_owned()));
}

#[test]
#[ignore = "reads ../shared"]
fn the_gradients_of_a_skipped_step_are_no_results() {
    let skipped = link_step(&get_shared_path("dumps/loss-scale"), 0);
    assert!(skipped.graph.step().table.tensors().any(|tensor| tensor.infer_non_finite().has_any()));
    assert!(skipped.iter_results().all(|tensor| !tensor.infer_non_finite().has_any()));
}

#[test]
fn a_copied_stack_is_unreliable_and_has_the_lines_of_its_neighbors() {
    let nan = link_step(&unpack_demo_dumps().join("nan"), 2);
    let get_lines = |call| {
        let source = nan.structure().get_source(call).unwrap();
        let [producer, consumer] =
            [source.producer, source.consumer].map(|frame| Some(frame?.line));
        (source.frame.line, source.is_reliable, producer, consumer)
    };
    // The three additions are on the lines 32, 61 and 45.
    assert_eq!(get_lines(nan.find_call("Attention_Add-op0")), (32, true, None, None));
    assert_eq!(get_lines(nan.find_call("Attention_Add-op1")), (32, false, Some(34), Some(62)));
    assert_eq!(get_lines(nan.find_call("Attention_Add-op2")), (32, false, Some(44), Some(45)));

    let calls = nan.graph.step().table.calls();
    let sources = calls.filter_map(|call| nan.structure().get_source(call));
    assert!(sources.filter(|source| source.frame.line != 32).all(|source| source.is_reliable));
}
