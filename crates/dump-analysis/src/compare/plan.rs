//! Pairs each step of the target with a step of the reference.

use super::layout::have_different_layouts;
use super::options::CompareOptions;
use super::sides::{Side, Sides};
use super::step_ref::{StepKey, StepRef};
use super::subject::RunSelection;
use crate::coverage::{ComparedRun, list_comparison_gaps, prefix_run_name};
use dump_api::{Message, StepId, message};
use dump_core::FileError;
use dump_store::{Error, MetadataFiles, Result, Run, Store, TaskContext, compute_hash};
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// A step of the target and its counterpart. One of the two may be missing.
pub struct StepPair {
    pub steps: Sides<Option<StepRef>>,
    /// If the runs have different layouts, the steps of all ranks in the iteration. `steps` are then
    /// the first of each side.
    pub merged_ranks: Option<Sides<Vec<StepRef>>>,
    /// The same step in a second run of the reference.
    pub rerun: Option<StepRef>,
    /// Whether the previous pair of the plan is an earlier step of the same rank.
    pub continues_rank: bool,
    /// A hash of the options, and of the versions of these steps and the rank's earlier ones,
    /// their metadata files included.
    pub cache_key: u64,
}

impl StepPair {
    pub fn iter_steps(&self, side: Side) -> impl Iterator<Item = &StepRef> {
        match &self.merged_ranks {
            Some(ranks) => ranks[side].iter(),
            None => self.steps[side].as_slice().iter(),
        }
    }
}

pub struct Plan {
    /// Sorted by run, rank and iteration.
    pub step_pairs: Vec<StepPair>,
    pub are_single_files: bool,
    pub remarks: Vec<Message>,
    subjects: Sides<RunSelection>,
}

impl Plan {
    pub fn new(
        store: &Store,
        subjects: Sides<RunSelection>,
        rerun: Option<RunSelection>,
        options: &CompareOptions,
        task: &TaskContext,
    ) -> Result<Self> {
        let Sides { target, reference } = &subjects;
        reject_ambiguous_reference(target, reference)?;
        index_step_pairs(store, subjects.as_ref(), options, task)?;
        for subject in subjects.iter() {
            subject.index_if_required(store, task)?;
        }
        let mut reruns = BTreeMap::new();
        if let Some(rerun) = &rerun {
            rerun.index_if_required(store, task)?;
            reruns = pair_rerun_steps(rerun, reference)?;
        }
        let mut step_pairs: Vec<StepPair> = Vec::new();
        for (steps, merged_ranks) in
            pair_steps_across_layouts(store, subjects.as_ref(), options, task)?
        {
            // A rank of the rerun has only shards of a merged reference.
            let is_reference_whole =
                merged_ranks.as_ref().is_none_or(|ranks| ranks.reference.len() == 1);
            let reference = steps.reference.as_ref().filter(|_| is_reference_whole);
            let rerun = reference.and_then(|step| reruns.get(&step.get_key())).cloned();
            let pair = StepPair { steps, merged_ranks, rerun, continues_rank: false, cache_key: 0 };
            step_pairs.push(link_step_pair(pair, step_pairs.last(), options));
        }
        let mut remarks = Vec::new();
        if target.runs.iter().chain(&reference.runs).any(|run| run.get_latest_execution() > 0) {
            remarks.push(message!(
                "compare.remark.latest_execution",
                "The job ran more than once into one folder. Its latest execution is compared."
            ));
        }
        let are_single_files = subjects.iter().all(|subject| subject.is_file);
        Ok(Self { step_pairs, are_single_files, remarks, subjects })
    }

    /// Returns the errors that discovery and indexing have found in the target, and in the steps of
    /// the reference that it is compared with.
    pub fn list_errors(&self) -> Vec<FileError> {
        let mut errors = Vec::new();
        for side in Side::BOTH {
            let pairs = self.step_pairs.iter().filter(|pair| pair.steps.target.is_some());
            let steps = pairs.flat_map(|pair| pair.iter_steps(side));
            let keys: BTreeSet<StepKey> = steps.map(StepRef::get_key).collect();
            let mut side_errors = self.subjects[side].errors.clone();
            for run in &self.subjects[side].runs {
                let steps = run.get_steps();
                let used = steps.iter().filter(|step| keys.contains(&(run.name.clone(), step.id)));
                side_errors.extend(run.list_step_errors(used));
            }
            errors.extend(side_errors.into_iter().map(|error| side.annotate_error(error)));
        }
        errors
    }

