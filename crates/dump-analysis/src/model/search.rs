//! Finds calls by the names that the diagram gives them.

use super::structure::{ModelTree, find_first_result};
use crate::name_filter::NameFilter;
use crate::tensor_rows::find_source_line;
use dump_api::{ModelNodeKind, ModelSearchHit, Page, PageQuery};
use dump_graph::StepGraph;
use dump_store::Result;
use itertools::Itertools;

/// Returns the calls whose names or source line contain every word of `text`, in diagram order.
pub fn search_calls(
    graph: &StepGraph<'_>,
    text: &str,
    page: PageQuery,
) -> Result<Page<ModelSearchHit>> {
    let (filter, tree) = (NameFilter::new(text, false)?, ModelTree::load(graph));
    let hits = (0..tree.get_node_count()).filter_map(|index| {
        let node = tree.get_node(index);
        if node.kind != ModelNodeKind::Call {
            return None;
        }
        let call = graph.get_call(node.first_call);
        let line = graph.structure().get_reliable_line(call).map(|frame| frame.format_location());
        let names =
            [&*node.module_path, &node.class, call.op_type(), line.as_deref().unwrap_or("")];
        // A name in the dump may have the scope of another layer, so it must match as a whole.
        let is_saved_value_match = node.phase.is_none() && filter.matches(call);
        if !filter.matches_names(&names) && !is_saved_value_match && call.op_name() != text.trim() {
            return None;
        }
        Some((index, find_first_result(graph, call.id())?))
    });
    Ok(page.paginate(hits.collect_vec().into_iter(), |(index, tensor)| ModelSearchHit {
        name: tree.format_name(graph, index),
        tensor: tensor.key(),
        source: find_source_line(graph.structure(), tensor.call()),
    }))
}
