//! The input of the stage.

use crate::diagnosis::scan::ScannedIteration;
use crate::diagnosis::sinks::Sink;
use crate::diagnosis::steps::NonFiniteGraph;
use crate::diagnosis::steps::graph_queries::is_backward;
use crate::diagnosis::tracing::PropagationGraph;
use dump_graph::loss_scale::has_overflow_check;

/// The outputs of the earlier stages for one iteration.
#[derive(Clone, Copy)]
pub struct IterationEvidence<'a> {
    pub iteration: &'a ScannedIteration<'a>,
    pub sinks: &'a [Sink],
    pub propagation: &'a PropagationGraph,
}

impl<'a> IterationEvidence<'a> {
    /// Iterates over the sinks that an origin candidate reaches, as opposed to only a mask.
    pub fn iter_tainted_sinks(self) -> impl Iterator<Item = &'a Sink> {
        self.sinks
            .iter()
            .filter(move |sink| self.propagation.is_tainted(sink.location.step, sink.location.call))
    }

    /// Whether, on any rank, a dumped overflow check of a loss scaler saw the non-finite values.
    pub fn has_dumped_overflow_check(self) -> bool {
        self.iteration.graphs.iter().any(|graph| is_step_checked(graph))
    }
}

fn is_step_checked(graph: &NonFiniteGraph<'_>) -> bool {
    let Some(&first_product) = graph.products().first() else { return false };
    let has_non_finite_gradient =
        graph.products().iter().any(|&tensor| is_backward(graph, graph.get_owner(tensor)));
    has_overflow_check(graph, graph.get_owner(first_product), has_non_finite_gradient)
}
