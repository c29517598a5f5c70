//! Collects the calls on each side between the tensors that agree.

use crate::compare::classification::MatchedStep;
use crate::compare::finding::Region;
use crate::compare::matching::CallPair;
use crate::compare::sides::{Side, Sides};
use dump_core::model::{CallId, TensorId};
use dump_graph::{CallRole, OutputUse};
use dump_ops::{Function, OperatorKind};
use foldhash::HashSet;

/// The number of calls that are collected for one side of a region.
const MAX_CALL_COUNT: usize = 64;

pub struct RegionFinder<'a> {
    step: MatchedStep<'a>,
    agreeing_tensors: Sides<HashSet<TensorId>>,
    /// A copy of a tensor that agrees needs no counterpart of its own.
    agreeing_fingerprints: Sides<HashSet<u64>>,
}

impl<'a> RegionFinder<'a> {
    /// `agrees` tells whether a tensor of the target agrees with its counterpart.
    pub fn new(step: MatchedStep<'a>, agrees: impl Fn(TensorId) -> bool) -> Self {
        let mut finder = Self {
            step,
            agreeing_tensors: Sides::default(),
            agreeing_fingerprints: Sides::default(),
        };
        let tensors = step.pairs.iter().flat_map(|pair| &pair.tensors);
        for pair in tensors.filter(|pair| agrees(pair.ids.target)) {
            for side in Side::BOTH {
                finder.agreeing_tensors[side].insert(pair.ids[side]);
                finder.agreeing_fingerprints[side]
                    .insert(pair.difference.signatures[side].fingerprint);
            }
        }
        finder
    }

    /// Returns the region that ends in the target's tensor `result`, which belongs to `pair`.
    pub fn collect_region(&self, pair: &CallPair, result: TensorId) -> Region {
        let calls = Sides::from_fn(|side| {
            self.collect_calls(side, pair.ids[side], &mut HashSet::default())
        });
        Region { calls, result }
    }

    /// Returns the regions before the call `end` whose results agree again.
    pub fn list_converging_regions(&self, end: Option<CallId>) -> Vec<Region> {
        let mut visited = Sides::<HashSet<CallId>>::default();
        let mut regions = Vec::new();
        for pair in
            self.step.pairs.iter().take_while(|pair| end.is_none_or(|end| pair.ids.target < end))
        {
            let Some(result) =
                self.step.matching.iter_results(Side::Target, pair.ids.target).next()
            else {
                continue;
            };
            let is_copy =
                pair.info.is_data_movement() || pair.info.operator.function() == Function::Cast;
            if !self.agreeing_tensors.target.contains(&result.id())
                || (is_copy && !pair.has_same_operator())
            {
                continue;
            }
            let calls =
                Sides::from_fn(|side| self.collect_calls(side, pair.ids[side], &mut visited[side]));
            let has_other_calls = Side::BOTH
                .into_iter()
                .any(|side| calls[side].iter().any(|&call| call != pair.ids[side]));
            if !calls.iter().any(Vec::is_empty) && (has_other_calls || !pair.has_same_operator()) {
                regions.push(Region { calls, result: result.id() });
            }
        }
        regions
    }

    /// A hooked call whose first input has no producer has most likely read the previous result,
    /// through a cast or a view that was not recorded.
    fn guess_producer(&self, side: Side, call: CallId) -> Option<TensorId> {
        let (matching, links) = (self.step.matching, self.step.matching.get_links(side));
        let input = matching.graphs[side].get_call(call).inputs().next()?.id();
        let previous = CallId::from_index(call.index().checked_sub(1)?);
        if !matching.get_info(side, call).is_hooked
            || !matching.is_included(side, previous)
            || links.find_producer(input).is_some()
            || self.agreeing_tensors[side].contains(&input)
        {
            return None;
        }
        let result = matching.iter_results(side, previous).next()?.id();
        if links.get_use(result) == OutputUse::Read { None } else { Some(result) }
    }

    /// Returns `last` and the calls that it depends on through tensors that do not agree.
    fn collect_calls(
        &self,
        side: Side,
        last: CallId,
        visited: &mut HashSet<CallId>,
    ) -> Vec<CallId> {
        let (matching, mut calls, mut pending) = (self.step.matching, Vec::new(), vec![last]);
        let (graph, links) = (matching.graphs[side], matching.get_links(side));
        while let Some(call) = pending.pop()
            && calls.len() < MAX_CALL_COUNT
        {
            if !matching.is_included(side, call) || !visited.insert(call) {
                continue;
            }
            let role = matching.get_info(side, call).traits.role;
            if matches!(role, CallRole::Operator(kind) if kind != OperatorKind::View) {
                calls.push(call);
            }
            let producers = links.iter_producers(graph.get_call(call));
            let differing = producers.chain(self.guess_producer(side, call)).filter(|&producer| {
                !self.agreeing_tensors[side].contains(&producer)
                    && !self.agreeing_fingerprints[side]
                        .contains(&matching.load_signature(side, producer).fingerprint)
            });
            pending.extend(differing.map(|producer| graph.get_owner(producer)));
        }
        calls.sort_unstable();
        calls
    }
}
