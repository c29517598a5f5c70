//! Filters and sorts rows.

use crate::compare::pair_table::{ClassifiedPair, PairTable};
use crate::name_filter::CallSearch;
use dump_api::{PairColumn, PairFilter, PairQuery, PairVerdict};
use dump_store::Result;
use itertools::Itertools;

pub fn select_rows(table: &PairTable, query: &PairQuery) -> Result<Vec<u32>> {
    let search = CallSearch::new(&query.name, false)?;
    let rows = table.get_rows().filter(|&row| {
        passes_filter(table.get_pair(row), query.show)
            && search.matches(table.get_structure(row), table.get_call(row))
    });
    let sign = if query.descending { -1.0 } else { 1.0 };
    let keyed_rows =
        rows.map(|row| (get_sort_key(table, row, query.sort).map(|key| sign * key), row));
    // Rows without a key are last in either direction.
    let sorted = keyed_rows.sorted_by(|(left, _), (right, _)| match (left, right) {
        (Some(left), Some(right)) => left.total_cmp(right),
        _ => left.is_none().cmp(&right.is_none()),
    });
    Ok(sorted.map(|(_, row)| row as u32).collect())
}

fn passes_filter(pair: &ClassifiedPair, filter: PairFilter) -> bool {
    let verdict = pair.get_verdict();
    match filter {
        PairFilter::All => true,
        PairFilter::Unequal => pair.difference.is_unequal && verdict != PairVerdict::Skipped,
        PairFilter::Findings => verdict.is_finding() || verdict == PairVerdict::Received,
        PairFilter::Unmatched => verdict.is_unmatched(),
    }
}

fn get_sort_key(table: &PairTable, row: usize, column: PairColumn) -> Option<f64> {
    let pair = table.get_pair(row);
    let totals = &pair.difference.totals;
    match column {
        PairColumn::Order => Some(row as f64),
        PairColumn::Error => pair.get_measured_error(),
        PairColumn::Added => pair.classification.added_error.map(f64::from),
        _ if !pair.difference.is_by_values() || pair.get_verdict() == PairVerdict::Skipped => None,
        PairColumn::Cosine => totals.cosine(),
        PairColumn::MaxAbsError => Some(totals.max_error),
        PairColumn::MaxRelativeError => Some(totals.max_relative_error),
    }
}
