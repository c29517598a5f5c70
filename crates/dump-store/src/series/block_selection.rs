//! Decides which stored blocks to reuse, and how to group the other steps into new blocks.

use super::block::{Block, StepVersion};
use crate::run::StepInfo;
use foldhash::{HashMap, HashSet};
use std::cmp::Reverse;

pub(super) struct BlockSelection {
    pub reused: Vec<Block>,
    /// The blocks to delete.
    pub outdated: Vec<Block>,
}

/// Selects the stored `blocks` to reuse for `steps`.
///
/// While `is_indexing`, a block may have steps that this process has not indexed yet, so no block
/// is outdated.
pub(super) fn select_blocks(
    mut blocks: Vec<Block>,
    steps: &[&StepInfo],
    max_cell_count: usize,
    is_indexing: bool,
) -> BlockSelection {
    // The tensor count of each step that no reused block has.
    let mut uncovered: HashMap<StepVersion, u64> =
        steps.iter().map(|step| (get_step_version(step), step.counts.tensors)).collect();
    let current: HashSet<StepVersion> = uncovered.keys().copied().collect();
    let mut reused = Vec::new();
    let mut outdated = Vec::new();
    blocks.sort_by_key(|block| Reverse(block.count_cells()));
    for block in blocks {
        let block_steps = &block.header.steps;
        let useful_count = block_steps.iter().filter(|step| uncovered.contains_key(step)).count();
        let mut catalog_steps = block.header.catalog_steps.iter();
        let is_catalog_current =
            catalog_steps.all(|&index| current.contains(&block_steps[index as usize]));
        let is_reusable = is_catalog_current && useful_count * 2 > block_steps.len();
        if is_reusable || (is_indexing && useful_count > 0) {
            for step in block_steps {
                uncovered.remove(step);
            }
            reused.push(block);
        } else if !is_indexing {
            outdated.push(block);
        }
    }

    // New steps are merged with blocks that are no larger than they are. A run that grows step by
    // step thus has few blocks, and each step is rewritten a logarithmic number of times.
    if !is_indexing {
        let mut new_cell_count = uncovered.values().sum::<u64>() as usize;
        while let Some(smallest) = reused.pop_if(|block| {
            let cell_count = block.count_cells();
            cell_count <= new_cell_count && cell_count + new_cell_count <= max_cell_count
        }) {
            new_cell_count += smallest.count_cells();
            outdated.push(smallest);
        }
    }
    BlockSelection { reused, outdated }
}

/// Splits `steps` into consecutive groups with at most `max_cell_count` tensors, or one step.
pub(super) fn group_steps<'a>(
    steps: &'a [&'a StepInfo],
    max_cell_count: usize,
) -> Vec<&'a [&'a StepInfo]> {
    let mut groups = Vec::new();
    let mut start = 0;
    let mut cell_count = 0;
    for (step_index, step) in steps.iter().enumerate() {
        let tensor_count = step.counts.tensors as usize;
        if step_index > start && cell_count + tensor_count > max_cell_count {
            groups.push(&steps[start..step_index]);
            start = step_index;
            cell_count = 0;
        }
        cell_count += tensor_count;
    }
    if start < steps.len() {
        groups.push(&steps[start..]);
    }
    groups
}

pub(super) fn get_step_version(step: &StepInfo) -> StepVersion {
    (step.id, step.content_hash)
}
