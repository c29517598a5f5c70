//! The code that the fuzz targets share: everything that dumpscope does with one file.

use dump_core::graph::{Graph, NodeInput};
use dump_core::model::{CallTable, RecordBatch};
use dump_core::values::Cursor;
use dump_formats::graph::{mark_unlisted_nodes, merge_ir};
use dump_formats::{DumpFile, MemberReader, ReadContext, find_reader};
use dump_graph::{GraphAnnotations, list_node_attributes};
use std::io::Read;

/// A small file can validly describe a huge tensor, so only this much of each end is read.
const SAMPLE_ELEMENT_COUNT: u64 = 512;

/// Reads `bytes` as the file `name`, reads the values of its tensors, and assembles its table.
pub fn read_file(name: &str, bytes: &[u8]) {
    let file = DumpFile { name, is_explicitly_selected: false };
    let Some(reader) = find_reader(&file) else { return };
    let bytes = bytes.to_vec();
    let mut batch = RecordBatch::default();
    let mut context = ReadContext::new(name, &mut batch);
    reader.parse_file_name(&file, context.source, &mut context.batch.strings);
    _ = reader.read(&file, &bytes, &mut context);
    for (record, layout) in context.tensors {
        let mut inflated = Vec::new();
        if let Some(member) = layout.deflated_member {
            let mut reader = MemberReader::new(&bytes, member).expect("the offset is valid");
            if reader.read_to_end(&mut inflated).is_err() {
                continue;
            }
        }
        let source = if layout.deflated_member.is_some() { &inflated } else { &bytes };
        let mut cursor = Cursor::new(source, &layout);
        let count = layout.element_count();
        let sample_count = count.min(SAMPLE_ELEMENT_COUNT);
        for range in [0..sample_count, count - sample_count..count] {
            cursor.read_scalars(range.clone()).expect("the layout is within the file");
            cursor.compute_moments(range).expect("the layout is within the file").to_stats();
        }
        batch.records.push(record);
    }
    let table = CallTable::assemble(batch, None).0;
    for tensor in table.tensors() {
        _ = (tensor.key(), tensor.shape(), tensor.infer_non_finite());
    }
}

/// Reads an appendable file at once, and then in two parts with a resume point between them.
pub fn read_appendable_file(name: &str, bytes: &[u8]) {
    read_file(name, bytes);
    let file = DumpFile { name, is_explicitly_selected: false };
    let reader = find_reader(&file).expect("a reader matches the name");
    let mut batch = RecordBatch::default();
    let mut context = ReadContext::new(name, &mut batch);
    for end in [bytes.len() / 2, bytes.len()] {
        _ = reader.read(&file, &bytes[..end].to_vec(), &mut context);
    }
}

/// Merges `graph` with a copy of itself, and derives the phase, layer, line and attributes of every
/// node.
pub fn check_graph(mut graph: Graph) {
    let copy = graph.clone();
    merge_ir(&mut graph, &copy);
    mark_unlisted_nodes(&mut graph, &copy);
    let annotations = GraphAnnotations::new(&graph);
    assert_eq!([annotations.phases.len(), annotations.layers.len()], [graph.nodes.len(); 2]);
    for (index, node) in (0..).zip(&graph.nodes) {
        _ = (annotations.get_source(&graph, index), list_node_attributes(&graph, node));
        let Some(kernel) = graph.get_fused_kernel(node) else { continue };
        for (inner_index, inner) in kernel.nodes.iter().enumerate() {
            _ = (graph.find_user_frame(inner), list_node_attributes(&graph, inner));
            assert!(inner.inputs.iter().all(|&input| is_defined_before(input, inner_index)));
        }
        assert!(kernel.results.iter().all(|&result| is_defined_before(result, kernel.nodes.len())));
    }
}

fn is_defined_before(input: NodeInput, node_index: usize) -> bool {
    !matches!(input, NodeInput::Output { node, .. } if node as usize >= node_index)
}
