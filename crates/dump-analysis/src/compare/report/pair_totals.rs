//! Counts pairs by verdict, and keeps examples.

use crate::compare::pair_table::PairTable;
use dump_api::{ComparedBy, PairCounts, PairRow, PairVerdict};
use dump_core::model::Tensor;

const MAX_EXAMPLE_COUNT: usize = 10;
const MAX_UNMATCHED_CALL_COUNT: usize = 100;

#[derive(Default)]
pub struct PairTotals {
    pub counts: PairCounts,
    /// The number of measured pairs.
    pub pair_count: u64,
    /// The number of tensors without a counterpart.
    pub unmatched_count: u64,
    /// The number of unequal results whose inputs are equal.
    pub nondeterministic_count: u64,
    pub nondeterministic_outputs: Vec<PairRow>,
    pub shape_mismatches: Vec<PairRow>,
    pub unmatched_calls: Vec<PairRow>,
}

impl PairTotals {
    pub fn add_step(&mut self, table: &PairTable) {
        for row in table.get_rows() {
            self.add_row(table, row);
        }
    }

    fn add_row(&mut self, table: &PairTable, row: usize) {
        let (pair, counts) = (table.get_pair(row), &mut self.counts);
        match pair.get_verdict() {
            PairVerdict::TargetOnly | PairVerdict::ReferenceOnly => {
                self.unmatched_count += 1;
                if table.has_both_steps() && starts_unmatched_call(table, row) {
                    add_example(&mut self.unmatched_calls, MAX_UNMATCHED_CALL_COUNT, table, row);
                }
                return;
            }
            PairVerdict::Unknown => {
                counts.unknown += 1;
                return;
            }
            PairVerdict::Identical => counts.identical += 1,
            PairVerdict::Rounding => counts.rounding += 1,
            PairVerdict::Propagated | PairVerdict::Received => counts.propagated += 1,
            PairVerdict::Differs => counts.differing_inputs += 1,
            PairVerdict::Diverges => counts.diverging += 1,
            PairVerdict::Restructured => counts.restructured += 1,
            PairVerdict::Skipped => counts.skipped += 1,
            PairVerdict::ShapeMismatch => {
                counts.shape_mismatches += 1;
                add_example(&mut self.shape_mismatches, MAX_EXAMPLE_COUNT, table, row);
            }
        }
        self.pair_count += 1;
        match pair.difference.compared_by {
            ComparedBy::Values => counts.by_values += 1,
            ComparedBy::Statistics => counts.by_statistics += 1,
            ComparedBy::Checksum => counts.by_checksum += 1,
            ComparedBy::Nothing => {}
        }
        if pair.classification.has_equal_inputs {
            self.nondeterministic_count += 1;
            add_example(&mut self.nondeterministic_outputs, MAX_EXAMPLE_COUNT, table, row);
        }
    }
}

/// Whether `row` is the first tensor of a call of which no tensor has a counterpart.
fn starts_unmatched_call(table: &PairTable, row: usize) -> bool {
    let call = table.get_call(row);
    let is_unmatched = |&row: &usize| table.get_pair(row).get_verdict().is_unmatched();
    call.tensors().next().map(Tensor::id) == Some(table.get_tensor(row).id())
        && table.get_call_rows(row).filter(is_unmatched).count() == call.tensors().len()
}

/// Keeps at most one row for each call name.
fn add_example(examples: &mut Vec<PairRow>, max_count: usize, table: &PairTable, row: usize) {
    let name = table.get_call(row).op_name();
    if examples.len() < max_count && examples.iter().all(|example| example.location.op_name != name)
    {
        examples.push(table.build_row(row));
    }
}
