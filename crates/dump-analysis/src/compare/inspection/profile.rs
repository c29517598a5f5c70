//! The error along the execution order of a step.

use crate::compare::pair_table::PairTable;
use dump_api::{ErrorPoint, Float};
use itertools::Itertools;

const MAX_POINT_COUNT: usize = 800;

pub fn build_error_profile(table: &PairTable) -> Vec<ErrorPoint> {
    let is_unequal_result = |&row: &usize| {
        let pair = table.get_pair(row);
        pair.classification.is_result && pair.difference.is_unequal
    };
    let rows = table.get_rows().filter(is_unequal_result).collect_vec();
    let buckets = rows.chunks(rows.len().div_ceil(MAX_POINT_COUNT).max(1));
    buckets
        .filter_map(|bucket| select_representative(table, bucket))
        .map(|row| build_point(table, row))
        .collect()
}

/// Returns the first finding among `rows`, or else the row with the largest error.
fn select_representative(table: &PairTable, rows: &[usize]) -> Option<usize> {
    let get_error = |row: usize| table.get_pair(row).difference.error.l2;
    let rows = rows.iter().copied();
    let finding = rows.clone().find(|&row| table.get_pair(row).get_verdict().is_finding());
    finding.or_else(|| rows.max_by(|&left, &right| get_error(left).total_cmp(&get_error(right))))
}

fn build_point(table: &PairTable, row: usize) -> ErrorPoint {
    let (pair, tensor) = (table.get_pair(row), table.get_tensor(row));
    let (shard_step, shard) = table.get_step(row).get_first_shard(tensor);
    ErrorPoint {
        order: row as u64,
        step: if table.get_step(row).is_merged() { Some(shard_step.id) } else { None },
        tensor: shard.key(),
        op_name: tensor.call().op_name().to_owned(),
        readable_name: table.get_structure(row).get_readable_name(tensor.call()),
        verdict: pair.get_verdict(),
        error: Float(pair.difference.error.l2),
        error_bound: pair.classification.error_bound.map(|bound| Float(bound.into())),
    }
}
