//! Compares the values of one tensor in two steps, element by element.

use dump_api::{ElementChange, Float};
use dump_core::model::Tensor;
use dump_core::values::{READ_BLOCK_ELEMENTS, Tolerance, split_into_blocks};
use dump_store::{MemorySize, Result, Step, Store, TaskContext, TensorReader};

/// The term that MindInsight adds to the divisor of an update ratio.
pub const UPDATE_RATIO_EPSILON: f64 = 1e-9;

struct CachedChange(ElementChange);

impl MemorySize for CachedChange {
    fn memory_bytes(&self) -> usize {
        size_of::<Self>()
    }
}

/// Returns `None` unless both tensors have values and the same element count. Elements that are
/// non-finite in either step are not compared.
pub fn compute_element_change(
    store: &Store,
    (previous_step, previous_tensor): (&Step, Tensor<'_>),
    (current_step, current_tensor): (&Step, Tensor<'_>),
    tolerance: Tolerance,
    task: &TaskContext,
) -> Result<Option<ElementChange>> {
    if !previous_tensor.has_values() || !current_tensor.has_values() {
        return Ok(None);
    }
    let previous = store.tensors.open_tensor(previous_step, previous_tensor)?;
    let current = store.tensors.open_tensor(current_step, current_tensor)?;
    if previous.layout.element_count() != current.layout.element_count() {
        return Ok(None);
    }
    let tolerance_bits = [tolerance.relative, tolerance.absolute].map(f64::to_bits);
    let cached =
        store.caches.get_or_compute((previous.version, current.version, tolerance_bits), || {
            compare_elements(&previous, &current, tolerance, task).map(CachedChange)
        })?;
    Ok(Some(cached.0))
}

fn compare_elements(
    previous: &TensorReader,
    current: &TensorReader,
    tolerance: Tolerance,
    task: &TaskContext,
) -> Result<ElementChange> {
    let (mut previous_cursor, mut current_cursor) =
        (previous.create_cursor(), current.create_cursor());
    let (mut previous_buffer, mut current_buffer) = (Vec::<f64>::new(), Vec::<f64>::new());
    let mut sums = ChangeSums::default();
    for block in split_into_blocks(0..previous.layout.element_count(), READ_BLOCK_ELEMENTS) {
        task.check_cancelled()?;
        let previous_values = previous_cursor
            .read_values(block.clone(), &mut previous_buffer)
            .map_err(|error| previous.create_error(error))?;
        let current_values = current_cursor
            .read_values(block, &mut current_buffer)
            .map_err(|error| current.create_error(error))?;
        for (&previous_value, &current_value) in previous_values.iter().zip(current_values) {
            if previous_value.is_finite() && current_value.is_finite() {
                sums.add(previous_value, current_value, tolerance);
            }
        }
    }
    Ok(sums.finish())
}

#[derive(Default)]
struct ChangeSums {
    difference_l1: f64,
    difference_squares: f64,
    max_difference: f64,
    previous_l1: f64,
    previous_squares: f64,
    changed_count: u64,
    compared_count: u64,
}

impl ChangeSums {
    fn add(&mut self, previous: f64, current: f64, tolerance: Tolerance) {
        let difference = (current - previous).abs();
        self.difference_l1 += difference;
        self.difference_squares += difference * difference;
        self.max_difference = self.max_difference.max(difference);
        self.previous_l1 += previous.abs();
        self.previous_squares += previous * previous;
        self.changed_count += u64::from(!tolerance.allows(current, previous));
        self.compared_count += 1;
    }

    fn finish(self) -> ElementChange {
        let epsilon_sum = UPDATE_RATIO_EPSILON * self.compared_count.max(1) as f64;
        let l2_ratio = if self.max_difference == 0.0 {
            0.0
        } else {
            (self.difference_squares / self.previous_squares).sqrt()
        };
        ElementChange {
            update_ratio: Float(self.difference_l1 / (self.previous_l1 + epsilon_sum)),
            l2_ratio: Float(l2_ratio),
            max_abs_change: Float(self.max_difference),
            changed_count: self.changed_count,
            compared_count: self.compared_count,
        }
    }
}
