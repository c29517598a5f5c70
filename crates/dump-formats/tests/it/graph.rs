//! Graph files, and the scopes in operator names.

use crate::support::create_proptest_config;
use dump_core::graph::{Graph, NodeInput, scope};
use dump_formats::graph::{merge_ir, parse_execution_order, parse_ir, parse_pb};
use dump_testkit::{get_shared_path, unpack_demo_dumps, unpack_fused_dumps};
use proptest::prelude::*;
use std::path::Path;
use std::sync::LazyLock;

static GRAPH_FILES: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| {
    let stem = unpack_demo_dumps().join("multi-rank/rank_0/graphs/ms_output_trace_code_graph_0");
    ["pb", "ir"].map(|extension| std::fs::read(stem.with_extension(extension)).unwrap())
});

/// Formats each node with its inputs and source line, which both file formats record.
fn describe_graph(graph: &Graph) -> Vec<String> {
    let describe_input = |source: &NodeInput| match *source {
        NodeInput::Output { node, slot } => format!("%{node}.{slot}"),
        NodeInput::Parameter(index) => graph.parameters[index as usize].name.clone(),
        NodeInput::Constant(_) => "constant".into(),
        NodeInput::Unknown => "unknown".into(),
    };
    let nodes = graph.nodes.iter().map(|node| {
        let inputs: Vec<String> = node.inputs.iter().map(describe_input).collect();
        let line = graph.find_user_frame(node).map(|frame| frame.line);
        format!("{} {}({}) {line:?}", node.full_name, node.op_type, inputs.join(", "))
    });
    nodes.chain([format!("{:?}", graph.results)]).collect()
}

/// Checks every graph file under `directory`, and returns their count.
fn check_graph_files(directory: &Path) -> usize {
    let check_path = |path: &Path| {
        let name = path.to_str().unwrap();
        let parse = match path.extension().and_then(|extension| extension.to_str()) {
            _ if path.is_dir() => return check_graph_files(path),
            Some("pb") => parse_pb,
            Some("ir") => parse_ir,
            _ if name.contains("ms_execution_order") => parse_execution_order,
            _ => return 0,
        };
        let mut graph =
            parse(&std::fs::read(path).unwrap()).unwrap_or_else(|error| panic!("{name}: {error}"));
        let ir_path = path.with_extension("ir");
        if name.ends_with(".pb") && ir_path.exists() {
            let ir = parse_ir(&std::fs::read(ir_path).unwrap()).unwrap();
            merge_ir(&mut graph, &ir);
            for (pb_node, ir_node) in itertools::zip_eq(describe_graph(&graph), describe_graph(&ir))
            {
                assert_eq!(pb_node, ir_node, "{name}");
            }
        }
        1
    };
    directory.read_dir().unwrap().map(|entry| check_path(&entry.unwrap().path())).sum()
}

#[test]
fn the_pb_and_the_ir_give_the_same_graph() {
    assert_eq!(check_graph_files(&unpack_demo_dumps()), 15);
}

#[test]
#[ignore = "reads ../shared"]
fn every_real_graph_file_parses() {
    assert!(check_graph_files(&get_shared_path("dumps")) > 100);
    assert!(check_graph_files(&get_shared_path("samples")) >= 2);
}

#[test]
fn nodes_without_a_kernel_are_eliminated_from_a_legacy_ir() {
    let ir = "\
%para1_x : <Tensor[Float32]x(2)>
subgraph @kernel_graph_0() {
  %0(a) = Split(%para1_x) primitive_attrs: {axis: 0, output_names: [output]}
      : (<Tensor[Float32]x(2)>) -> (<Tuple>)
      : (Default/net-Net/Split-op1)
      # In file /lib/site-packages/mindspore/ops/a.py(9)/    return split(x)/
      # In file /job/a/b.py(175)/    y = f(x / 2)/
  %1(b) = tuple_getitem(%0, 1)
      : (<Tuple>) -> (<Tensor[Float32]x(1)>)
  %2(c) = Depend(%1, %0)
      : (<Tensor[Float32]x(1)>) -> (<Tensor[Float32]x(1)>)
  %3(d) = Neg(%2) cnode_primal_attrs: {micro: I64(3)}
      : (<Tensor[Float32]x(1)>) -> (<Tensor[Float32]x(1)>)
      : (Default/Neg-op2)
  return(%3)
}
";
    let graph = parse_ir(ir.as_bytes()).unwrap();
    let expected = [
        "Default/net-Net/Split-op1 Split(x) Some(175)",
        "Default/Neg-op2 Neg(%0.1) None",
        "[(1, None)]",
    ];
    assert_eq!(describe_graph(&graph), expected);
    assert_eq!(graph.find_user_frame(&graph.nodes[0]).unwrap().code, "y = f(x / 2)");
    assert_eq!(graph.nodes[0].attributes.len(), 1);
    assert_eq!(graph.nodes[1].micro_step, Some(3));
}

