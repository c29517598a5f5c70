//! Visits the calls of a run in execution order.

use super::findings::CallVerdict;
use super::replay::{decide_verdict, is_computing_call};
use super::report::RunVerification;
use super::steps::StepCache;
use crate::coverage::{Coverage, StepSelection};
use crate::name_filter::CallFilter;
use dump_api::{CallOutcome, StepId, VerifyQuery};
use dump_core::FileError;
use dump_core::model::CallId;
use dump_graph::StepGraph;
use dump_ops::replay::Unsupported;
use dump_store::{Error, Result, Run, Store, TaskContext, get_reader_count};
use itertools::Itertools;
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The most memory that the replay of one call takes, apart from its indices: the caches of two
/// evaluators, and the blocks in use.
const WORKER_MEMORY_BYTES: u64 = 32 << 20;

#[derive(Default)]
pub struct VerifyOptions {
    filter: CallFilter,
    is_full: bool,
}

impl VerifyOptions {
    pub fn new(query: &VerifyQuery) -> Result<Self> {
        Ok(Self { filter: CallFilter::new(&query.only, &query.ignore)?, is_full: query.full })
    }
}

/// Verifies the calls of the latest execution of `run`, which must be indexed.
pub fn verify_run(
    store: &Store,
    run: &Arc<Run>,
    options: &VerifyOptions,
    task: &TaskContext,
) -> Result<RunVerification> {
    let selection = StepSelection::from_latest_execution(run);
    let ids = run
        .get_steps()
        .iter()
        .map(|step| step.id)
        .filter(|&id| selection.contains(id))
        .collect_vec();
    let ids: Vec<StepId> = ids.into_iter().sorted_by_key(|id| (id.iteration, id.rank)).collect();
    task.progress.total_units.add(ids.len() as u64);
    let single_pass = task.to_single_pass();
    let coverage = Coverage::compute(store, run, task)?;
    let mut verification = RunVerification::new(run, &coverage);
    for iteration_ids in ids.chunk_by(|a, b| a.iteration == b.iteration) {
        let steps = StepCache::new(store, run, &single_pass);
        for &id in iteration_ids {
            if let Some(graph) = steps.load(id)? {
                verification.add_step(&graph);
                verify_step(&graph, &steps, options, coverage.is_sampled(), |call, verdict| {
                    match verdict {
                        Ok(verdict) => verification.add_verdict(&graph, call, &verdict),
                        Err(error) => verification.add_unreadable_call(&graph, call, error),
                    }
                })?;
                // Other ranks read only a step that communicates.
                if graph.communication().iter().next().is_none() {
                    steps.release(id);
                }
            }
            steps.release(StepId {
                iteration: id.iteration.and_then(|iteration| iteration.checked_sub(1)),
                ..id
            });
            task.progress.completed_units.add(1);
        }
    }
    Ok(verification)
}

/// Returns the outcome of each call of one step that computes a tensor, in no particular order.
pub(crate) fn verify_step_calls(
    graph: &StepGraph<'_>,
    task: &TaskContext,
) -> Result<Vec<(CallId, CallOutcome)>> {
    let (store, run) = (graph.store(), &graph.step().run);
    let is_sampled = Coverage::compute(store, run, task)?.is_sampled();
    let (steps, options) = (StepCache::new(store, run, task), VerifyOptions::default());
    let mut outcomes = Vec::new();
    verify_step(graph, &steps, &options, is_sampled, |call, verdict| {
        let outcome = match verdict {
            Ok(CallVerdict::Verified(_)) => CallOutcome::Verified,
            Ok(CallVerdict::Mismatched(_)) => CallOutcome::Mismatched,
            _ => CallOutcome::Unsupported,
        };
        outcomes.push((call, outcome));
    })?;
    Ok(outcomes)
}

/// Passes the verdict of each call, or the error of its file, to `visit`. If `is_sampled`, the
/// files hold only the first elements of each tensor.
fn verify_step<'a>(
    graph: &StepGraph<'a>,
    steps: &StepCache<'a>,
    options: &VerifyOptions,
    is_sampled: bool,
    visit: impl FnMut(CallId, Result<CallVerdict, FileError>) + Send,
) -> Result<()> {
    let selected = graph
        .step()
        .table
        .calls()
        .filter(|&call| is_computing_call(graph, call) && options.filter.includes(call));
    let calls: Vec<CallId> = selected.map(|call| call.id()).collect();
    let (next_index, visit) = (AtomicUsize::new(0), Mutex::new(visit));
    let work = || {
        while let Some(&call) = calls.get(next_index.fetch_add(1, Ordering::Relaxed)) {
            let verdict = if is_sampled {
                Ok(CallVerdict::Unsupported(Unsupported::MissingResult))
            } else {
                decide_verdict(graph, steps, call, options.is_full)
            };
            match verdict {
                Ok(verdict) => visit.lock()(call, Ok(verdict)),
                Err(Error::Unreadable(error)) => visit.lock()(call, Err(error)),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    };
    let affordable_count =
        (graph.store().caches.working_memory_bytes / WORKER_MEMORY_BYTES) as usize;
    let worker_count = get_reader_count().min(affordable_count).min(calls.len()).max(1);
    // A worker may wait for another one that builds the step's dataflow on the reader pool, so the
    // workers are not in that pool.
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..worker_count).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| {
            worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })
}
