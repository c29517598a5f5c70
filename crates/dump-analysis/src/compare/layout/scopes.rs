//! Gives a module the same name on both sides, whatever its stage, class and wrappers.

use super::sharded_calls::ShardedCall;
use crate::compare::name_map::NameMap;
use crate::compare::sides::{Side, Sides};
use dump_core::graph::scope::find_layer_list_and_index;
use dump_core::names::is_number;
use dump_store::compute_hash;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};

/// The scope of a call in the whole model.
pub struct GlobalScope {
    /// The attributes, separated by `.`, with the layers of all stages numbered consecutively.
    pub path: String,
    /// A hash of the words of `path` that occur on both sides. It omits a wrapper, such as that of
    /// `DistributedDataParallel`.
    pub hash: u64,
    /// Whether the other side has the last word of `path`.
    pub is_shared: bool,
}

/// Returns the scope of each of `calls`.
pub fn resolve_scopes(calls: Sides<&[ShardedCall]>, name_map: &NameMap) -> Sides<Vec<GlobalScope>> {
    let paths = calls.map(list_global_paths);
    let names: Sides<HashMap<&str, String>> = Sides::from_fn(|side| {
        let distinct = paths[side].iter().unique();
        distinct.map(|path| (path.as_str(), name_map.normalize_name(side, path))).collect()
    });
    let words: Sides<HashSet<&str>> =
        names.as_ref().map(|names| names.values().flat_map(|name| name.split('_')).collect());
    Sides::from_fn(|side: Side| {
        let is_shared = |word: &&str| is_number(word) || words[side.opposite()].contains(word);
        let resolve = |path: &String| {
            let words = names[side][path.as_str()].split('_').filter(|word| !word.is_empty());
            GlobalScope {
                path: path.clone(),
                hash: compute_hash(words.clone().filter(is_shared).collect_vec()),
                is_shared: words.clone().next_back().is_none_or(|word| is_shared(&word)),
            }
        };
        paths[side].iter().map(resolve).collect()
    })
}

fn list_global_paths(calls: &[ShardedCall]) -> Vec<String> {
    let offsets = compute_layer_offsets(calls);
    let format_path = |call: &ShardedCall| {
        // A kernel's scope has the form `attribute-Class`.
        let cells = call.scope.split('/').filter_map(|cell| cell.split('-').next());
        let mut attributes = cells.map(str::to_owned).collect_vec();
        if let Some((list, index)) = find_layer_list_and_index(&call.scope)
            && let Some(offset) = offsets.get(&(list, call.stage_index))
        {
            attributes[list.matches('/').count()] = (u64::from(index) + offset).to_string();
        }
        attributes.join(".")
    };
    calls.iter().map(format_path).collect()
}

/// Returns the number of layers in earlier stages, by list and stage. It omits a list in which no
/// two stages use the same index, since that is numbered globally already.
fn compute_layer_offsets(calls: &[ShardedCall]) -> HashMap<(&str, usize), u64> {
    let mut lists = HashMap::<&str, BTreeMap<usize, BTreeSet<u32>>>::default();
    for call in calls {
        if let Some((list, index)) = find_layer_list_and_index(&call.scope) {
            lists.entry(list).or_default().entry(call.stage_index).or_default().insert(index);
        }
    }
    let mut offsets = HashMap::default();
    for (list, indices_by_stage) in lists {
        if indices_by_stage.values().flatten().all_unique() {
            continue;
        }
        let mut offset = 0;
        for (stage_index, indices) in indices_by_stage {
            offsets.insert((list, stage_index), offset);
            offset += indices.last().map_or(0, |&last| u64::from(last) + 1);
        }
    }
    offsets
}
