//! Finds the ranks that took part in a job and are not in its dump.

use super::scope::{Scope, SizedStep};
use dump_store::Result;
use itertools::Itertools;
use std::collections::BTreeSet;

/// More ranks than any job has. It bounds the search if a directory has a huge rank number.
const MAX_MISSING_RANKS: usize = 1 << 20;

/// Returns the absent ranks that are between dumped ones or that these communicate with, except
/// those that the config excludes.
pub(super) fn find_missing_ranks(scope: &Scope<'_>, steps: &[SizedStep<'_>]) -> Result<Vec<u32>> {
    if scope.selection.rank.is_some() || scope.is_conditional() {
        return Ok(Vec::new());
    }
    let dumped = scope.steps.iter().map(|step| step.id.rank).dedup().collect_vec();
    let between = dumped.iter().tuple_windows().flat_map(|(&lower, &upper)| lower + 1..upper);
    let mut ranks: BTreeSet<u32> = between.take(MAX_MISSING_RANKS).collect();
    // Any other absent rank is beyond the lowest or the highest, which share a group with it.
    if scope.run.is_whole() {
        let outer_ranks = [dumped.first(), dumped.last()].into_iter().flatten().dedup();
        for &rank in outer_ranks {
            let rank_steps = steps.iter().filter(|step| step.info.id.rank == rank);
            let Some(largest) = rank_steps.max_by_key(|step| step.count_tensors()) else {
                continue;
            };
            let graph = scope.load_step(largest.info.id)?;
            let transfers = graph.communication().iter();
            ranks.extend(transfers.flat_map(|transfer| transfer.peers.get_recorded_ranks()));
        }
    }
    ranks.retain(|rank| {
        dumped.binary_search(rank).is_err()
            && scope.config.as_ref().is_none_or(|config| config.selects_rank(*rank))
    });
    Ok(ranks.into_iter().collect())
}
