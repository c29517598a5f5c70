//! How many calls have a counterpart, and which steps only the reference has.

use crate::compare::pair_table::PairTable;
use crate::compare::sides::{Side, Sides};
use std::collections::{BTreeMap, BTreeSet};

/// The calls in the steps that one run of the target shares with its reference.
#[derive(Clone, Copy, Default)]
pub struct CallCounts {
    totals: Sides<u64>,
    pub measured: u64,
}

impl CallCounts {
    /// Returns the smaller side's number of calls.
    pub fn count_matchable(self) -> u64 {
        self.totals.target.min(self.totals.reference)
    }
}

#[derive(Default)]
pub struct Overlap {
    /// By name of the target's run.
    pub runs: BTreeMap<String, CallCounts>,
    matched_reference_ranks: BTreeSet<u32>,
    /// The rank and iteration of each step that only the reference has.
    reference_only_steps: BTreeSet<(u32, u32)>,
    /// The number of tensors in the steps that only one side has.
    pub unmatched_step_tensor_count: u64,
}

/// What only the reference has.
#[derive(Default)]
pub struct UnmatchedNumbers {
    pub ranks: BTreeSet<u32>,
    /// Only those of ranks that both sides have.
    pub iterations: BTreeSet<u32>,
}

impl Overlap {
    pub fn add_step(&mut self, table: &PairTable) {
        let result = &table.result;
        let Sides { target: Some(target), reference: Some(reference) } = &table.steps else {
            self.unmatched_step_tensor_count += result.pairs.len() as u64;
            if let Some(step) = &table.steps.reference {
                let numbers = step.id.iteration.map(|iteration| (step.id.rank, iteration));
                self.reference_only_steps.extend(numbers);
            }
            return;
        };
        self.matched_reference_ranks.insert(reference.id.rank);
        let counts = self.runs.entry(target.run.name.clone()).or_default();
        counts.measured += result.measured_call_count;
        for side in Side::BOTH {
            counts.totals[side] += result.call_counts[side];
        }
    }

    /// Iterates over the runs in which fewer than half of the smaller side's calls were measured.
    pub fn iter_poorly_matched_runs(&self) -> impl Iterator<Item = (&String, &CallCounts)> {
        self.runs.iter().filter(|(_, counts)| {
            counts.measured == 0 || counts.measured * 2 < counts.count_matchable()
        })
    }

    pub fn list_reference_only_numbers(&self) -> UnmatchedNumbers {
        let mut numbers = UnmatchedNumbers::default();
        for &(rank, iteration) in &self.reference_only_steps {
            if self.matched_reference_ranks.contains(&rank) {
                numbers.iterations.insert(iteration);
            } else {
                numbers.ranks.insert(rank);
            }
        }
        numbers
    }
}
