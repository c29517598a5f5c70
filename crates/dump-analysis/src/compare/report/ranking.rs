//! Ranks calls by the error that they add.

use crate::compare::pair_table::PairTable;
use dump_api::{PairRow, PairVerdict};
use dump_core::model::CallKind;
use itertools::Itertools;
use std::cmp::Ordering;

const RANKED_CALL_COUNT: usize = 10;
/// The number of rows that each step contributes. Several of them may belong to one call.
const CANDIDATE_COUNT: usize = 4 * RANKED_CALL_COUNT;

#[derive(Default)]
pub struct ErrorRanking {
    /// One row for each call name, highest score first.
    pub rows: Vec<PairRow>,
}

impl ErrorRanking {
    pub fn add_step(&mut self, table: &PairTable) {
        let candidates = table.get_rows().filter_map(|row| {
            let classification = table.get_pair(row).classification;
            let score = Score {
                verdict: classification.verdict,
                added_error: classification.added_error?.into(),
            };
            let is_candidate =
                matches!(score.verdict, PairVerdict::Diverges | PairVerdict::Propagated)
                    && score.added_error > 0.0
                    && table.get_call(row).kind() != CallKind::Parameter;
            if is_candidate { Some((score, row)) } else { None }
        });
        let best =
            candidates.k_largest_by(CANDIDATE_COUNT, |(left, left_row), (right, right_row)| {
                left.compare(right).then(right_row.cmp(left_row))
            });
        self.rows.extend(best.map(|(_, row)| table.build_row(row)));
        let sorted = self
            .rows
            .drain(..)
            .sorted_by(|left, right| Score::from_row(right).compare(&Score::from_row(left)));
        self.rows =
            sorted.unique_by(|row| row.location.op_name.clone()).take(RANKED_CALL_COUNT).collect();
    }
}

struct Score {
    verdict: PairVerdict,
    added_error: f64,
}

impl Score {
    fn from_row(row: &PairRow) -> Self {
        Self { verdict: row.verdict, added_error: row.added_error.unwrap_or_default().0 }
    }

    /// A call that diverges ranks above any that only amplifies an earlier error.
    fn compare(&self, other: &Self) -> Ordering {
        let diverges = |score: &Self| score.verdict == PairVerdict::Diverges;
        diverges(self).cmp(&diverges(other)).then(self.added_error.total_cmp(&other.added_error))
    }
}
