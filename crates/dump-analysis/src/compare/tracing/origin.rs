//! Traces the sinks that differ back to the call at which their difference began.

use super::sinks::Sink;
use crate::compare::arguments::find_changed_argument;
use crate::compare::classification::{DifferingTensor, DivergenceCriterion, MatchedStep};
use crate::compare::precision::MATERIAL_ERROR;
use dump_core::model::CallKind;

/// What a differing tensor means for the verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Consequence {
    /// It is amplified rounding that has no material effect.
    Rounding,
    /// The sides compute it differently, and nothing that matters differs as a result.
    Restructured,
    /// It follows from a near tie.
    Tie,
    Divergence,
}

/// Each index refers to the step's differing tensors.
#[derive(Clone, Copy)]
pub struct Origin {
    pub node: usize,
    /// The first tensor from `node` on that has a counterpart, and so a measured error.
    pub evidence: usize,
    /// False if the dump does not show whether the difference has an effect.
    pub is_decided: bool,
}

/// What depends on one differing tensor.
#[derive(Clone, Copy, Default)]
struct Reach {
    sink: bool,
    material_sink: bool,
    /// Whether the difference is still present where its own pass ends.
    end_of_pass: bool,
    /// Whether some reader cancels the difference, which a fault's reader rarely does.
    convergence: bool,
}

pub struct OriginTracer<'a> {
    step: MatchedStep<'a>,
    nodes: &'a [DifferingTensor],
    /// By node.
    reaches: Vec<Reach>,
    /// By node.
    pub consequences: Vec<Consequence>,
    has_known_sink: bool,
}

impl<'a> OriginTracer<'a> {
    /// `sinks` is by tensor. With `has_tolerance`, every tensor outside it counts as a sink.
    pub fn new(
        step: MatchedStep<'a>,
        nodes: &'a [DifferingTensor],
        sinks: &[Option<Sink>],
        has_tolerance: bool,
    ) -> Self {
        let reaches = vec![Reach::default(); nodes.len()];
        let mut tracer =
            Self { step, nodes, reaches, consequences: Vec::new(), has_known_sink: false };
        let mut follows_tie: Vec<bool> = Vec::with_capacity(nodes.len());
        for (node, reach) in nodes.iter().zip(&mut tracer.reaches) {
            let is_tied = node.criterion == DivergenceCriterion::Tie
                || node.sources.iter().any(|&source| follows_tie[source]);
            follows_tie.push(is_tied);
            let sink = sinks[node.tensor.index()];
            reach.sink = node.error.is_some() && !is_tied && (sink.is_some() || has_tolerance);
            reach.material_sink = reach.sink && node.error > Some(MATERIAL_ERROR);
            reach.end_of_pass = reach.sink || node.may_be_concealed;
            reach.convergence = node.has_converged;
            tracer.has_known_sink |=
                reach.sink && (sink != Some(Sink::Unobserved) || has_tolerance);
        }
        tracer.propagate_reaches();
        tracer.propagate_consequences();
        tracer
    }

    fn propagate_reaches(&mut self) {
        for (index, node) in self.nodes.iter().enumerate().rev() {
            let reach = self.reaches[index];
            for &source in &node.sources {
                let is_same_pass = self.is_forward(source) == self.is_forward(index);
                let earlier = &mut self.reaches[source];
                earlier.sink |= reach.sink;
                earlier.material_sink |= reach.material_sink;
                earlier.end_of_pass |= is_same_pass && reach.end_of_pass;
                earlier.convergence |= is_same_pass
                    && reach.convergence
                    && (!reach.end_of_pass || node.error.is_none());
            }
        }
    }

    fn propagate_consequences(&mut self) {
        for (node, reach) in self.nodes.iter().zip(&self.reaches) {
            let inherited = node.sources.iter().map(|&source| self.consequences[source]).max();
            self.consequences.push(inherited.unwrap_or(match node.criterion {
                DivergenceCriterion::Tie => Consequence::Tie,
                DivergenceCriterion::AmplifiedRounding if !reach.material_sink => {
                    Consequence::Rounding
                }
                _ if reach.sink || node.is_proven => Consequence::Divergence,
                _ => Consequence::Restructured,
            }));
        }
    }

    fn is_forward(&self, node: usize) -> bool {
        self.step
            .links
            .is_forward(self.step.matching.graphs.target.get_owner(self.nodes[node].tensor))
    }

    /// Orders nodes by how likely the divergence began there. A difference that is cancelled in one
    /// place is probably intended, even if it also meets that of a fault.
    fn rank_node(&self, node: usize) -> impl Ord + use<> {
        let Reach { end_of_pass, convergence, .. } = self.reaches[node];
        (!end_of_pass, convergence, !self.is_forward(node), node)
    }

    /// Returns the first divergence, if there is one.
    pub fn find_origin(&self) -> Option<Origin> {
        let indices = 0..self.nodes.len();
        let proven = indices.clone().filter(|&node| self.nodes[node].is_proven);
        let proven = proven.map(|node| Origin { node, evidence: node, is_decided: true });
        let measured = indices.filter(|&node| {
            self.nodes[node].error.is_some()
                && self.reaches[node].sink
                && self.consequences[node] == Consequence::Divergence
        });
        let traced =
            measured.min_by_key(|&node| self.rank_node(node)).map(|node| self.trace_back(node));
        proven
            .chain(traced)
            .min_by_key(|origin| (!origin.is_decided, !self.is_forward(origin.node), origin.node))
    }

    /// Returns the most likely of the origins that the measured difference `evidence` depends on.
    fn trace_back(&self, evidence: usize) -> Origin {
        let graphs = self.step.matching.graphs;
        let mut is_ancestor = vec![false; evidence + 1];
        is_ancestor[evidence] = true;
        for index in (0..=evidence).rev() {
            if is_ancestor[index] {
                for &source in &self.nodes[index].sources {
                    is_ancestor[source] = true;
                }
            }
        }
        let origins = (0..=evidence).filter(|&index| {
            is_ancestor[index]
                && self.nodes[index].sources.is_empty()
                && self.consequences[index] == Consequence::Divergence
        });
        // A call that reads no activation only prepares a weight or a constant, at any time.
        let reads_activation = |index: usize| {
            let call = graphs.target.get_tensor(self.nodes[index].tensor).call();
            self.nodes[index].error.is_some()
                || self.step.links.iter_producers(call).next().is_some()
        };
        let node = origins
            .min_by_key(|&index| {
                (self.reaches[index].convergence, !reads_activation(index), self.rank_node(index))
            })
            .unwrap_or(evidence);
        let find_pair =
            |node: usize| self.step.find_pair(graphs.target.get_owner(self.nodes[node].tensor));
        let is_named = find_pair(evidence).is_some_and(|pair| {
            graphs.reference.get_call(pair.ids.reference).kind() == CallKind::Standalone
        });
        let is_decided = self.has_known_sink
            || self.step.is_same_graph
            || find_pair(node)
                .is_some_and(|pair| find_changed_argument(graphs, pair.ids).is_some());
        // Between two tensors that the reference names, it has nothing to match a call with.
        if is_named && self.nodes[node].error.is_none() {
            return Origin { node: evidence, evidence, is_decided };
        }
        let evidence = if self.nodes[node].error.is_some() { node } else { evidence };
        Origin { node, evidence, is_decided }
    }
}
