//! The magnitudes of a step's tensors in execution order, downsampled for a chart.

use super::parallelism::MIN_ROWS_PER_THREAD;
use dump_api::{Profile, ProfilePoint};
use dump_core::NonFinite;
use dump_core::model::CallTable;
use dump_graph::StepStructure;
use rayon::prelude::*;

const MAX_POINTS: usize = 800;
/// The row position of a tensor that is not selected.
const NOT_SELECTED: u32 = u32::MAX;

/// `selected` has the indices of the tensors to include, in the order of the table's rows.
pub fn compute_profile(table: &CallTable, structure: &StepStructure, selected: &[u32]) -> Profile {
    let tensor_count = table.records().len();
    let mut row_positions = vec![NOT_SELECTED; tensor_count];
    for (position, &index) in (0..).zip(selected) {
        row_positions[index as usize] = position;
    }
    let bucket_size =
        if selected.len() > MAX_POINTS { tensor_count.div_ceil(MAX_POINTS) } else { 1 };
    let points = row_positions
        .par_chunks(bucket_size)
        .with_min_len(MIN_ROWS_PER_THREAD / bucket_size + 1)
        .enumerate()
        .filter_map(|(bucket, positions)| {
            summarize_bucket(table, structure, bucket * bucket_size, positions)
        });
    Profile { tensors: tensor_count as u64, points: points.collect() }
}

/// Summarizes the consecutive tensors from `first_index` on. The point refers to the first with a
/// NaN, or else the first with an Inf, or else the one with the largest magnitude.
fn summarize_bucket(
    table: &CallTable,
    structure: &StepStructure,
    first_index: usize,
    row_positions: &[u32],
) -> Option<ProfilePoint> {
    let mut bucket_non_finite = NonFinite::default();
    let mut max_magnitude = None;
    let mut representative = None;
    for (index, &position) in (first_index..).zip(row_positions) {
        if position == NOT_SELECTED {
            continue;
        }
        let stats = &table.records()[index].stats;
        let non_finite = stats.infer_non_finite();
        let magnitude = stats.get_exact_max_magnitude();
        let finite_magnitude = if non_finite.has_any() { None } else { magnitude };
        let priority = (non_finite.nan, non_finite.has_any(), finite_magnitude);
        if representative.is_none_or(|(best_priority, _, _)| priority > best_priority) {
            representative = Some((priority, index, position));
        }
        if magnitude > max_magnitude {
            max_magnitude = magnitude;
        }
        bucket_non_finite |= non_finite;
    }
    let (_, index, position) = representative?;
    let call = table.get_tensor_by_index(index).call();
    Some(ProfilePoint {
        order: index as u64,
        position: position.into(),
        op_name: call.op_name().to_owned(),
        readable_name: structure.get_readable_name(call),
        magnitude: max_magnitude,
        non_finite: bucket_non_finite,
    })
}
