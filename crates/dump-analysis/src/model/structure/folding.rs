//! Shortens the list of a scope's children: folds what repeats, and splits what is still too long.

use super::call_graph::CallGraph;
use super::scope::Scope;
use dump_api::ModelNodeKind;
use dump_core::model::CallId;
use foldhash::HashSet;
use itertools::Itertools;

/// The most children of one node. It bounds the time of a layout, which grows faster than
/// linearly, and it is already several screens of a chain.
const MAX_CHILDREN: usize = 80;
/// Two equal sequences of calls are often a coincidence, such as two reshapes.
const MIN_CHAINED_REPEATS: usize = 3;
/// Fewer independent branches are drawn side by side: query, key and value, or an LSTM's gates.
const MIN_PARALLEL_REPEATS: usize = 5;

pub fn fold_children(children: Vec<Scope>, calls: &CallGraph) -> Vec<Scope> {
    let mut children = fold_repeats(children, calls);
    while children.len() > MAX_CHILDREN {
        let range_length =
            children.len().div_ceil(MAX_CHILDREN).clamp(MAX_CHILDREN / 2, MAX_CHILDREN);
        let chunks = children.into_iter().chunks(range_length);
        let ranges =
            chunks.into_iter().map(|chunk| Scope::new(ModelNodeKind::Range, chunk.collect()));
        children = ranges.collect();
    }
    children
}

fn fold_repeats(children: Vec<Scope>, calls: &CallGraph) -> Vec<Scope> {
    let (mut folded, mut remaining) = (Vec::new(), children.into_iter());
    while remaining.len() > 0 {
        folded.extend(match find_repeat(remaining.as_slice(), calls) {
            None => remaining.next(),
            Some((1, count)) => Some(build_repeat(remaining.by_ref().take(count).collect())),
            Some((period, count)) => {
                let trips = (0..count).map(|_| {
                    let body = remaining.by_ref().take(period).collect();
                    Scope::new(ModelNodeKind::Trip, fold_repeats(body, calls))
                });
                Some(Scope::new(ModelNodeKind::Loop, trips.collect()))
            }
        });
    }
    folded
}

fn build_repeat(members: Vec<Scope>) -> Scope {
    let common_label = members.iter().map(|member| &member.label).all_equal_value().ok();
    let (label, class) = (common_label.cloned().unwrap_or_default(), members[0].class.clone());
    Scope { label, class, ..Scope::new(ModelNodeKind::Repeat, members) }
}

/// Returns the period and the count of the longest repeat at the start of `siblings`.
fn find_repeat(siblings: &[Scope], calls: &CallGraph) -> Option<(usize, usize)> {
    let (mut longest, mut longest_length) = (None, 0);
    for period in 1..=MAX_CHILDREN.min(siblings.len() / 2) {
        let pairs = siblings.iter().zip(&siblings[period..]);
        let count = 1 + pairs.take_while(|(a, b)| a.signature == b.signature).count() / period;
        if count < 2 || period * count <= longest_length {
            continue;
        }
        let (first, second) = siblings[..2 * period].split_at(period);
        if (period == 1 && first[0].kind != ModelNodeKind::Call)
            || count >= MIN_PARALLEL_REPEATS
            || (count >= MIN_CHAINED_REPEATS && reads_from(second, first, calls))
        {
            (longest, longest_length) = (Some((period, count)), period * count);
        }
    }
    longest
}

/// Whether any call in `consumers` reads a result of a call in `producers`.
fn reads_from(consumers: &[Scope], producers: &[Scope], calls: &CallGraph) -> bool {
    let producers: HashSet<CallId> = producers.iter().flat_map(Scope::list_calls).collect();
    let mut consumers = consumers.iter().flat_map(Scope::list_calls);
    consumers.any(|call| calls.iter_producers(call).any(|producer| producers.contains(&producer)))
}
