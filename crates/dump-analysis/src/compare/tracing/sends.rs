//! The differences that the ranks sent in one iteration.

use crate::compare::classification::GROWTH_FACTOR;
use crate::compare::measurement::TensorDifference;
use crate::compare::pair_table::{CommunicationCall, PairTable};
use dump_api::PairVerdict;
use dump_core::model::CallId;
use dump_graph::{Communication, StepGraph, Transfer};
use foldhash::HashMap;

/// The size of a difference that was sent or received.
#[derive(Clone, Copy)]
pub struct TransferredError {
    pub relative: f64,
    /// The root mean square of the absolute error.
    pub absolute: f64,
}

impl TransferredError {
    fn new(difference: &TensorDifference) -> Self {
        let relative = difference.error.l2;
        Self { relative, absolute: relative * difference.compute_rms() }
    }
}

#[derive(Clone, Copy)]
pub struct SentDifference {
    pub rank: u32,
    /// The row of the tensor in the sender's step.
    pub row: u64,
    pub error: TransferredError,
}

pub struct ReceivedDifference {
    fingerprint: u64,
    /// `None` for a point-to-point receive.
    collective: Option<Transfer>,
    is_fused: bool,
    error: TransferredError,
}

impl ReceivedDifference {
    pub fn new(
        graph: &StepGraph<'_>,
        call: &CommunicationCall,
        difference: &TensorDifference,
    ) -> Self {
        let collective =
            if call.is_collective { graph.communication().find_transfer(call.id) } else { None };
        Self {
            fingerprint: difference.compute_fingerprint(),
            collective: collective.cloned(),
            is_fused: call.is_fused,
            error: TransferredError::new(difference),
        }
    }

    /// Whether the errors in `sent` are large enough to add up to this one.
    pub fn is_explained_by(&self, sent: &[SentDifference]) -> bool {
        let largest = sent.iter().map(|sent| sent.error.relative).fold(0.0, f64::max);
        if self.error.relative <= GROWTH_FACTOR * largest {
            return true;
        }
        // A product does not have the scale of its factors, so their absolute errors do not apply.
        let total: f64 = sent.iter().map(|sent| sent.error.absolute).sum();
        !self.is_fused && total > 0.0 && self.error.absolute <= GROWTH_FACTOR * total
    }
}

/// The unequal inputs of one rank's collectives.
struct CollectiveInputs {
    rank: u32,
    communication: Communication,
    by_call: HashMap<CallId, Vec<SentDifference>>,
}

#[derive(Default)]
pub struct SendLog {
    by_fingerprint: HashMap<u64, Vec<SentDifference>>,
    collective_inputs: Vec<CollectiveInputs>,
}

impl SendLog {
    /// Records the unequal inputs of the sends and collectives in the target's step.
    pub fn add_step(&mut self, table: &PairTable, graph: &StepGraph<'_>) {
        let rank = graph.step().id.rank;
        let mut by_call = HashMap::<CallId, Vec<SentDifference>>::default();
        for (row, pair) in table.result.pairs.iter().enumerate() {
            if pair.difference.is_unequal
                && !pair.classification.is_result
                && pair.get_verdict() != PairVerdict::Skipped
                && let Some(call) = table.find_communication_call(row)
                && call.sends_inputs
            {
                let sent = SentDifference {
                    rank,
                    row: row as u64,
                    error: TransferredError::new(&pair.difference),
                };
                self.by_fingerprint
                    .entry(pair.difference.compute_fingerprint())
                    .or_default()
                    .push(sent);
                if call.is_collective {
                    by_call.entry(call.id).or_default().push(sent);
                }
            }
        }
        // Matching collectives may read graph files, so it is skipped if all inputs are equal.
        if !by_call.is_empty() {
            let communication = graph.communication().clone();
            self.collective_inputs.push(CollectiveInputs { rank, communication, by_call });
        }
    }

    /// Returns what ranks other than `receiver` contributed to `received`, largest error first.
    ///
    /// A transfer changes no value, so it is matched by fingerprint. A collective is also matched
    /// with the same collective on the other ranks of its group.
    pub fn list_contributions(
        &self,
        receiver: u32,
        received: &ReceivedDifference,
    ) -> Vec<SentDifference> {
        let mut sent = self.by_fingerprint.get(&received.fingerprint).cloned().unwrap_or_default();
        if let Some(collective) = &received.collective {
            for inputs in self
                .collective_inputs
                .iter()
                .filter(|inputs| collective.peers.contains(inputs.rank))
            {
                if let Some(counterpart) = inputs.communication.find_counterpart(collective) {
                    sent.extend(inputs.by_call.get(&counterpart.call).into_iter().flatten());
                }
            }
        }
        sent.retain(|sent| sent.rank != receiver);
        sent.sort_by(|left, right| right.error.relative.total_cmp(&left.error.relative));
        sent
    }
}
