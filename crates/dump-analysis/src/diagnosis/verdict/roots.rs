//! Finds where non-finite values enter a step, and which calls absorb them.

use crate::diagnosis::steps::NonFiniteGraph;
use crate::diagnosis::steps::graph_queries::has_kind;
use dump_core::model::{CallId, TensorId};
use dump_graph::CallRole;
use dump_ops::OperatorKind;
use foldhash::HashMap;
use itertools::Itertools;

/// The first tensor of a chain of non-finite tensors.
pub struct Root {
    pub tensor: TensorId,
    /// A call that reads the chain and has finite results.
    pub absorber: Option<CallId>,
}

/// Returns the roots in execution order.
pub fn find_roots(graph: &NonFiniteGraph<'_>) -> Vec<Root> {
    let mut roots = Vec::<Root>::new();
    let mut root_index_by_product = HashMap::<TensorId, usize>::default();
    let calls = graph.list_affected_calls().into_iter();
    for call in calls.filter(|&call| computes_own_results(graph, call)) {
        let products = graph.get_products_of(call);
        let mut root_indices = iter_upstream_products(graph, call)
            .filter_map(|product| root_index_by_product.get(&product).copied())
            .collect_vec();
        if root_indices.is_empty() {
            let Some(tensor) = find_first_non_finite_tensor(graph, call) else { continue };
            root_indices.push(roots.len());
            roots.push(Root { tensor, absorber: None });
        }
        if !products.is_empty() {
            root_index_by_product.extend(products.iter().map(|&tensor| (tensor, root_indices[0])));
            continue;
        }
        for index in root_indices {
            // A check only inspects the value, so a later absorber takes precedence.
            let absorber = &mut roots[index].absorber;
            if absorber.is_none_or(|earlier| has_kind(graph, earlier, OperatorKind::Check)) {
                *absorber = Some(call);
            }
        }
    }
    roots
}

/// False for a saved value, and for a module that only repeats the outputs of dumped inner calls.
fn computes_own_results(graph: &NonFiniteGraph<'_>, call: CallId) -> bool {
    match graph.get_traits(call).role {
        CallRole::Operator(_) => true,
        CallRole::SavedValue => false,
        CallRole::Container => {
            let mut products = graph.get_products_of(call).iter();
            graph.structure().get_inner_calls(call).is_empty()
                || products.any(|&tensor| graph.dataflow().get_original(tensor).is_none())
        }
    }
}

/// Iterates over the non-finite outputs that `call` reads. Without links, a call is taken to read
/// the call directly before it.
fn iter_upstream_products(
    graph: &NonFiniteGraph<'_>,
    call: CallId,
) -> impl Iterator<Item = TensorId> {
    let mut adjacent_product = None;
    if graph.dataflow().get_inputs(call).is_empty()
        && let Some(&product) = graph.get_products_before(call).last()
        && graph.get_owner(product).index() + 1 == call.index()
    {
        adjacent_product = Some(product);
    }
    let reads = graph.iter_non_finite_reads(call);
    reads.filter_map(|read| read.input.get_producer()).chain(adjacent_product)
}

/// Returns the first product of `call`, or else its first non-finite input.
fn find_first_non_finite_tensor(graph: &NonFiniteGraph<'_>, call: CallId) -> Option<TensorId> {
    match graph.get_products_of(call).first() {
        Some(&product) => Some(product),
        None => Some(graph.iter_non_finite_reads(call).next()?.get_nearest_tensor()),
    }
}
