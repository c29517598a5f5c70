//! The origin, and the tensors that represent it.

use crate::diagnosis::steps::graph_queries::{has_kind, is_result_tensor};
use crate::diagnosis::steps::{NonFiniteGraph, TraceLocation};
use crate::diagnosis::tracing::{NodeId, OriginCandidate};
use dump_core::NonFinite;
use dump_core::model::TensorId;
use dump_ops::OperatorKind;

pub struct OriginSite<'a> {
    pub graph: &'a NonFiniteGraph<'a>,
    pub node: NodeId,
    pub location: TraceLocation,
    pub candidate: &'a OriginCandidate,
    /// The tensor of the origin's own call that the report names.
    pub reported_tensor: TensorId,
    /// The tensor that holds the non-finite values. If the call's result was not dumped, this is a
    /// saved weight or a later call's input. Otherwise it is `reported_tensor`.
    pub value_tensor: TensorId,
    /// The kinds of non-finite value that the origin has. None if its output is finite but invalid.
    pub non_finite: NonFinite,
}

impl<'a> OriginSite<'a> {
    pub fn new(
        graph: &'a NonFiniteGraph<'a>,
        node: NodeId,
        location: TraceLocation,
        candidate: &'a OriginCandidate,
    ) -> Self {
        let reported_tensor = candidate.input.unwrap_or_else(|| select_own_tensor(graph, location));
        let holds_values = candidate.input.is_some() || is_result_tensor(graph, reported_tensor);
        let value_tensor = if holds_values { reported_tensor } else { location.tensor };
        let non_finite = graph.get_non_finite(value_tensor);
        Self { graph, node, location, candidate, reported_tensor, value_tensor, non_finite }
    }
}

/// Returns the tensor of the call at `location` that best represents its result.
pub fn select_own_tensor(graph: &NonFiniteGraph<'_>, location: TraceLocation) -> TensorId {
    let TraceLocation { call, tensor, .. } = location;
    let products = graph.get_products_of(call);
    if let Some(&first_product) = products.first() {
        // An optimizer's first product is the weight, and the others are its own state.
        if has_kind(graph, call, OperatorKind::Optimizer) || !products.contains(&tensor) {
            return first_product;
        }
    }
    if graph.get_owner(tensor) == call {
        return tensor;
    }
    graph.get_call(call).tensors().next().map_or(tensor, |first_tensor| first_tensor.id())
}
