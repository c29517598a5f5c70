//! Applies a config to a run: to its directories, then to its steps, then to their tensors.

use super::node_names::NodeNames;
use dump_api::StepId;
use dump_core::config::{DumpConfig, Target, validate_dump_config};
use dump_core::model::{Call, CallKey, Tensor};
use dump_store::{Result, Run, Step, Store, TaskContext, TensorDirectory};
use foldhash::HashMap;
use std::sync::Arc;

/// Records which entries of a config's `kernels` have matched a call in any run.
pub struct KernelUsage<'a> {
    entries: &'a [String],
    is_used: Vec<bool>,
}

impl<'a> KernelUsage<'a> {
    pub fn new(config: &'a DumpConfig) -> Self {
        let entries = config.kernels.entries();
        Self { entries, is_used: vec![false; entries.len()] }
    }

    pub fn list_unused(&self) -> Vec<String> {
        let entries = self.entries.iter().zip(&self.is_used);
        entries.filter(|&(_, &is_used)| !is_used).map(|(entry, _)| entry.clone()).collect()
    }
}

/// Selects from one run.
pub struct Selector<'a> {
    store: &'a Store,
    config: &'a DumpConfig,
    /// The config's `initial_iteration` minus that of the run.
    iteration_offset: i64,
    /// Whether each call matches `kernels`. The same calls recur in every step.
    call_matches: HashMap<CallKey, bool>,
}

impl<'a> Selector<'a> {
    pub fn new(store: &'a Store, run: &Run, config: &'a DumpConfig) -> Self {
        let iteration_offset = match config.initial_iteration {
            Some(initial) => {
                i64::from(initial) - i64::from(get_initial_iteration(run).unwrap_or(0))
            }
            None => 0,
        };
        Self { store, config, iteration_offset, call_matches: HashMap::default() }
    }

    /// Returns the number that `iteration` of the run has under the config, if it is in range.
    pub fn renumber_iteration(&self, iteration: u32) -> Option<u32> {
        (i64::from(iteration) + self.iteration_offset).try_into().ok()
    }

    /// Returns a partial run for each selected rank, with only the directories that may contain a
    /// selected iteration.
    pub fn select_ranks(&self, run: &Run) -> Vec<Arc<Run>> {
        let mut ranks = Vec::new();
        for directories in
            run.directories().chunk_by(|a, b| a.coordinates.rank == b.coordinates.rank)
        {
            if !self.config.selects_rank(directories[0].coordinates.rank) {
                continue;
            }
            let mut selected = directories.to_vec();
            selected.retain(|directory| self.may_select_directory(directory));
            // The constants of a rank are selected only together with one of its iterations.
            if has_iterations(&selected) == has_iterations(directories) {
                ranks.push(run.select_directories(selected));
            }
        }
        ranks
    }

    /// Returns the selected steps of one of the [ranks](Self::select_ranks), sorted by iteration
    /// and execution. A directory is indexed only if its file names do not identify its tensors,
    /// so selecting from a large dump of `.npy` files reads no values.
    pub fn select_steps(&self, rank: &Arc<Run>, task: &TaskContext) -> Result<Vec<StepId>> {
        let mut directories_to_index = Vec::new();
        for step in rank.get_steps().iter().filter(|step| step.is_pending) {
            task.check_cancelled()?;
            if self.store.steps.load_step_from_names(rank, step.id, task)?.is_none() {
                directories_to_index.extend(step.iter_directories().cloned());
            }
        }
        self.store.indexer.index_runs(&[rank.select_directories(directories_to_index)], task)?;
        let mut ids: Vec<StepId> = rank.get_steps().iter().map(|step| step.id).collect();
        ids.retain(|id| self.selects_iteration(id.iteration));
        ids.sort_by_key(|id| (id.iteration, id.execution));
        task.progress.total_units.add(ids.len() as u64);
        Ok(ids)
    }

    /// Returns the selected tensors of `step`, in execution order.
    pub fn select_tensors<'s>(
        &mut self,
        step: &'s Step,
        usage: &mut KernelUsage<'_>,
    ) -> Vec<Tensor<'s>> {
        let names = NodeNames::new(self.store, step);
        let config = self.config;
        let mut tensors = Vec::new();
        for call in step.table.calls() {
            if config.kernels.entries().is_empty() || self.match_call(call, &names, usage) {
                let selects_port =
                    |tensor: &Tensor<'_>| config.selects_port(tensor.kind, tensor.io);
                tensors.extend(call.tensors().filter(selects_port));
            }
        }
        tensors
    }

    fn match_call(
        &mut self,
        call: Call<'_>,
        names: &NodeNames<'_>,
        usage: &mut KernelUsage<'_>,
    ) -> bool {
        *self.call_matches.entry(call.key()).or_insert_with(|| {
            let name = names.get_name(call);
            let mut is_match = false;
            for entry_index in self.config.kernels.find_matching_entries(&name) {
                usage.is_used[entry_index] = true;
                is_match = true;
            }
            is_match
        })
    }

    fn may_select_directory(&self, directory: &TensorDirectory) -> bool {
        // Near the root of a run, the rows of a file may have iterations, as the monitor's do.
        directory.coordinates.depth <= 1 || self.selects_iteration(directory.coordinates.iteration)
    }

    /// The constants, which have no iteration, are always selected.
    fn selects_iteration(&self, iteration: Option<u32>) -> bool {
        let Some(iteration) = iteration else { return true };
        let renumbered = self.renumber_iteration(iteration);
        renumbered.is_some_and(|iteration| self.config.iterations.contains(iteration))
    }
}

fn get_initial_iteration(run: &Run) -> Option<u32> {
    validate_dump_config(run.read_stored_config().text?.as_bytes(), Target::Extract)
        .config?
        .initial_iteration
}

fn has_iterations(directories: &[Arc<TensorDirectory>]) -> bool {
    directories.iter().any(|directory| directory.coordinates.iteration.is_some())
}
