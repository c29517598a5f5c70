//! The output of matching, as the later stages read it.

use crate::compare::links::StepLinks;
use crate::compare::matching::{CallPair, MatchContext};
use dump_api::SinkKind;
use dump_core::model::{CallId, TensorId};

#[derive(Clone, Copy)]
pub struct MatchedStep<'a> {
    pub matching: &'a MatchContext<'a>,
    /// In the target's execution order.
    pub pairs: &'a [CallPair],
    /// The target's.
    pub links: &'a StepLinks,
    /// Whether every call of both sides has a counterpart of the same operator.
    pub is_same_graph: bool,
    /// The sinks that merging has identified. A merged step lacks calls, so its links may not.
    pub declared_sinks: &'a [(TensorId, SinkKind)],
}

impl<'a> MatchedStep<'a> {
    pub fn find_pair(self, target_call: CallId) -> Option<&'a CallPair> {
        let index = self.pairs.binary_search_by_key(&target_call, |pair| pair.ids.target);
        Some(&self.pairs[index.ok()?])
    }
}
