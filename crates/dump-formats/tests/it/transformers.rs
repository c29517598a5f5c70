//! The module tree of transformers' debugger, joined with its tensor files.

use crate::support::read_file;
use dump_core::Stat;
use dump_core::model::{CallTable, RecordBatch};
use serde_json::{Value, json};

const TREE_FILE_NAME: &str = "Net_debug_tree_FULL_TENSORS.json";

fn describe_tensor() -> Value {
    json!({"shape": "torch.Size([1])", "dtype": "torch.float32", "max": "tensor(nan, device='npu:0')"})
}

fn describe_layer(number: u32) -> Value {
    let children = ["norm", "attention"].map(|name| {
        json!({"module_path": format!("Net.layers.{number}.{name}"), "outputs": describe_tensor()})
    });
    json!({"module_path": format!("Net.layers.{number}"), "children": children})
}

/// Assembles a tree with the first and the last of four layers, and the files `stems`.
fn assemble_trace(stems: &[&str]) -> CallTable {
    let tree = json!({
        "module_path": "Net",
        "inputs": {"args": [describe_tensor()], "kwargs": {"use_cache": "False"}},
        "outputs": {"logits": describe_tensor()},
        "children": [describe_layer(0), describe_layer(3)],
    });
    let mut batch = RecordBatch::default();
    batch.append(read_file(TREE_FILE_NAME, tree.to_string()).batch);
    let header = br#"{"data":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}"#;
    let file = [&(header.len() as u64).to_le_bytes()[..], header, &[0; 4]].concat();
    for stem in stems {
        let mut output = read_file(&format!("{stem}.safetensors"), &file);
        output.batch.records.push(output.tensors[0].0);
        batch.append(output.batch);
    }
    CallTable::assemble(batch, None).0
}

#[test]
fn the_tree_orders_the_files_even_of_pruned_layers() {
    let stems = [
        "Net_inputs_args_0",
        "Net.layers.0.norm_outputs",
        "Net.layers.0.attention_outputs",
        "Net.layers.2.norm_outputs",
        "Net.layers.2.attention_outputs",
        "Net.layers.3.norm_outputs",
        "Net.layers.3.attention_outputs",
        "Net_outputs_logits",
    ];
    let table = assemble_trace(&stems);
    assert_eq!(Vec::from_iter(table.calls().map(|call| call.op_name())), stems);
    assert!(table.tensors().all(|tensor| tensor.has_values()));
}

#[test]
fn a_tree_without_files_reports_its_statistics() {
    let table = assemble_trace(&[]);
    assert_eq!(table.tensors().count(), 6);
    for tensor in table.tensors() {
        assert_eq!((tensor.has_values(), tensor.shape()), (false, Some(vec![1])));
        assert!(tensor.stats.get(Stat::Max).unwrap().is_nan());
    }
}

#[test]
fn a_huge_layer_number_is_refused() {
    let tree =
        json!({"module_path": "Net", "children": [describe_layer(0), describe_layer(u32::MAX)]});
    let output = read_file(TREE_FILE_NAME, tree.to_string());
    assert_eq!(output.get_errors()[0].kind, dump_core::ReadErrorKind::TooLarge);
}
