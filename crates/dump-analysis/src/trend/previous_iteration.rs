//! The difference between a tensor and the same tensor in the previous dumped iteration.

use crate::series::compute_element_change;
use crate::tensor_rows::build_location;
use dump_api::{StepId, TensorChange};
use dump_core::model::TensorKey;
use dump_core::values::Tolerance;
use dump_graph::StepStructure;
use dump_store::{Result, Step, Store, TaskContext};

/// Returns `None` in the first dumped iteration, and if the previous one lacks the tensor `key`.
pub fn query_tensor_change(
    store: &Store,
    step: &Step,
    key: TensorKey,
    task: &TaskContext,
) -> Result<Option<TensorChange>> {
    let tensor = step.find_tensor(key)?;
    let Some(previous_id) = find_previous_step(step) else { return Ok(None) };
    let previous_step = store.steps.load_step(&step.run, previous_id, task)?;
    let Some(previous_tensor) = previous_step.table.find_tensor(key) else { return Ok(None) };
    let (previous, current) = ((&previous_step, previous_tensor), (step, tensor));
    Ok(Some(TensorChange {
        previous: build_location(
            &previous_step,
            &StepStructure::load(store, &previous_step),
            previous_tensor,
        ),
        before: (&previous_tensor.stats).into(),
        after: (&tensor.stats).into(),
        elements: compute_element_change(store, previous, current, Tolerance::default(), task)?,
    }))
}

/// Returns the last earlier iteration of the same execution and rank that may have tensors.
fn find_previous_step(step: &Step) -> Option<StepId> {
    let steps = step.run.get_steps();
    let earlier_steps = &steps[..steps.partition_point(|info| info.id < step.id)];
    let id = earlier_steps.iter().rfind(|info| info.is_pending || info.counts.tensors > 0)?.id;
    let is_same_timeline = id.execution == step.id.execution && id.rank == step.id.rank;
    if is_same_timeline && id.iteration.is_some() { Some(id) } else { None }
}
