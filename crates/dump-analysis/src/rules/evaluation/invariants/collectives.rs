//! Compares the results that the members of a group get from one collective.

use super::comparisons::Comparisons;
use super::signature::find_disagreement;
use super::step_signatures::{SignedTensor, StepSignatures};
use crate::rules::findings::{Counterpart, SkipReason};
use dump_core::model::CaptureLevel;
use dump_graph::Peers;
use dump_ops::CommunicationPattern;
use dump_store::{Result, compute_hash, get_capture_info};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

/// What the dump shows of the members of a collective's group.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum GroupEvidence {
    None,
    /// An API call shows no group. It uses the default one, unless the tool does not record groups.
    Omitted,
    Recorded,
}

/// The tensor, or one of the tensors, that a collective returns on one rank.
pub struct CollectiveResult {
    /// Equal for one operator on one group.
    channel: u64,
    /// Equal for the same result on all members.
    id: u64,
    group: GroupEvidence,
    tensor: SignedTensor,
}

pub fn list_collective_results(step: &StepSignatures<'_>) -> Result<Vec<CollectiveResult>> {
    let transfers = || step.graph.communication().iter();
    let get_pattern = |call| step.graph.get_operator(call).communication_pattern();
    // Where hooks record groups, a call without one uses the default group.
    let records_groups = transfers().any(|transfer| {
        transfer.peers != Peers::Any
            && get_pattern(transfer.call) != Some(CommunicationPattern::PointToPoint)
    });
    let mut results = Vec::new();
    for transfer in transfers() {
        let call = step.graph.get_call(transfer.call);
        if get_pattern(transfer.call) != Some(CommunicationPattern::Replicating) {
            continue;
        }
        let is_omitted = transfer.group_name.is_none()
            && get_capture_info(call).level == CaptureLevel::DistributedApi;
        let is_recorded = transfer.peers != Peers::Any || transfer.names_world_group();
        let group = if is_recorded || (is_omitted && records_groups) {
            GroupEvidence::Recorded
        } else if is_omitted {
            GroupEvidence::Omitted
        } else {
            GroupEvidence::None
        };
        let channel = compute_hash((transfer.channel, &transfer.group_name));
        let call_id = transfer.kernel_key.map_or(transfer.sequence_key, |key| key.0);
        // A hook repeats the other arguments in the later slots.
        for output in call.outputs().filter(|output| output.slot == 0) {
            let Some(tensor) = step.sign_tensor(output)? else { continue };
            let id = compute_hash((channel, call_id, output.item(), output.element_count()));
            results.push(CollectiveResult { channel, id, group, tensor });
        }
    }
    Ok(results)
}

/// Compares the results of each iteration in turn.
#[derive(Default)]
pub struct CollectiveComparer {
    /// The results that were equal on all their ranks in an earlier iteration.
    replicated_ids: HashSet<u64>,
}

impl CollectiveComparer {
    /// `results` are those of all ranks in one iteration, sorted by rank.
    pub fn compare_results(
        &mut self,
        results: &[&CollectiveResult],
        comparisons: &mut Comparisons,
    ) {
        for results in results.iter().copied().into_group_map_by(|result| result.channel).values() {
            let counts_by_rank = results.iter().counts_by(|result| result.tensor.rank);
            if !counts_by_rank.values().all_equal() {
                // A member lacks calls, so its later ones have the ids of others.
                comparisons.skip(SkipReason::UnpairedTransfers);
            } else if counts_by_rank.len() > 1 {
                self.compare_channel(results, comparisons);
            }
        }
    }

    fn compare_channel(&mut self, results: &[&CollectiveResult], comparisons: &mut Comparisons) {
        let mut ranks_by_signature = HashMap::<_, HashSet<u32>>::default();
        for SignedTensor { rank, signature, .. } in results.iter().map(|result| result.tensor) {
            ranks_by_signature.entry(signature).or_default().insert(rank);
        }
        let rank_count = results.iter().map(|result| result.tensor.rank).dedup().count();
        let is_on_all_ranks = |signature| ranks_by_signature[signature].len() == rank_count;
        let signatures = results.iter().map(|result| &result.tensor.signature);
        let shared = signatures
            .filter(|&signature| signature.is_distinctive() && is_on_all_ranks(signature));
        let are_most_shared = 2 * shared.count() > results.len();
        for (id, members) in results.iter().copied().into_group_map_by(|result| result.id) {
            let signatures = members.iter().map(|member| member.tensor.signature).collect_vec();
            let disagreement = find_disagreement(&signatures);
            // An asynchronous call is recorded when it is awaited, which ranks may do in any order.
            let is_reordered = signatures
                .iter()
                .all(|signature| ranks_by_signature[signature].len() >= members.len());
            let is_group_known = match members.iter().map(|member| member.group).min() {
                Some(GroupEvidence::Recorded) => true,
                Some(GroupEvidence::Omitted) => are_most_shared,
                _ => false,
            };
            // Flags and counts are often equal in different groups.
            let is_majority_one_group = disagreement.has_majority
                && signatures.iter().all(|signature| signature.is_distinctive());
            if disagreement.outliers.is_empty() || is_reordered {
                if signatures[0].is_distinctive() {
                    self.replicated_ids.insert(id);
                }
                comparisons.mark_checked();
            } else if is_group_known || is_majority_one_group || self.replicated_ids.contains(&id) {
                comparisons.mark_checked();
                for outlier in disagreement.outliers {
                    let counterpart =
                        Counterpart::GroupMember(members[outlier.counterpart_index].tensor.rank);
                    comparisons.add_mismatch(
                        members[outlier.index].tensor,
                        counterpart,
                        outlier.difference,
                    );
                }
            } else {
                comparisons.skip(SkipReason::UnknownGroup);
            }
        }
    }
}
