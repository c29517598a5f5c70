//! The states of nodes, and the path of the focus.

use crate::support::{OpenStep, format_edges};
use dump_analysis::model::{ModelMarks, build_diagram};
use dump_api::{Float, ModelDiagram, ModelMark, ModelQuery, ModelState};
use dump_store::TaskContext;
use dump_testkit::script::create_scripted_dump;
use dump_testkit::unpack_demo_dumps;
use itertools::Itertools;

fn list_call_marks(diagram: &ModelDiagram) -> Vec<ModelMark> {
    diagram.nodes.iter().filter(|node| node.tensor.is_some()).map(|node| node.mark).collect()
}

fn list_call_states(diagram: &ModelDiagram) -> Vec<ModelState> {
    list_call_marks(diagram).into_iter().map(|mark| mark.state).collect()
}

#[test]
fn only_a_call_with_known_finite_inputs_is_an_origin() {
    use ModelState::{Finite, Inf, InfOrigin, Nan, NanOrigin, NegInf};
    for (script, expected) in [
        ("Exp 1 99 > 3 inf; Neg 3 inf > 4 inf; Sin 4 inf > 1 nan", &[InfOrigin, Inf, Nan][..]),
        ("Add 1 | -inf > -inf; Softmax -inf > nan", &[NegInf, NanOrigin]),
        ("Sqrt > nan; Abs > 1", &[Nan, Finite]),
        ("AllReduce 1 2 > nan 4", &[Nan]),
    ] {
        let diagram = OpenStep::from_script(script).draw(&ModelQuery::default());
        assert_eq!(list_call_states(&diagram), expected, "{script}");
    }
}

#[test]
fn magnitude_omits_masks_and_integers() {
    let step = OpenStep::from_script("Abs > 2 -8; Add > 3 -1e9; Argmax > i32 700");
    let graph = step.create_graph();
    let diagram =
        build_diagram(&graph, &ModelMarks::load_magnitudes(&graph), &ModelQuery::default());
    let values = list_call_marks(&diagram).into_iter().map(|mark| mark.value).collect_vec();
    assert_eq!(values, [Some(Float(8.0)), Some(Float(3.0)), None]);
    assert_eq!(diagram.value_range, Some((3.0, 8.0)));
}

#[test]
fn scope_is_verified_only_if_all_its_calls_are() {
    use ModelState::{Mismatched, Unknown, Verified};
    for (script, expected) in [
        ("Neg 1 2 > -1 -2", Verified),
        ("Neg 1 2 > -1 -2; Custom 3 > 4", Unknown),
        ("Neg 1 2 > -1 -3; Custom 3 > 4", Mismatched),
    ] {
        let dump = create_scripted_dump(script);
        let step = OpenStep::open(dump.path(), 0);
        let graph = step.create_graph();
        let marks = ModelMarks::load_verification(&graph, 0, &TaskContext::default()).unwrap();
        assert_eq!(build_diagram(&graph, &marks, &ModelQuery::default()).mark.state, expected);
    }
}

#[test]
fn path_of_any_affected_call_runs_from_the_origin_to_the_loss() {
    let step = OpenStep::open(&unpack_demo_dumps().join("nan"), 2);
    let overview = step.draw(&ModelQuery::default());
    let head = overview.nodes.iter().find(|node| node.label == "head").unwrap();
    for focus in [overview.mark.tensor, head.tensor] {
        let mlp = overview.nodes.iter().find(|node| node.label == "mlp").unwrap();
        let diagram =
            step.draw(&ModelQuery { focus, open: mlp.id.clone(), ..ModelQuery::default() });
        let path = format_edges(&diagram, |edge| edge.is_on_path);
        let to_loss =
            "mlp→head head→SoftmaxCrossEntropyWithLogits SoftmaxCrossEntropyWithLogits→ReduceMean";
        assert_eq!(path, format!("{to_loss} Exp→Div Div→Mul Mul→down"));
    }
}

#[test]
fn stale_ids_and_indices_are_ignored() {
    let step = OpenStep::from_script("Abs 1 2 > 3 4; Abs 3 4 > 5 6; Abs 5 6 > 7 8");
    let expected = step.draw(&ModelQuery::default());
    let focus = "00000000000000ff-o0".parse().ok();
    let query = ModelQuery {
        focus,
        open: "x,:,1:y".to_owned(),
        closed: ",0".to_owned(),
        ..ModelQuery::default()
    };
    assert_eq!(step.draw(&query), expected);
    let diagram = step.draw(&ModelQuery { open: format!("{}:99", expected.nodes[1].id), ..query });
    assert_eq!(diagram.nodes[1].members.as_ref().unwrap().shown_index, 2);
}
