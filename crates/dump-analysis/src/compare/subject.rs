//! The runs and steps that the user selected for one side.

use crate::coverage::StepSelection;
use dump_api::StepId;
use dump_core::FileError;
use dump_store::{Result, Run, Store, TaskContext, Volume};
use std::sync::Arc;

/// One side of a comparison.
#[derive(Clone, Default)]
pub struct RunSelection {
    pub runs: Vec<Arc<Run>>,
    /// Selects one rank. If each side has one rank, the two are compared whatever their numbers.
    pub rank: Option<u32>,
    /// Selects one iteration, in the same way as `rank`.
    pub iteration: Option<u32>,
    /// Whether the user gave a single file. Two files of one call each are compared whatever
    /// their names.
    pub is_file: bool,
    /// The errors that occurred during the discovery of `runs`.
    pub errors: Vec<FileError>,
}

impl RunSelection {
    /// Selects all runs of `volume`.
    pub fn from_volume(volume: &Volume) -> Self {
        Self { runs: volume.runs().into(), errors: volume.errors().into(), ..Self::default() }
    }

    /// Selects the steps of the latest execution of `run` that have `rank` and `iteration`.
    pub(super) fn select_steps(&self, run: &Run) -> StepSelection {
        let latest = StepSelection::from_latest_execution(run);
        StepSelection { rank: self.rank, iteration: self.iteration, ..latest }
    }

    /// Returns the selected steps of `run`, sorted.
    pub(super) fn list_steps(&self, run: &Run) -> Vec<StepId> {
        let selection = self.select_steps(run);
        run.get_steps().iter().map(|step| step.id).filter(|&id| selection.contains(id)).collect()
    }

    /// Indexes the selected steps that are pending. Executions, graph nodes and links are found
    /// from shapes and statistics, so a result from file names alone could differ.
    pub(super) fn index_if_required(&self, store: &Store, task: &TaskContext) -> Result<()> {
        for run in &self.runs {
            let (steps, mut directories) = (run.get_steps(), Vec::new());
            for step in steps.iter().filter(|step| step.is_pending) {
                // A file can hold several iterations, which are unknown until it is indexed.
                let iterations = self.iteration.zip(step.id.iteration);
                if self.rank.is_none_or(|rank| rank == step.id.rank)
                    && iterations.is_none_or(|(selected, actual)| selected == actual)
                {
                    directories.extend(step.iter_directories().cloned());
                }
            }
            store.indexer.index_runs(&[run.select_directories(directories)], task)?;
        }
        Ok(())
    }
}
