//! The coverage of a comparison: that of both sides, and what each shows the other to lack.

use super::gap::{Gap, group_steps, prefix_reference};
use super::partial_steps::find_unconfirmed_last_step;
use super::run_coverage::Coverage;
use super::scope::{Scope, SizedStep, StepSelection};
use super::shortfall::{StepPosition, ends_early};
use dump_api::{Message, StepId};
use dump_store::{Result, Run, Store, TaskContext};
use foldhash::{HashMap, HashSet};
use std::sync::Arc;

/// One side of a comparison of two runs.
#[derive(Clone, Copy)]
pub struct ComparedRun<'a> {
    pub run: &'a Arc<Run>,
    pub selection: StepSelection,
}

/// Lists what a comparison of `target` cannot vouch for, apart from unreadable files. `pairs` are
/// the steps of `target` that were compared, each with its counterpart in `reference`.
/// If they `are_merged`, counterparts differ in size, and constants count where calls read them.
///
/// Neither run needs to be indexed if its file names determine its tensors.
pub fn list_comparison_gaps(
    store: &Store,
    target: ComparedRun<'_>,
    reference: Option<ComparedRun<'_>>,
    pairs: &[(StepId, StepId)],
    are_merged: bool,
    task: &TaskContext,
) -> Result<Vec<Message>> {
    let Some(reference) = reference else { return Ok(vec![Gap::UnpairedRun.render()]) };
    let (target_steps, reference_steps) = (target.run.get_steps(), reference.run.get_steps());
    let mut target =
        Side::new(Scope::new(store, target.run, &target_steps, target.selection, task))?;
    let mut reference =
        Side::new(Scope::new(store, reference.run, &reference_steps, reference.selection, task))?;
    let counterparts: HashMap<StepId, StepId> = pairs.iter().copied().collect();
    if !are_merged {
        target.check_against(&reference, &counterparts)?;
        reference
            .check_against(&target, &pairs.iter().map(|&(id, other)| (other, id)).collect())?;
    }
    let used_steps: HashSet<StepId> = pairs.iter().map(|&(_, id)| id).collect();
    reference.coverage.retain_steps(|id| used_steps.contains(&id));

    let mut gaps = target.coverage.list_gaps();
    let ids = target.steps.iter().map(|step| step.info.id);
    let ids = ids.filter(|id| !are_merged || id.iteration.is_some());
    gaps.extend(group_steps(
        ids.filter(|id| !counterparts.contains_key(id)),
        |ranks, iterations| Gap::UnpairedSteps { ranks, iterations },
    ));
    let reference_gaps =
        reference.coverage.list_gaps().into_iter().map(|gap| prefix_reference(gap.render()));
    Ok(gaps.iter().map(Gap::render).chain(reference_gaps).collect())
}

struct Side<'a> {
    scope: Scope<'a>,
    steps: Vec<SizedStep<'a>>,
    coverage: Coverage,
}

impl<'a> Side<'a> {
    fn new(scope: Scope<'a>) -> Result<Self> {
        let mut steps = scope.size_steps(true)?;
        let coverage = Coverage::from_steps(&scope, &mut steps)?;
        Ok(Self { scope, steps, coverage })
    }

    /// Checks the last step of each rank against its counterpart in `other`, unless the rank's
    /// other steps or the config already account for its size.
    fn check_against(
        &mut self,
        other: &Side<'_>,
        counterparts: &HashMap<StepId, StepId>,
    ) -> Result<()> {
        let scope = &self.scope;
        let selects_kernels =
            scope.config.as_ref().is_some_and(|config| config.selects_some_kernels());
        if selects_kernels || scope.is_conditional() || scope.run.is_single_file() {
            return Ok(());
        }
        let other_counts: HashMap<StepId, u64> =
            other.steps.iter().map(|step| (step.info.id, step.count_tensors())).collect();
        for rank_steps in self.steps.chunk_by(|a, b| a.info.id.rank == b.info.id.rank) {
            let Some(last) = find_unconfirmed_last_step(rank_steps) else { continue };
            let (step, tensor_count) = (last.info.id, last.count_tensors());
            if let Some(&counterpart) = counterparts.get(&step)
                && let Some(&expected_count) = other_counts.get(&counterpart)
                && expected_count > tensor_count
                && ends_early(
                    &scope.load_step(step)?,
                    &other.scope.load_step(counterpart)?,
                    StepPosition::Last,
                )
            {
                let gap = Gap::MissingTensors { step, tensor_count, expected_count };
                self.coverage.add_partial_step(step, gap);
            }
        }
        Ok(())
    }
}
