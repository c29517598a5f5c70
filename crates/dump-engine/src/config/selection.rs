//! Counts what a config selects in existing runs.

use super::node_names::NodeNames;
use super::selector::{KernelUsage, Selector};
use super::totals::SelectionTotals;
use dump_api::ConfigSelection;
use dump_core::config::{DumpConfig, Iterations};
use dump_core::model::{StatsFrom, Tensor};
use dump_core::{FileError, Message, message};
use dump_store::{Error, Result, Run, Step, Store, TaskContext};
use rayon::prelude::*;
use std::sync::Arc;

/// Counts what the jobs that wrote `runs` would dump with `config`. It reads only the headers of
/// the selected `.npy` files, and indexes only the selected directories that have other files.
pub fn count_selection(
    store: &Store,
    runs: &[Arc<Run>],
    config: &DumpConfig,
    task: &TaskContext,
) -> Result<ConfigSelection> {
    let mut totals = SelectionTotals::default();
    let mut usage = KernelUsage::new(config);
    let mut errors = Vec::new();
    let mut exclusions = Vec::new();
    for run in runs {
        let mut selector = Selector::new(store, run, config);
        let mut has_selected_step = false;
        errors.extend_from_slice(run.discovery_errors());
        for rank in selector.select_ranks(run) {
            let mut ids = selector.select_steps(&rank, task)?;
            // The next job dumps what one execution did.
            let latest_execution = rank.get_latest_execution();
            let earlier_count = ids.extract_if(.., |id| id.execution != latest_execution).count();
            task.progress.completed_units.add(earlier_count as u64);
            for id in ids {
                task.check_cancelled()?;
                let step = store.steps.load_partial_step(&rank, id, task)?;
                let tensors = selector.select_tensors(&step, &mut usage);
                let sizes = read_sizes(store, &step, &tensors, task, &mut errors)?;
                let names = NodeNames::new(store, &step);
                for (tensor, bytes) in tensors.iter().zip(sizes) {
                    totals.add_tensor(tensor.call(), bytes, &names);
                }
                if !tensors.is_empty() {
                    let iteration = id.iteration.and_then(|old| selector.renumber_iteration(old));
                    totals.add_step(id.rank, iteration);
                }
                task.progress.completed_units.add(1);
                has_selected_step = true;
            }
            errors.extend(rank.list_errors());
        }
        if !has_selected_step {
            exclusions.push(explain_exclusion(run, config));
            // Match one step anyway, so that valid entries of `kernels` are not reported as unused.
            if let Some(step) = run.get_steps().iter().find(|step| step.id.iteration.is_some()) {
                selector.select_tensors(
                    &store.steps.load_partial_step(run, step.id, task)?,
                    &mut usage,
                );
            }
        }
    }
    Ok(ConfigSelection {
        selected: totals.into_counts(),
        unused_kernels: usage.list_unused(),
        excluding_keys: exclusions,
        file_errors: errors,
    })
}

/// Returns the bytes of each tensor, from the index or else from its file's header. An unreadable
/// file has size 0, and is added to `errors`.
fn read_sizes(
    store: &Store,
    step: &Step,
    tensors: &[Tensor<'_>],
    task: &TaskContext,
    errors: &mut Vec<FileError>,
) -> Result<Vec<u64>> {
    if !step.info.is_pending {
        return Ok(tensors.iter().map(|tensor| tensor.byte_count).collect());
    }
    let read_size = |&tensor: &Tensor<'_>| -> Result<u64> {
        if tensor.stats_from != StatsFrom::Pending {
            return Ok(tensor.byte_count);
        }
        task.check_cancelled()?;
        Ok(store.tensors.open_tensor(step, tensor)?.layout.byte_count())
    };
    let results: Vec<_> =
        store.readers.run_in_pool(task, || tensors.par_iter().map(read_size).collect());
    let mut sizes = Vec::with_capacity(results.len());
    for result in results {
        match result {
            Err(Error::Unreadable(error)) => {
                errors.push(error);
                sizes.push(0);
            }
            result => sizes.push(result?),
        }
    }
    Ok(sizes)
}

/// Returns the config key that excludes all of `run`, and a message with the values that would not.
fn explain_exclusion(run: &Run, config: &DumpConfig) -> (String, Message) {
    let steps = run.get_steps();
    let (key, available): (&str, Iterations) =
        if steps.iter().any(|step| config.selects_rank(step.id.rank)) {
            ("iteration", steps.iter().filter_map(|step| step.id.iteration).collect())
        } else {
            ("support_device", steps.iter().map(|step| step.id.rank).collect())
        };
    let message = message!(
        "query.config_excludes_run",
        "This selects nothing in %{run}, which has %{available}. Use one of those values.",
        run = run.name,
        available = available
    );
    (key.to_owned(), message)
}
