//! The state of the search for one call's predecessors.

use super::predecessors::{OriginCandidate, Predecessors};
use crate::diagnosis::findings::Confidence;
use crate::diagnosis::steps::{ExecutionCache, NonFiniteGraph, TraceLocation};
use ::tracing::debug;
use dump_core::NonFinite;
use dump_core::model::{CallId, TensorId};

/// Each method that records a result takes the name of its `criterion`, for a debug event.
pub struct PredecessorSearch<'a, 's> {
    pub execution: &'a ExecutionCache<'s>,
    pub graph: &'a NonFiniteGraph<'a>,
    pub location: TraceLocation,
    /// Whether any sink has a NaN. If none does, an Inf from outside the step is taken as a bound.
    pub has_nan_sink: bool,
    predecessors: Predecessors,
}

impl<'a, 's> PredecessorSearch<'a, 's> {
    pub fn new(
        execution: &'a ExecutionCache<'s>,
        graph: &'a NonFiniteGraph<'a>,
        location: TraceLocation,
        has_nan_sink: bool,
    ) -> Self {
        Self { execution, graph, location, has_nan_sink, predecessors: Predecessors::default() }
    }

    /// Returns the kinds of non-finite value that the search has to explain.
    pub fn get_traced_values(&self) -> NonFinite {
        self.graph.get_non_finite(self.location.tensor)
    }

    pub fn is_in_baseline(&self, tensor: TensorId) -> bool {
        self.execution.baseline.contains(self.graph, tensor)
    }

    pub fn is_anomalous(&self, tensor: TensorId) -> bool {
        self.execution.baseline.is_anomalous(self.graph, tensor)
    }

    pub fn has_predecessors(&self) -> bool {
        !self.predecessors.locations.is_empty()
    }

    pub fn follow_location(
        &mut self,
        predecessor: TraceLocation,
        confidence: Confidence,
        criterion: &'static str,
    ) {
        debug!(criterion, location = ?self.location, ?predecessor, ?confidence, "followed a link");
        self.predecessors.locations.push((predecessor, confidence));
    }

    /// Continues at the call that owns `tensor`.
    pub fn follow_tensor(
        &mut self,
        tensor: TensorId,
        confidence: Confidence,
        criterion: &'static str,
    ) {
        self.follow_location(TraceLocation::from_tensor(self.graph, tensor), confidence, criterion);
    }

    /// Continues at `writer`, whose result another call's tensor `value` shows.
    pub fn follow_writer(
        &mut self,
        writer: CallId,
        value: TensorId,
        confidence: Confidence,
        criterion: &'static str,
    ) {
        let graph = self.graph;
        let (products, non_finite) = (graph.get_products_of(writer), graph.get_non_finite(value));
        let matching = products.iter().find(|&&tensor| graph.get_non_finite(tensor) == non_finite);
        let tensor = matching.or(products.first()).copied().unwrap_or(value);
        let location = TraceLocation { step: self.location.step, call: writer, tensor };
        self.follow_location(location, confidence, criterion);
    }

    /// Only the first candidate of a call is kept.
    pub fn propose_origin(&mut self, candidate: OriginCandidate, criterion: &'static str) {
        debug!(criterion, location = ?self.location, ?candidate, "found an origin candidate");
        self.predecessors.origin_candidate.get_or_insert(candidate);
    }

    pub fn mark_mask(&mut self, criterion: &'static str) {
        debug!(criterion, location = ?self.location, "found a mask");
        self.predecessors.applies_mask = true;
    }

    pub fn into_predecessors(self) -> Predecessors {
        self.predecessors
    }
}
