//! Updates the blocks of a run to match its steps.

use super::block::{Block, StepVersion};
use super::block_builder::BlockBuilder;
use super::block_files::BlockFiles;
use super::block_selection::{BlockSelection, get_step_version, group_steps, select_blocks};
use super::catalog::TensorCatalog;
use super::statistics_series::{StatisticsSeries, get_sort_key};
use crate::error::Result;
use crate::index::CacheDirectory;
use crate::reader_pool::get_core_count;
use crate::run::{SegmentRef, StepInfo};
use crate::step::TableLoader;
use crate::task::TaskContext;
use dump_core::model::CallTable;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;
use std::ops::Range;
use std::sync::Arc;

/// The tables of directories with several segments, by directory key. They are kept here because
/// they may be too large for the table cache.
type PinnedTables = HashMap<u64, Arc<CallTable>>;

pub(super) struct SeriesBuilder<'a> {
    pub tables: &'a TableLoader,
    pub cache: &'a CacheDirectory,
    /// The target for a block's tensor count times its step count.
    pub max_cell_count: usize,
    pub task: &'a TaskContext,
}

impl SeriesBuilder<'_> {
    pub fn build_series(&self, all_steps: &[StepInfo]) -> Result<StatisticsSeries> {
        let steps = select_steps(all_steps);
        let pending_count = all_steps.iter().filter(|step| step.is_pending).count() as u64;
        let mut files = BlockFiles::new(self.cache);
        let BlockSelection { reused: mut blocks, outdated } =
            select_blocks(files.load_blocks(), &steps, self.max_cell_count, pending_count > 0);
        let covered: HashSet<&StepVersion> =
            blocks.iter().flat_map(|block| &block.header.steps).collect();
        let mut missing_steps = steps.clone();
        missing_steps.retain(|step| !covered.contains(&get_step_version(step)));
        self.task.progress.total_units.add(missing_steps.len() as u64);

        let mut pinned = PinnedTables::default();
        for batch in group_steps(&missing_steps, self.max_cell_count).chunks(get_core_count()) {
            self.pin_tables(batch, &mut pinned)?;
            let new_blocks: Vec<_> = batch
                .par_iter()
                .map(|group| self.build_blocks(group, &pinned))
                .collect::<Result<_>>()?;
            for (mut block, catalog) in new_blocks.into_iter().flatten() {
                files.save_block(&mut block, catalog);
                blocks.push(block);
            }
        }
        files.remove_outdated(&outdated, &blocks);
        Ok(StatisticsSeries::new(blocks, &files.catalogs, &steps, pending_count))
    }

    /// Updates `pinned` to the tables that `batch` needs. The others are released first.
    fn pin_tables(&self, batch: &[&[&StepInfo]], pinned: &mut PinnedTables) -> Result<()> {
        let segments: Vec<&SegmentRef> = batch
            .iter()
            .copied()
            .flatten()
            .flat_map(|step| &step.segments)
            .filter(|segment| !segment.is_whole_directory() && !segment.is_log())
            .unique_by(|segment| segment.directory.key)
            .collect();
        pinned.retain(|key, _| segments.iter().any(|segment| segment.directory.key == *key));
        for segment in segments {
            let (table, _) = self.load_calls(segment, pinned)?;
            pinned.insert(segment.directory.key, table);
        }
        Ok(())
    }

    fn load_calls(
        &self,
        segment: &SegmentRef,
        pinned: &PinnedTables,
    ) -> Result<(Arc<CallTable>, Range<u32>)> {
        match pinned.get(&segment.directory.key) {
            Some(table) => Ok((table.clone(), segment.get_calls(table))),
            None => self.tables.load_segment_calls(segment, self.task),
        }
    }

    fn build_blocks(
        &self,
        steps: &[&StepInfo],
        pinned: &PinnedTables,
    ) -> Result<Vec<(Block, TensorCatalog)>> {
        let mut blocks = Vec::new();
        let mut builder = BlockBuilder::default();
        for step in steps {
            self.task.check_cancelled()?;
            // Steps with few tensors in common would make a large block of mostly absent cells.
            if builder.count_cells() > 2 * self.max_cell_count {
                blocks.push(std::mem::take(&mut builder).finish());
            }
            self.add_step(&mut builder, step, pinned)?;
            self.task.progress.completed_units.add(1);
        }
        blocks.push(builder.finish());
        Ok(blocks)
    }

    fn add_step(
        &self,
        builder: &mut BlockBuilder,
        step: &StepInfo,
        pinned: &PinnedTables,
    ) -> Result<()> {
        let tables = step
            .segments
            .iter()
            .map(|segment| self.load_calls(segment, pinned))
            .collect::<Result<Vec<_>>>()?;
        let sources = tables.iter().map(|(table, calls)| (&**table, calls.clone())).collect_vec();
        let version = get_step_version(step);
        if let [(table, calls)] = &sources[..] {
            builder.add_step(
                version,
                calls.clone().map(|index| table.get_call_by_index(index as usize)),
            );
        } else {
            builder.add_step(version, CallTable::merge(&sources).calls());
        }
        Ok(())
    }
}

/// Returns the indexed, non-empty steps in series order. The steps of constants have no iteration,
/// and are included only if no step has one.
fn select_steps(all_steps: &[StepInfo]) -> Vec<&StepInfo> {
    let has_iterations = all_steps.iter().any(|step| step.id.iteration.is_some());
    all_steps
        .iter()
        .filter(|step| !step.is_pending && step.counts.tensors > 0)
        .filter(|step| step.id.iteration.is_some() == has_iterations)
        .sorted_by_key(|step| get_sort_key(&step.id))
        .collect()
}
