//! The state that classification carries through the calls and steps of one rank.

use super::operand::{Operand, find_max_error};
use crate::compare::matching::CounterpartKeys;
use crate::compare::measurement::{RelativeError, TensorDifference};
use crate::compare::precision::{MATERIAL_ERROR, find_coarsest_dtype};
use dump_core::DType;
use dump_store::MemorySize;
use foldhash::HashMap;
use std::collections::VecDeque;
use std::sync::Arc;

/// The number of unequal outputs that determine the current error level.
const RECENT_OUTPUT_COUNT: usize = 8;
/// An estimate of the size of one hash map entry.
const MAP_ENTRY_BYTES: usize = 32;

#[derive(Clone, Default)]
pub struct AccumulatedError {
    /// The largest accepted error by element count. A weight has the size of its gradient.
    error_by_size: HashMap<u64, RelativeError>,
    /// The latest unequal outputs, newest first.
    pub recent_outputs: VecDeque<Operand>,
    /// The coarsest float type that either side has used.
    pub coarsest_dtype: Option<DType>,
    /// Whether the coarsest types of the two sides have differed in some step.
    pub has_dtype_difference: bool,
    /// Whether a computed tensor has been compared, so that the error level is a measurement.
    pub has_compared_result: bool,
    /// The matches of the step that diverged. In later steps, values cannot confirm a match.
    pub counterparts: Arc<CounterpartKeys>,
    /// The error level when the rank first diverged or received a difference.
    pub level_at_divergence: Option<f64>,
    /// The iteration of the latest step.
    pub iteration: Option<u32>,
}

impl AccumulatedError {
    pub fn has_diverged(&self) -> bool {
        self.level_at_divergence.is_some()
    }

    /// Returns the largest error of the recent float outputs.
    pub fn get_level(&self) -> RelativeError {
        find_max_error(self.recent_outputs.iter().filter(|operand| operand.is_float))
    }

    pub fn get_error_by_size(&self, element_count: u64) -> RelativeError {
        self.error_by_size.get(&element_count).copied().unwrap_or_default()
    }

    /// Returns this state as it would be if one side were known to compute in `dtype` too.
    #[must_use]
    pub fn assume_dtype(&self, dtype: DType) -> Self {
        let coarsest_dtype = find_coarsest_dtype([self.coarsest_dtype, Some(dtype)]);
        Self { coarsest_dtype, has_dtype_difference: true, ..self.clone() }
    }

    /// Only the first divergence has an effect. An error above `max_rounding` is its consequence.
    pub fn record_divergence(&mut self, max_rounding: f64) {
        if !self.has_diverged() {
            self.level_at_divergence = Some(self.get_level().l2.min(max_rounding));
        }
    }

    /// Adds an accepted pair. `is_new` is false if it repeats an earlier pair of the step.
    pub fn record_pair(&mut self, difference: &TensorDifference, is_result: bool, is_new: bool) {
        let element_count = difference.get_element_count();
        self.has_compared_result |= is_result && difference.is_float() && element_count > 1;
        // An equal output, such as a counter, is no evidence of the error of other tensors.
        if !difference.is_unequal {
            return;
        }
        let largest = self.error_by_size.entry(element_count).or_default();
        *largest = largest.max(difference.error);
        // Neither is noise, such as a gradient whose exact value is zero.
        let is_noise = difference.error.l2 > MATERIAL_ERROR && !self.has_diverged();
        if is_new && is_result && !is_noise {
            self.recent_outputs.push_front(Operand::new(difference, difference.error));
            self.recent_outputs.truncate(RECENT_OUTPUT_COUNT);
        }
    }
}

impl MemorySize for AccumulatedError {
    fn memory_bytes(&self) -> usize {
        let entry_count = self.error_by_size.capacity() + self.counterparts.capacity();
        size_of::<Self>()
            + entry_count * MAP_ENTRY_BYTES
            + RECENT_OUTPUT_COUNT * size_of::<Operand>()
    }
}