    /// Lists what each run of the target, or its reference, lacks for a complete comparison.
    pub fn list_gaps(&self, store: &Store, task: &TaskContext) -> Result<Vec<Message>> {
        let Sides { target, reference } = &self.subjects;
        let mut gaps = Vec::new();
        for run in &target.runs {
            let (mut pairs, mut are_merged) = (Vec::new(), false);
            for pair in &self.step_pairs {
                if let Some(first) = pair.steps.as_ref().map(Option::as_ref).transpose()
                    && Arc::ptr_eq(&first.target.run, run)
                {
                    are_merged |= pair.merged_ranks.is_some();
                    pairs.extend(
                        pair.iter_steps(Side::Target).map(|step| (step.id, first.reference.id)),
                    );
                    pairs.extend(
                        pair.iter_steps(Side::Reference)
                            .skip(1)
                            .map(|step| (first.target.id, step.id)),
                    );
                }
            }
            let run_gaps = list_comparison_gaps(
                store,
                ComparedRun { run, selection: target.select_steps(run) },
                find_reference_run(reference, run)
                    .map(|run| ComparedRun { run, selection: reference.select_steps(run) }),
                &pairs,
                are_merged,
                task,
            )?;
            for gap in run_gaps {
                gaps.push(if target.runs.len() > 1 {
                    prefix_run_name(&run.name, gap)
                } else {
                    gap
                });
            }
        }
        Ok(gaps)
    }
}

/// Indexes the pending steps that have a counterpart together with it, so that each file is read
/// once. The executions are unknown until then, so the plan may pair some steps differently.
fn index_step_pairs(
    store: &Store,
    subjects: Sides<&RunSelection>,
    options: &CompareOptions,
    task: &TaskContext,
) -> Result<()> {
    let pairs = pair_steps(subjects).into_iter().filter_map(|steps| {
        steps.map(|step| step.and_then(|step| step.run.find_step_info(step.id).ok())).transpose()
    });
    let pending = pairs.filter(|infos| infos.iter().any(|info| info.is_pending)).collect_vec();
    let directory_pairs = pending
        .iter()
        .flat_map(|infos| infos.target.iter_directories().zip(infos.reference.iter_directories()))
        .map(|(target, reference)| [&**target, &**reference])
        .unique_by(|pair| pair.map(std::ptr::from_ref))
        .collect_vec();
    store.indexer.index_directory_pairs(
        &directory_pairs,
        options.tolerance.unwrap_or_default(),
        task,
    )
}

/// Sets the fields of `pair` that depend on the previous one.
fn link_step_pair(
    pair: StepPair,
    previous: Option<&StepPair>,
    options: &CompareOptions,
) -> StepPair {
    let previous_key =
        previous.and_then(|previous| match (&previous.steps.target, &pair.steps.target) {
            (Some(earlier), Some(step)) if earlier.has_same_rank(step) => Some(previous.cache_key),
            (None, None) => Some(previous.cache_key),
            _ => None,
        });
    let get_version = |StepRef { run, id }: &StepRef| {
        Some((run.id.clone(), MetadataFiles::find(&run.find_step_info(*id).ok()?).version))
    };
    let by_side = Sides::from_fn(|side| pair.iter_steps(side).map(get_version).collect_vec());
    let versions = (by_side, pair.rerun.as_ref().map(get_version), pair.merged_ranks.is_some());
    let cache_key = compute_hash((previous_key.unwrap_or(options.cache_key), versions));
    StepPair { continues_rank: previous_key.is_some(), cache_key, ..pair }
}

/// A single run can be compared with a volume only if that has another run of the same name.
fn reject_ambiguous_reference(target: &RunSelection, reference: &RunSelection) -> Result<()> {
    let ([run], [_, _, ..]) = (&target.runs[..], &reference.runs[..]) else { return Ok(()) };
    let mut candidates = reference.runs.iter().filter(|other| other.root != run.root);
    if candidates.clone().any(|other| other.name == run.name) {
        return Ok(());
    }
    let example = candidates.next().map(|other| other.root.display().to_string());
    Err(Error::InvalidRequest(message!(
        "compare.error.ambiguous_reference",
        "the reference holds %{count} runs; give one of them, such as %{example}",
        count = reference.runs.len(),
        example = example.unwrap_or_default(),
    )))
}

/// Returns the steps of `rerun` by their counterparts in `reference`.
fn pair_rerun_steps(
    rerun: &RunSelection,
    reference: &RunSelection,
) -> Result<BTreeMap<StepKey, StepRef>> {
    let pairs = pair_steps(Sides::new(rerun, reference)).into_iter();
    let pairs = pairs.filter_map(|steps| steps.transpose());
    let reruns: BTreeMap<_, _> =
        pairs.map(|steps| (steps.reference.get_key(), steps.target)).collect();
    if reruns.is_empty() {
        return Err(Error::InvalidRequest(message!(
            "compare.error.disjoint_rerun",
            "the rerun has no rank and iteration in common with the reference"
        )));
    }
    Ok(reruns)
}

/// Returns the target's steps with their counterparts, followed by the reference's steps that have
/// none.
fn pair_steps(subjects: Sides<&RunSelection>) -> Vec<Sides<Option<StepRef>>> {
    let runs = subjects.target.runs.iter();
    let mut pairs = runs.flat_map(|run| pair_run_steps(subjects, run)).collect_vec();
    let paired = pairs.iter().filter_map(|steps| steps.reference.as_ref());
    let paired: BTreeSet<StepKey> = paired.map(StepRef::get_key).collect();
    for run in &subjects.reference.runs {
        for id in subjects.reference.list_steps(run) {
            let step = StepRef { run: run.clone(), id };
            if !paired.contains(&step.get_key()) {
                pairs.push(Sides::new(None, Some(step)));
            }
        }
    }
    pairs
}

