//! The output of matching.

use crate::compare::calls::{CallInfo, GraphPair, get_calls};
use crate::compare::measurement::TensorDifference;
use crate::compare::sides::Sides;
use dump_core::model::{CallId, CallKey, TensorId};
use foldhash::HashMap;

/// The counterpart of each call of the target, if it has one. Keys are valid in later steps.
pub type CounterpartKeys = HashMap<CallKey, Option<CallKey>>;

/// A tensor and its counterpart.
pub struct TensorPair {
    pub ids: Sides<TensorId>,
    pub difference: TensorDifference,
}

/// The evidence that two calls are counterparts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatchBasis {
    /// No other call has their scope and operator.
    UniqueName,
    /// They have one operator, and their names, their values or their inputs correspond.
    Operator,
    /// They have one operator, and only their order suggests the match.
    Order,
    /// Their operators differ, and a result of each has the same value.
    Value,
    /// A result of each has the same position among tensors that are matched.
    Position,
}

/// A call and its counterpart. Several calls of the target may have the same counterpart.
pub struct CallPair {
    pub ids: Sides<CallId>,
    pub basis: MatchBasis,
    /// Describes the target's call.
    pub info: CallInfo,
    /// The tensors that have counterparts, in the target's order.
    pub tensors: Vec<TensorPair>,
}

impl CallPair {
    /// Otherwise only results have counterparts.
    pub fn has_same_operator(&self) -> bool {
        !matches!(self.basis, MatchBasis::Value | MatchBasis::Position)
    }

    pub fn find_tensor(&self, target_tensor: TensorId) -> Option<&TensorPair> {
        let index = self.tensors.binary_search_by_key(&target_tensor, |pair| pair.ids.target);
        Some(&self.tensors[index.ok()?])
    }

    /// Adds `pair`, or replaces the one that has its target tensor.
    pub fn set_tensor(&mut self, pair: TensorPair) {
        match self.tensors.binary_search_by_key(&pair.ids.target, |other| other.ids.target) {
            Ok(index) => self.tensors[index] = pair,
            Err(index) => self.tensors.insert(index, pair),
        }
    }

    pub fn iter_differences(&self) -> impl Iterator<Item = &TensorDifference> + Clone {
        self.tensors.iter().map(|pair| &pair.difference)
    }
}

pub fn collect_counterpart_keys(graphs: GraphPair<'_>, pairs: &[CallPair]) -> CounterpartKeys {
    let target_calls = graphs.target.step().table.calls();
    let mut counterparts: CounterpartKeys = target_calls.map(|call| (call.key(), None)).collect();
    for pair in pairs.iter().filter(|pair| pair.has_same_operator()) {
        let calls = get_calls(graphs, pair.ids);
        counterparts.insert(calls.target.key(), Some(calls.reference.key()));
    }
    counterparts
}
