//! The output of the stage.

use crate::diagnosis::steps::graph_queries::is_after_forward;
use crate::diagnosis::steps::{NonFiniteGraph, TraceLocation};
use dump_api::Impact;
use dump_core::model::TensorId;

/// A non-finite tensor that has an impact, unless tracing shows that it comes from a mask.
#[derive(Clone, Copy)]
pub struct Sink {
    pub location: TraceLocation,
    pub impact: Impact,
    pub has_nan: bool,
    pub is_after_forward: bool,
    /// For the input of a send that has no matching receive: the destination rank, if recorded.
    pub unreached_peer: Option<u32>,
}

impl Sink {
    /// `criterion` names the reason for the sink in a debug event.
    pub fn new(
        graph: &NonFiniteGraph<'_>,
        tensor: TensorId,
        impact: Impact,
        criterion: &'static str,
    ) -> Self {
        let location = TraceLocation::from_tensor(graph, tensor);
        ::tracing::debug!(criterion, ?impact, ?location, "found a sink");
        Self {
            location,
            impact,
            has_nan: graph.get_non_finite(tensor).nan,
            is_after_forward: is_after_forward(graph, location.call),
            unreached_peer: None,
        }
    }

    /// Returns a key that sorts the loss, which is the most informative sink, first.
    pub fn get_priority(&self) -> (Impact, bool) {
        (self.impact, self.is_after_forward)
    }
}
