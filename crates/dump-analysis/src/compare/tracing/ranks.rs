//! Traces a difference through sends and collectives to the rank on which it originated.
//!
//! Each rank is classified independently, and accepts what it receives. Afterward, each received
//! difference is matched with the differences that other ranks sent.

use super::sends::{ReceivedDifference, SendLog};
use crate::compare::pair_table::PairTable;
use dump_api::{Divergence, PairVerdict, RankDivergence, StepId};
use dump_graph::StepGraph;
use foldhash::HashMap;
use std::collections::BTreeMap;

/// The number of received differences that are traced for each rank. If the first ones are all a
/// peer's rounding, later ones rarely are anything else.
const MAX_RECEIPT_COUNT: usize = 64;

/// A position in the execution order of one rank.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    /// `u32::MAX` for the step of constants.
    iteration: u32,
    row: u64,
}

impl Position {
    fn new(step: StepId, row: u64) -> Self {
        Self { iteration: step.iteration.unwrap_or(u32::MAX), row }
    }

    fn from_divergence(divergence: &Divergence) -> Self {
        Self::new(divergence.pair.location.step_id, divergence.pair.order)
    }
}

struct Receipt {
    difference: ReceivedDifference,
    /// What is reported if the receipt is the rank's first divergence.
    divergence: Divergence,
}

#[derive(Default)]
struct RankEvents {
    /// The first divergence that originated on the rank.
    local_divergence: Option<Divergence>,
    /// Those before `local_divergence`.
    receipts: Vec<Receipt>,
}

#[derive(Clone, Copy)]
struct FirstDivergence<'a> {
    divergence: &'a Divergence,
    sender: Option<u32>,
}

impl FirstDivergence<'_> {
    fn get_position(self) -> Position {
        Position::from_divergence(self.divergence)
    }

    /// At one position, a divergence with a known sender takes precedence.
    fn precedes(self, other: Self) -> bool {
        (self.get_position(), self.sender.is_none())
            < (other.get_position(), other.sender.is_none())
    }
}

/// The ranks of one execution of one run, which communicate only with each other.
#[derive(Default)]
struct Execution {
    ranks: BTreeMap<u32, RankEvents>,
    /// By iteration.
    sends: HashMap<Option<u32>, SendLog>,
}

impl Execution {
    /// Returns the first divergence of each rank that has one. `is_divergence` decides on a receipt
    /// that no diverged rank contributed to, given whether the senders' rounding explains it.
    fn resolve_ranks(
        &self,
        is_divergence: impl Fn(bool) -> bool,
    ) -> BTreeMap<u32, FirstDivergence<'_>> {
        let mut first_by_rank = BTreeMap::new();
        let mut receipts = Vec::new();
        for (&rank, events) in &self.ranks {
            if let Some(divergence) = &events.local_divergence {
                first_by_rank.insert(rank, FirstDivergence { divergence, sender: None });
            }
            receipts.extend(events.receipts.iter().map(|receipt| (rank, receipt)));
        }
        // A difference passes through ranks in any order, so iterate to a fixed point.
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &(rank, Receipt { difference, divergence }) in &receipts {
                let current = first_by_rank.get(&rank).copied();
                if current.is_some_and(|first| {
                    first.get_position() < Position::from_divergence(divergence)
                }) {
                    continue;
                }
                let step = divergence.pair.location.step_id;
                let sent = self.sends[&step.iteration].list_contributions(rank, difference);
                let after_divergence = sent.iter().find(|sent| {
                    let first = first_by_rank.get(&sent.rank);
                    first.is_some_and(|first| first.get_position() <= Position::new(step, sent.row))
                });
                let candidate =
                    FirstDivergence { divergence, sender: after_divergence.map(|sent| sent.rank) };
                if (candidate.sender.is_some() || is_divergence(difference.is_explained_by(&sent)))
                    && current.is_none_or(|first| candidate.precedes(first))
                {
                    first_by_rank.insert(rank, candidate);
                    has_changed = true;
                }
            }
        }
        first_by_rank
    }
}

/// Collects the first divergence of each rank, and the differences that it sent and received.
#[derive(Default)]
pub struct RankTracer {
    /// By run name and execution.
    executions: BTreeMap<(String, u32), Execution>,
}

impl RankTracer {
    /// `target` is the target's step in `table`. `explain_row` describes the divergence in a row.
    pub fn add_step(
        &mut self,
        table: &PairTable,
        target: &StepGraph<'_>,
        explain_row: impl Fn(usize) -> Divergence,
    ) {
        let step = target.step();
        let execution =
            self.executions.entry((step.run.name.clone(), step.id.execution)).or_default();
        let events = execution.ranks.entry(step.id.rank).or_default();
        if let Some(divergence) = &events.local_divergence
            && Position::from_divergence(divergence).iteration < Position::new(step.id, 0).iteration
        {
            return;
        }
        execution.sends.entry(step.id.iteration).or_default().add_step(table, target);
        let finding_row = table.find_divergence_row();
        for (row, pair) in table.result.pairs.iter().enumerate() {
            if events.local_divergence.is_some() {
                break;
            }
            if Some(row) == finding_row {
                events.local_divergence = Some(explain_row(select_reported_row(table, row)));
            } else if pair.get_verdict() == PairVerdict::Received
                && events.receipts.len() < MAX_RECEIPT_COUNT
                && let Some(call) = table.find_communication_call(row)
            {
                let difference = ReceivedDifference::new(target, call, &pair.difference);
                events.receipts.push(Receipt { difference, divergence: explain_row(row) });
            }
        }
    }

    /// Returns the overall first divergence, and the first of each rank.
    ///
    /// With `has_tolerance`, a sender's rounding explains no received difference. Unless
    /// `is_complete`, a sender may be among the steps that are not added yet.
    pub fn resolve_divergences(
        &self,
        has_tolerance: bool,
        is_complete: bool,
    ) -> (Option<Divergence>, Vec<RankDivergence>) {
        let is_divergence = |is_explained: bool| is_complete && (has_tolerance || !is_explained);
        let executions = self.executions.values();
        let firsts: Vec<FirstDivergence<'_>> = executions
            .flat_map(|execution| execution.resolve_ranks(is_divergence).into_values())
            .collect();
        let origin = firsts.iter().min_by_key(|first| {
            let Position { iteration, row } = first.get_position();
            let is_received = first.divergence.pair.verdict == PairVerdict::Received;
            (first.sender.is_some(), iteration, is_received, row)
        });
        let by_rank = firsts.iter().map(|first| RankDivergence {
            pair: first.divergence.pair.clone(),
            received_from: first.sender,
        });
        (origin.map(|first| first.divergence.clone()), by_rank.collect())
    }
}

/// Prefers an output of the call, since an optimizer also shows its result as an input.
fn select_reported_row(table: &PairTable, row: usize) -> usize {
    let is_diverging_output =
        |&row: &usize| !table.is_input(row) && table.get_pair(row).get_verdict().is_finding();
    table.get_call_rows(row).find(is_diverging_output).unwrap_or(row)
}
