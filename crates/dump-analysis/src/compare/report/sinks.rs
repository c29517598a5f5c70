//! Summarizes the consequence of a comparison: whether the sinks of each kind agree.

use crate::compare::pair_table::PairTable;
use dump_api::{Float, PairVerdict, SinkKind, SinkSummary};
use itertools::Itertools;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct SinkTotals {
    by_kind: BTreeMap<SinkKind, SinkSummary>,
}

impl SinkTotals {
    pub fn add_step(&mut self, table: &PairTable) {
        let sinks = table.get_rows().filter_map(|row| {
            let pair = table.get_pair(row);
            pair.get_measured_error()?;
            Some((pair.classification.sink?, row))
        });
        for (kind, rows) in sinks.into_group_map() {
            let Some(step) = summarize_rows(table, kind, &rows) else { continue };
            let total = self.by_kind.entry(kind).or_insert_with(|| step.clone());
            let get_severity = |summary: &SinkSummary| (!summary.agrees, summary.error.0);
            if get_severity(&step) > get_severity(total) {
                *total = step;
            }
        }
    }

    pub fn list_summaries(&self) -> Vec<SinkSummary> {
        self.by_kind.values().cloned().collect()
    }
}

/// `rows` are the sinks of one kind in one step.
fn summarize_rows(table: &PairTable, kind: SinkKind, rows: &[usize]) -> Option<SinkSummary> {
    let differs = |row: usize| {
        let verdict = table.get_pair(row).get_verdict();
        !matches!(
            verdict,
            PairVerdict::Identical | PairVerdict::Rounding | PairVerdict::Restructured
        )
    };
    let (mut error_squares, mut squares, mut max_error) = (0.0, 0.0, 0.0f64);
    for &row in rows {
        let difference = &table.get_pair(row).difference;
        let square_sum = difference.compute_rms().powi(2) * difference.get_element_count() as f64;
        error_squares += difference.error.l2.powi(2) * square_sum;
        squares += square_sum;
        max_error = max_error.max(difference.error.l2);
    }
    let error = (error_squares / squares).sqrt();
    let get_severity =
        |&row: &usize| (differs(row), table.get_pair(row).difference.error.l2.to_bits());
    let worst = rows.iter().copied().rev().max_by_key(get_severity)?;
    Some(SinkSummary {
        kind,
        agrees: !differs(worst),
        error: Float(if error.is_finite() { error } else { max_error }),
        worst: table.build_row(worst),
    })
}