#[test]
fn the_ir_gives_the_operators_of_a_fused_kernel() {
    let stem = unpack_fused_dumps().join("healthy/rank_0/graphs/ms_output_trace_code_graph_0");
    let read_file = |extension| std::fs::read(stem.with_extension(extension)).unwrap();
    let mut graph = parse_pb(&read_file("pb")).unwrap();
    merge_ir(&mut graph, &parse_ir(&read_file("ir")).unwrap());
    for node in &graph.nodes {
        assert_eq!(node.fused_kernel.is_some(), node.op_type.starts_with("GraphKernel_"));
    }

    let node = &graph.nodes[1];
    assert_eq!((&*node.op_type, node.inputs.len()), ("GraphKernel_BiasAdd_Mul_Exp_fusion", 3));
    let kernel = graph.get_fused_kernel(node).unwrap();
    let op_types: Vec<&str> = kernel.nodes.iter().map(|inner| &*inner.op_type).collect();
    assert_eq!(op_types, ["Add", "Mul", "Exp"]);
    let get_output = |node| NodeInput::Output { node, slot: 0 };
    assert_eq!(kernel.nodes[1].inputs, [get_output(0), NodeInput::Parameter(2)]);
    assert_eq!(kernel.results, [get_output(0), get_output(2)]);
    let frame = graph.find_user_frame(&kernel.nodes[2]).unwrap();
    assert_eq!(frame.code, "gate = ops.exp(hidden * gain)");
}

#[test]
fn a_name_gives_its_scope_and_layer() {
    let cases = [
        ("Default/net-Net/layers-CellList/3-Block/Add-op0", "net-Net/layers-CellList/3-Block"),
        ("Gradients_Default_net-Net_feed_forward-Mlp_Add-op0", "net-Net/feed_forward-Mlp"),
        ("recompute_Default_net-Net__loss_fn-Loss_Add-op0", "net-Net/_loss_fn-Loss"),
        ("Default--net-Net--Add-op7", "net-Net"),
        ("Add-op12", ""),
    ];
    for (name, expected) in cases {
        let mut actual = String::new();
        scope::append_kernel_scope(name, "Add", &mut actual);
        assert_eq!(actual, expected);
    }
    assert_eq!(
        [cases[0].1, "layers/12/fc", "fc1"].map(scope::find_layer_index),
        [Some(3), Some(12), None]
    );
}

proptest! {
    #![proptest_config(create_proptest_config(128))]

    #[test]
    fn a_corrupt_file_never_panics_or_points_outside_its_graph(
        changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..24),
    ) {
        for (bytes, parse) in GRAPH_FILES.iter().zip([parse_pb, parse_ir]) {
            let mut bytes = bytes.clone();
            for (position, byte) in &changes {
                *position.get_mut(&mut bytes) = *byte;
            }
            if let Ok(graph) = parse(&bytes) {
                prop_assert_eq!(describe_graph(&graph).len(), graph.nodes.len() + 1);
                for (index, node) in graph.nodes.iter().enumerate() {
                    if let Some(forward) = node.forward_node {
                        prop_assert!((forward as usize) < graph.nodes.len());
                    }
                    for input in &node.inputs {
                        if let NodeInput::Output { node: producer, .. } = *input {
                            prop_assert!((producer as usize) < index);
                        }
                    }
                }
            }
            _ = parse_execution_order(&bytes);
        }
    }

    #[test]
    fn a_file_truncated_inside_its_graph_is_rejected(fraction in 0.0..0.9f64) {
        for (bytes, parse) in GRAPH_FILES.iter().zip([parse_pb, parse_ir]) {
            prop_assert!(parse(&bytes[..(bytes.len() as f64 * fraction) as usize]).is_err());
        }
    }

    #[test]
    fn any_name_has_a_scope(name in "(Default|-op|--|[a_/é-]|[0-9]){0,12}") {
        let mut actual = String::new();
        scope::append_kernel_scope(&name, "a", &mut actual);
        prop_assert!(actual.len() <= name.len());
    }
}
