//! Arranges the states of an execution's steps in a grid of ranks by iterations.

use dump_api::{HealthMap, StepId, StepState};
use itertools::Itertools;

/// The default and the maximum of [`dump_api::MapQuery::columns`], as the API documents them.
const DEFAULT_COLUMN_COUNT: u32 = 128;
const MAX_COLUMN_COUNT: u32 = 1024;

/// `steps` must be sorted by id.
pub fn build_health_map(steps: &[(StepId, StepState)], column_count: Option<u32>) -> HealthMap {
    let columns = group_iterations(steps, column_count.unwrap_or(DEFAULT_COLUMN_COUNT));
    let (mut ranks, mut cells) = (Vec::new(), Vec::new());
    for rank_steps in steps.chunk_by(|(left, _), (right, _)| left.rank == right.rank) {
        let mut row = vec![None::<(StepState, u32)>; columns.len()];
        for &(id, state) in rank_steps {
            let Some(iteration) = id.iteration else { continue };
            let cell = &mut row[columns.partition_point(|&(_, last)| last < iteration)];
            if cell.is_none_or(|(worst_state, _)| state > worst_state) {
                *cell = Some((state, iteration));
            }
        }
        if row.iter().any(Option::is_some) {
            ranks.push(rank_steps[0].0.rank);
            cells.push(row);
        }
    }
    HealthMap { ranks, columns, cells }
}

/// Returns the first and the last iteration of each of at most `column_count` columns.
fn group_iterations(steps: &[(StepId, StepState)], column_count: u32) -> Vec<(u32, u32)> {
    let iterations = steps.iter().filter_map(|(id, _)| id.iteration).sorted().dedup();
    let iterations = iterations.collect_vec();
    let column_count = column_count.clamp(1, MAX_COLUMN_COUNT) as usize;
    let groups = iterations.chunks(iterations.len().div_ceil(column_count).max(1));
    groups.map(|group| (group[0], group[group.len() - 1])).collect()
}
