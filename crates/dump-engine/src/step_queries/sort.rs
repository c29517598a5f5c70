//! Sorts the table of a step.

use super::parallelism::MIN_ROWS_PER_THREAD;
use dump_analysis::tensor_rows::compute_output_gain;
use dump_api::{Column, TableQuery};
use dump_core::Stat;
use dump_core::model::{CallTable, Symbol, Tensor};
use dump_graph::StepStructure;
use rayon::prelude::*;

/// Sorts `indices`, which are in execution order, by `query.sort`. Ties keep execution order, and
/// unknown values come last in both directions.
pub fn sort_tensors(
    table: &CallTable,
    structure: &StepStructure,
    query: &TableQuery,
    indices: &mut [u32],
) {
    let name_positions = match query.sort {
        Column::Order => {
            if query.descending {
                indices.reverse();
            }
            return;
        }
        Column::OpType => compute_name_positions(table, |tensor| tensor.op_type),
        Column::OpName => compute_name_positions(table, |tensor| tensor.op_name),
        _ => Vec::new(),
    };
    // The index is packed below the value, so that an unstable integer sort breaks ties by it.
    let pack_key = |&index: &u32| {
        let tensor = table.get_tensor_by_index(index as usize);
        let key = match get_sort_value(query.sort, tensor, structure, &name_positions) {
            None => u64::MAX,
            Some(value) if query.descending => !encode_total_order(value),
            Some(value) => encode_total_order(value),
        };
        u128::from(key) << 32 | u128::from(index)
    };
    let mut keys: Vec<u128> =
        indices.par_iter().with_min_len(MIN_ROWS_PER_THREAD).map(pack_key).collect();
    keys.par_sort_unstable();
    for (index, key) in indices.iter_mut().zip(keys) {
        *index = key as u32;
    }
}

fn get_sort_value(
    column: Column,
    tensor: Tensor<'_>,
    structure: &StepStructure,
    name_positions: &[u32],
) -> Option<f64> {
    match column {
        Column::Graph => tensor.call().graph().map(f64::from),
        Column::OpType => Some(name_positions[tensor.op_type.index()].into()),
        Column::OpName => Some(name_positions[tensor.op_name.index()].into()),
        Column::Slot => Some(((tensor.io as u64) << 32 | u64::from(tensor.slot)) as f64),
        Column::Dtype => tensor.dtype.map(|dtype| f64::from(dtype as u8)),
        Column::Shape => tensor.stats.get(Stat::Count),
        Column::StatsFrom => Some(f64::from(tensor.stats_from as u8)),
        Column::Phase => structure.get_phase(tensor.call()).map(|phase| f64::from(phase as u8)),
        Column::MicroStep => structure.get_micro_step(tensor.call()).map(f64::from),
        Column::Layer => structure.get_layer(tensor.call()).map(f64::from),
        Column::Gain => compute_output_gain(tensor),
        _ => tensor.stats.get(column.to_stat()?),
    }
}

/// Maps `value` to an integer with the order of `f64::total_cmp`, except that -0 equals +0.
fn encode_total_order(value: f64) -> u64 {
    const SIGN_BIT: u64 = 1 << 63;
    let bits = (value + 0.0).to_bits();
    if bits & SIGN_BIT == 0 { bits | SIGN_BIT } else { !bits }
}

/// Returns the alphabetical position of each name that `get_name` yields, by [`Symbol::index`].
fn compute_name_positions(table: &CallTable, get_name: impl Fn(Tensor<'_>) -> Symbol) -> Vec<u32> {
    let strings = table.strings();
    let mut is_seen = vec![false; strings.len()];
    let mut names = Vec::new();
    for tensor in table.calls().filter_map(|call| call.tensors().next()) {
        let name = get_name(tensor);
        if !is_seen[name.index()] {
            is_seen[name.index()] = true;
            names.push(name);
        }
    }
    names.par_sort_unstable_by_key(|&name| &strings[name]);
    let mut positions = vec![0; strings.len()];
    for (position, name) in (0..).zip(names) {
        positions[name.index()] = position;
    }
    positions
}
