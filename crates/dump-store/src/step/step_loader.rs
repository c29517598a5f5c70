//! Loads steps, with or without waiting for their statistics.

use super::loaded_step::Step;
use super::table_loader::{TableLoader, create_modified_error};
use crate::directory::TensorDirectory;
use crate::error::Result;
use crate::hash::compute_hash;
use crate::index::DirectoryIndexer;
use crate::retry::retry_if_unreadable;
use crate::run::{Run, StepInfo};
use crate::task::TaskContext;
use dump_core::model::StepId;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Loads steps. If a step's files change during every attempt, the error is `Error::Unreadable`.
pub struct StepLoader {
    indexer: Arc<DirectoryIndexer>,
    tables: Arc<TableLoader>,
}

impl StepLoader {
    pub(crate) fn new(indexer: Arc<DirectoryIndexer>, tables: Arc<TableLoader>) -> Self {
        Self { indexer, tables }
    }

    /// Loads a step with all its statistics. Its unindexed directories are indexed first.
    pub fn load_step(&self, run: &Arc<Run>, id: StepId, task: &TaskContext) -> Result<Step> {
        retry_if_unreadable(|| self.build_step(run, self.index_step(run, id, task)?, task))
    }

    /// Loads a step without indexing. For an unindexed directory, the table has only what the file
    /// names specify.
    pub fn load_partial_step(
        &self,
        run: &Arc<Run>,
        id: StepId,
        task: &TaskContext,
    ) -> Result<Step> {
        retry_if_unreadable(|| self.build_step(run, run.find_step_info(id)?, task))
    }

    /// Loads a step for a caller that reads every tensor and needs no statistics. Returns `None`
    /// if the file names of an unindexed directory do not determine all its tensors.
    pub fn load_step_from_names(
        &self,
        run: &Arc<Run>,
        id: StepId,
        task: &TaskContext,
    ) -> Result<Option<Step>> {
        for directory in run.find_step_info(id)?.iter_unindexed_directories() {
            if !self.tables.has_complete_name_table(directory) {
                return Ok(None);
            }
        }
        self.load_partial_step(run, id, task).map(Some)
    }

    /// Counts the tensors of each graph of `step` without loading it. An unindexed directory is
    /// counted from its file names.
    pub fn count_tensors_by_graph(&self, step: &StepInfo) -> BTreeMap<Option<u32>, u64> {
        let mut counts = BTreeMap::new();
        for segment in &step.segments {
            *counts.entry(segment.directory.coordinates.graph).or_default() +=
                self.tables.count_tensors(segment);
        }
        counts
    }

    /// Indexes the step's unindexed directories, and returns the updated step information.
    fn index_step(&self, run: &Run, id: StepId, task: &TaskContext) -> Result<StepInfo> {
        let info = run.find_step_info(id)?;
        if !info.is_pending {
            return Ok(info);
        }
        for directory in info.iter_unindexed_directories() {
            self.indexer.index_directory(directory, task)?;
        }
        // Indexing can change which directories belong to the step's execution.
        let info = run.find_step_info(id)?;
        if let Some(directory) = info.iter_unindexed_directories().next() {
            return Err(create_modified_error(directory));
        }
        Ok(info)
    }

    fn build_step(&self, run: &Arc<Run>, mut info: StepInfo, task: &TaskContext) -> Result<Step> {
        // An unindexed directory has no digest, so its listing version represents its growth.
        if info.is_pending {
            let keys = info.iter_unindexed_directories().map(TensorDirectory::read_name_table_key);
            info.version = compute_hash((info.version, keys.collect::<Vec<_>>()));
        }
        let table = self.tables.load_step_table(&info, task)?;
        // A file that is added within the timestamp resolution leaves the listing version unchanged.
        if info.is_pending {
            info.version = compute_hash((info.version, table.records().len()));
        }
        Ok(Step::new(run.clone(), info, table))
    }
}
