//! Finds the tensors of a reference run that correspond to those of one timeline.
//!
//! An inserted operator renumbers the later ones, so equal names do not identify a counterpart.
//! The matching of `compare` does. It is applied to the first iteration in which both runs have a
//! tensor, because their values agree best there.

use super::run_series::RunSeries;
use crate::compare::{Sides, match_tensor_keys};
use dump_core::model::{CallKind, TensorKey};
use dump_store::{MemorySize, MetadataFiles, Plane, Result, StatisticsSeries};
use foldhash::HashMap;
use itertools::Itertools;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

/// By tensor of the target: its counterpart in the reference.
pub type Counterparts = HashMap<usize, usize>;

/// The counterpart of each matched tensor of one step.
struct MatchedKeys(HashMap<TensorKey, TensorKey>);

impl MemorySize for MatchedKeys {
    fn memory_bytes(&self) -> usize {
        self.0.capacity() * 2 * size_of::<TensorKey>()
    }
}

/// Returns the counterparts of those of `tensors` that have one in `timeline` of the target.
pub fn find_counterparts(
    series: Sides<&RunSeries<'_>>,
    timeline: Range<usize>,
    tensors: &[usize],
) -> Result<Counterparts> {
    let Sides { target, reference } = series;
    let rank = target.get_step_id(timeline.start).rank;
    let (mut counterparts, mut unnamed_tensors) = (Counterparts::default(), Vec::new());
    for &tensor in tensors {
        match find_counterpart_by_name(series, tensor, rank) {
            Some(counterpart) => _ = counterparts.insert(tensor, counterpart),
            None => unnamed_tensors.push(tensor),
        }
    }
    let step_pairs = list_common_steps(series, timeline);
    let target_steps = step_pairs.iter().map(|steps| steps.target).collect_vec();
    for (pair_index, tensors) in group_by_first_step(target, &unnamed_tensors, &target_steps)? {
        let matched = match_steps(series, step_pairs[pair_index])?;
        for tensor in tensors {
            if let Some(&key) = matched.0.get(&target.get_tensor(tensor).key)
                && let Some(counterpart) = reference.statistics.tensors.find(key)
            {
                counterparts.insert(tensor, counterpart.index);
            }
        }
    }
    Ok(counterparts)
}

/// Pairs the steps of `timeline` with the reference's steps of the same iteration.
pub fn list_common_steps(
    series: Sides<&RunSeries<'_>>,
    timeline: Range<usize>,
) -> Vec<Sides<usize>> {
    let pair_step = |step: usize| {
        let counterpart =
            series.reference.find_counterpart_step(series.target.get_step_id(step))?;
        Some(Sides::new(step, counterpart))
    };
    timeline.filter_map(pair_step).collect()
}

/// Matches a tensor whose name comes from the model: a monitor's record, or the value or the
/// gradient of a named weight.
fn find_counterpart_by_name(
    Sides { target, reference }: Sides<&RunSeries<'_>>,
    tensor: usize,
    rank: u32,
) -> Option<usize> {
    if target.roles.get_traits(tensor).is_monitored
        && let Some(counterpart) = reference.statistics.tensors.find(target.get_tensor(tensor).key)
    {
        return Some(counterpart.index);
    }
    let weight = target.roles.find_weight(tensor, rank)?;
    // Without a saved parameter, a weight has the numbered name of its optimizer call.
    if weight.value.is_some_and(|value| target.get_tensor(value).kind == CallKind::Operator) {
        return None;
    }
    let counterpart = reference.roles.find_weight_by_name(&weight.name, rank)?;
    if weight.value == Some(tensor) {
        counterpart.value
    } else if weight.gradient == Some(tensor) {
        counterpart.gradient
    } else {
        None
    }
}

/// Groups `tensors` by the index of the first of `steps` that has them.
fn group_by_first_step(
    series: &RunSeries<'_>,
    tensors: &[usize],
    steps: &[usize],
) -> Result<BTreeMap<usize, Vec<usize>>> {
    let mut groups = BTreeMap::<usize, Vec<usize>>::new();
    for batch in StatisticsSeries::split_into_batches(tensors, steps.len()) {
        series.task.check_cancelled()?;
        let grid = series.statistics.read_grid(&[Plane::State], batch, steps)?;
        for (row, &tensor) in batch.iter().enumerate() {
            let is_present = |&column: &usize| grid.get_state(row, column).is_some();
            if let Some(column) = (0..steps.len()).find(is_present) {
                groups.entry(column).or_default().push(tensor);
            }
        }
    }
    Ok(groups)
}

fn match_steps(series: Sides<&RunSeries<'_>>, steps: Sides<usize>) -> Result<Arc<MatchedKeys>> {
    let RunSeries { store, task, .. } = series.target;
    let target = series.target.load_step(steps.target)?;
    let reference = series.reference.load_step(steps.reference)?;
    let versions = [&target, &reference].map(|step| MetadataFiles::find(&step.info).version);
    store.caches.get_or_compute(versions, || {
        let pairs = match_tensor_keys(store, Sides::new(&target, &reference), task)?;
        Ok(MatchedKeys(pairs.iter().map(|keys| (keys.target, keys.reference)).collect()))
    })
}
