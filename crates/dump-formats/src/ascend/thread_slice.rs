//! FFTS+ runs a kernel as several threads, and writes a container for each. Such a container holds
//! its thread's slice of a tensor, but declares the shape of the whole tensor.

use super::header::TensorEntry;
use dump_core::model::Io;
use dump_core::names::is_number;
use dump_core::values::checked_element_count;
use itertools::Itertools;
use serde::Deserialize;

const FFTS_PLUS_TASK_TYPE: &str = "4";

/// Parses the thread from a name that ends with `.{task_type}.{context}.{thread}.{device}`.
pub(super) fn parse_thread_id(file_name: &str) -> Option<usize> {
    let (_, thread, _, task_type, timestamp) = file_name.rsplit('.').next_tuple()?;
    if task_type == FFTS_PLUS_TASK_TYPE && is_number(timestamp) {
        thread.parse().ok()
    } else {
        None
    }
}

#[derive(Deserialize)]
struct AxisRange {
    lower: u64,
    higher: u64,
}

/// Indexed by thread, slot and axis.
type SliceRanges = Vec<Vec<Vec<AxisRange>>>;

/// The JSON attribute that lists the slices. An `ori_` field is in terms of the host shape.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct SliceTable {
    input_tensor_slice: SliceRanges,
    output_tensor_slice: SliceRanges,
    ori_input_tensor_slice: SliceRanges,
    ori_output_tensor_slice: SliceRanges,
}

impl SliceTable {
    /// Returns an empty table if none of `attributes` is one.
    pub fn parse(attributes: &[String]) -> Self {
        attributes.iter().find_map(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }

    /// Gives `entry` the shape of its slice, if its payload is too short for the whole tensor.
    /// Returns whether it did.
    pub fn narrow_entry(&self, entry: &mut TensorEntry, thread_id: usize) -> bool {
        let Ok(dtype) = entry.get_dtype() else { return false };
        let payload_bytes = entry.payload.end - entry.payload.start;
        let capacity = payload_bytes.saturating_mul(8) / dtype.bit_width();
        let exceeds_payload =
            checked_element_count(&entry.shape).is_ok_and(|count| count > capacity);
        if !exceeds_payload || capacity == 0 {
            return false;
        }
        let (device_ranges, host_ranges) = match entry.io {
            Io::Input => (&self.input_tensor_slice, &self.ori_input_tensor_slice),
            Io::Output => (&self.output_tensor_slice, &self.ori_output_tensor_slice),
        };
        let compute_shape = |ranges: &SliceRanges| -> Option<Vec<u64>> {
            let axes = ranges.get(thread_id)?.get(entry.slot as usize)?;
            axes.iter().map(|axis| axis.higher.checked_sub(axis.lower)).collect()
        };
        let device_shape = compute_shape(device_ranges);
        entry.host_shape = compute_shape(host_ranges).unwrap_or_default();
        // The device rounds the size of a payload up.
        entry.may_include_padding = device_shape.is_none();
        entry.shape = device_shape.unwrap_or_else(|| vec![capacity]);
        true
    }
}