/// A pair of steps, and the ranks that they stand for if they are merged.
type PlannedSteps = (Sides<Option<StepRef>>, Option<Sides<Vec<StepRef>>>);

/// Like [`pair_steps`], except that a run whose layout differs from its reference's has one pair
/// for each common iteration.
fn pair_steps_across_layouts(
    store: &Store,
    subjects: Sides<&RunSelection>,
    options: &CompareOptions,
    task: &TaskContext,
) -> Result<Vec<PlannedSteps>> {
    let mut pairs = pair_steps(subjects).into_iter().map(|steps| (steps, None)).collect_vec();
    for run in subjects.target.runs.iter().filter(|_| !subjects.iter().any(|each| each.is_file)) {
        let Some(reference_run) = find_reference_run(subjects.reference, run) else { continue };
        let iterations = group_ranks_by_iteration(subjects, Sides::new(run, reference_run));
        let Some(first) = iterations.first() else { continue };
        if !have_different_layouts(store, first, options, task)? {
            continue;
        }
        pairs.retain(|(steps, _): &PlannedSteps| match steps {
            Sides { target: Some(step), .. } => !Arc::ptr_eq(&step.run, run),
            Sides { reference, .. } => {
                !reference.iter().any(|step| Arc::ptr_eq(&step.run, reference_run))
            }
        });
        let get_first_steps =
            |ranks: &Sides<Vec<StepRef>>| ranks.as_ref().map(|steps| steps.first().cloned());
        pairs.extend(iterations.into_iter().map(|ranks| (get_first_steps(&ranks), Some(ranks))));
    }
    Ok(pairs)
}

/// Returns the steps of each iteration that both runs have, in order of iteration and of rank.
fn group_ranks_by_iteration(
    subjects: Sides<&RunSelection>,
    runs: Sides<&Arc<Run>>,
) -> Vec<Sides<Vec<StepRef>>> {
    let ids = Sides::from_fn(|side| subjects[side].list_steps(runs[side]));
    let mapping = NumberMapping::new(&ids, |id| id.iteration);
    let mut groups = Sides::from_fn(|side| {
        let steps = ids[side].iter().map(|&id| StepRef { run: runs[side].clone(), id });
        steps.into_group_map_by(|step| step.id.iteration)
    });
    groups.target.remove(&None);
    let iterations = groups.target.into_iter().sorted_by_key(|&(iteration, _)| iteration);
    let pair = |(iteration, steps)| {
        Some(Sides::new(steps, groups.reference.remove(&mapping.map_number(iteration))?))
    };
    iterations.filter_map(pair).collect()
}

/// Returns the run of `reference` that has the name of `run`, or else its only run.
fn find_reference_run<'a>(reference: &'a RunSelection, run: &Run) -> Option<&'a Arc<Run>> {
    let by_name = reference.runs.iter().find(|other| other.name == run.name);
    by_name.or(reference.runs.iter().exactly_one().ok())
}

fn pair_run_steps(subjects: Sides<&RunSelection>, run: &Arc<Run>) -> Vec<Sides<Option<StepRef>>> {
    let reference_run = find_reference_run(subjects.reference, run);
    let ids = Sides::new(
        subjects.target.list_steps(run),
        reference_run.map(|run| subjects.reference.list_steps(run)).unwrap_or_default(),
    );
    let ranks = NumberMapping::new(&ids, |id| Some(id.rank));
    let iterations = NumberMapping::new(&ids, |id| id.iteration);
    let find_counterpart = |id: StepId| {
        let id = StepId {
            rank: ranks.map_number(Some(id.rank))?,
            execution: ids.reference.first()?.execution,
            iteration: iterations.map_number(id.iteration),
        };
        ids.reference.binary_search(&id).ok()?;
        Some(StepRef { run: reference_run?.clone(), id })
    };
    // The step of constants is last, so that a constant is reported at the call that reads it.
    let sorted = ids.target.iter().sorted_by_key(|id| (id.rank, id.iteration.is_none()));
    let create_pair =
        |&id| Sides::new(Some(StepRef { run: run.clone(), id }), find_counterpart(id));
    sorted.map(create_pair).collect()
}

/// Maps the target's ranks or iterations to the reference's. It is the identity, unless each side
/// has at most one number.
struct NumberMapping {
    only_numbers: Option<Sides<Option<u32>>>,
}

impl NumberMapping {
    fn new(ids: &Sides<Vec<StepId>>, get_number: impl Fn(&StepId) -> Option<u32>) -> Self {
        let find_only =
            |ids: &Vec<StepId>| ids.iter().filter_map(&get_number).unique().at_most_one().ok();
        Self { only_numbers: ids.as_ref().map(find_only).transpose() }
    }

    fn map_number(&self, number: Option<u32>) -> Option<u32> {
        match self.only_numbers {
            Some(only) if only.target == number => only.reference,
            _ => number,
        }
    }
}
