//! The scopes that calls are drawn in.

use crate::support::{OpenStep, format_edges, format_outline, write_chain};
use dump_analysis::model::search_calls;
use dump_api::{ModelEdgeBasis, ModelNodeKind, ModelQuery, PageQuery};
use dump_core::model::Phase;
use dump_testkit::{get_shared_path, unpack_demo_dumps};
use itertools::Itertools;

fn format_forward_pass(script: &str) -> String {
    format_outline(&OpenStep::from_script(script).draw_phase(Phase::Forward, 0).nodes)
}

/// The compiler names most of layer 1 after layer 0, and every `Add` after the first norm.
#[test]
fn each_layer_of_a_compiled_transformer_has_the_modules_of_its_script() {
    let norm = "(Square ReduceMean Add Rsqrt Mul Mul)";
    let rotation = "Mul Split Neg Concat Mul Add";
    let heads = "Reshape Transpose ExpandDims Tile Reshape";
    let attention = format!(
        "(wq Reshape Transpose rotary({rotation} {rotation}) wk {heads} BatchMatMul Mul Add \
         Softmax wv {heads} BatchMatMul Transpose Reshape wo)"
    );
    let expected = format!(
        "Reshape Gather layers×2(attention_norm{norm} attention{attention} Add mlp_norm{norm} \
         mlp(gate Sigmoid Mul up Mul down) Add) final_norm{norm} head LogSoftmax Reshape GatherD \
         Neg Reshape Mul ReduceSum ReduceSum Div"
    );
    let step = OpenStep::open_llama();
    // `Split` has no scope at all in layer 1, so it is drawn before the module that reads it.
    let without_splits = |outline: &str| outline.replace(" Split", "");
    assert_eq!(format_outline(&step.draw_phase(Phase::Forward, 0).nodes), expected);
    let second_layer = format_outline(&step.draw_phase(Phase::Forward, 1).nodes);
    assert_eq!(without_splits(&second_layer), without_splits(&expected));
    let hits =
        search_calls(&step.create_graph(), "layers.1 softmax train.py:79", PageQuery::default());
    let names = hits.unwrap().items.into_iter().map(|hit| hit.name.to_string());
    assert_eq!(names.collect_vec()[0], "layers.1.attention › Softmax");
}

#[test]
fn first_view_opens_the_forward_pass_down_to_one_layer() {
    let diagram = OpenStep::open_llama().draw(&ModelQuery::default());
    let phases = diagram.nodes.iter().filter(|node| node.depth == 0);
    assert_eq!(
        phases.map(|node| (node.phase, node.is_open)).collect_vec(),
        [
            (Some(Phase::Forward), true),
            (Some(Phase::Backward), false),
            (Some(Phase::Optimizer), false),
            (None, false)
        ]
    );
    let layer = "layers×2(attention_norm attention Add mlp_norm mlp Add)";
    assert!(format_outline(&diagram.nodes).contains(layer));
    let edges = format_edges(&diagram, |edge| edge.basis == ModelEdgeBasis::Graph);
    let layer_edges = "Gather→attention_norm attention_norm→attention Gather→Add attention→Add \
                       Add→mlp_norm mlp_norm→mlp Add→Add mlp→Add";
    assert!(edges.contains(layer_edges), "{edges}");
}

#[test]
fn query_key_and_value_are_side_by_side() {
    let diagram = OpenStep::open_llama().draw_phase(Phase::Forward, 0);
    let projections =
        diagram.nodes.iter().filter(|node| ["wq", "wk", "wv"].contains(&&*node.label));
    let tops = projections.map(|node| node.bounds.y).collect_vec();
    assert_eq!(tops, [tops[0]; 3]);
}

#[test]
fn diagram_is_the_same_in_every_iteration() {
    let [first, second] = [0, 1].map(|iteration| {
        OpenStep::open(&unpack_demo_dumps().join("healthy"), iteration)
            .draw_phase(Phase::Backward, 0)
    });
    assert_eq!(first.edges, second.edges);
}

#[test]
fn repeated_calls_fold_unless_they_are_few_parallel_branches() {
    let chain = |names: &str| write_chain(names.split(' '));
    let branches = |count| (1..=count).map(|n| format!("Neg {n}.5 1 > -{n}.5 -1")).join(";");
    for (script, expected) in [
        (chain("Abs Sub Mul Sub Mul Sub Mul Neg"), "Abs ×3(Sub Mul) Neg"),
        (chain("Sub Mul Sub Mul"), "Sub Mul Sub Mul"),
        (chain("Abs Abs Abs Neg Abs Abs Abs Neg Abs Abs Abs Neg"), "×3(Abs×3(Abs) Neg)"),
        (branches(3), "Neg Neg Neg"),
        (branches(5), "Neg×5(Neg)"),
    ] {
        assert_eq!(format_forward_pass(&script), expected);
    }
}

#[test]
fn each_invocation_of_a_hooked_module_is_a_node() {
    let script = "Module.cell.Rnn.forward.0 1 2 > 3 4; Module.head.Linear.forward.0 3 4 > 5 6; \
                  Module.cell.Rnn.forward.1 5 6 > 7 8";
    let diagram = OpenStep::from_script(script).draw(&ModelQuery::default());
    assert_eq!(format_outline(&diagram.nodes), "cell head cell");
    assert_eq!(format_edges(&diagram, |_| true), "cell→head head→cell");
}

#[test]
fn link_across_an_unrecorded_rearrangement_is_a_guess() {
    let script = "Torch.sin.0.forward 1 2 > 0.8 0.9; Torch.cos.0.forward 1 3 > 0.5 -0.99; \
                  Torch.matmul.0.forward 0.8 0.9 | 0.5 -0.99 0.5 -0.99 > 4 5";
    let diagram = OpenStep::from_script(script).draw(&ModelQuery::default());
    assert_eq!(
        format_edges(&diagram, |edge| edge.basis == ModelEdgeBasis::Fingerprint),
        "sin→matmul"
    );
    assert_eq!(format_edges(&diagram, |edge| edge.basis == ModelEdgeBasis::Guess), "cos→matmul");
}

#[test]
fn wide_scope_is_split_into_ranges_that_hold_every_call() {
    let script = write_chain((0..200).map(|index| format!("Op{index}")));
    let diagram = OpenStep::from_script(&script).draw(&ModelQuery::default());
    let ranges =
        diagram.nodes.iter().filter(|node| node.kind == ModelNodeKind::Range).collect_vec();
    assert_eq!(ranges.iter().map(|node| node.call_count).collect_vec(), [40; 5]);
    assert_eq!(ranges[1].label, "Op40 … Op79");
    assert_eq!(diagram.edges.len(), 4);
}

#[test]
#[ignore = "reads ../shared"]
fn recorded_models_read_as_their_scripts() {
    for (path, iteration, expected) in [
        (
            "old-version/2.7.1",
            0,
            "_backbone(conv1 relu pool conv2 ReLU MaxPool flatten fc(MatMul BiasAdd)) _loss_fn",
        ),
        (
            "control-flow-nan",
            2,
            "ReduceSum Greater MatMul Tanh ×4(Less Sub Sqrt Mul Add) Less ReduceMean",
        ),
        ("msprobe/pytorch-tensor-healthy", 0, "fc1 act add log fc2 add softmax mse_loss"),
        ("msprobe/pipeline-healthy", 0, "×2(fc tanh add sqrt send)"),
    ] {
        let step = OpenStep::open(&get_shared_path(&format!("dumps/{path}")), iteration);
        assert_eq!(format_outline(&step.draw_phase(Phase::Forward, 0).nodes), expected);
    }
}
