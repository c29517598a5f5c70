//! Compares each received tensor with the tensors that its sender sent.

use super::comparisons::Comparisons;
use super::step_signatures::{SignedTensor, StepSignatures};
use crate::rules::findings::{Counterpart, SkipReason};
use dump_core::model::{Call, Tensor};
use dump_ops::OperatorKind;
use dump_store::Result;
use itertools::Itertools;

/// One end of a point-to-point transfer.
pub struct TransferEnd {
    /// The sending and the receiving rank.
    ranks: (u32, u32),
    is_send: bool,
    /// `None` if the dump does not show the content.
    tensor: Option<SignedTensor>,
}

pub fn list_transfer_ends(step: &StepSignatures<'_>) -> Result<Vec<TransferEnd>> {
    let (own_rank, mut ends) = (step.graph.step().id.rank, Vec::new());
    let mut add_end = |kind, peer, tensor: Option<Tensor<'_>>| -> Result<()> {
        let is_send = kind == OperatorKind::Send;
        let ranks = if is_send { (own_rank, peer) } else { (peer, own_rank) };
        let tensor = tensor.map(|tensor| step.sign_tensor(tensor)).transpose()?.flatten();
        ends.push(TransferEnd { ranks, is_send, tensor });
        Ok(())
    };
    for transfer in step.graph.communication().iter() {
        let call = step.graph.get_call(transfer.call);
        match (transfer.kind, transfer.peers.get_recorded_ranks()) {
            (OperatorKind::Send, &[peer]) => add_end(transfer.kind, peer, call.inputs().next())?,
            (OperatorKind::Receive, &[peer]) => {
                add_end(transfer.kind, peer, call.outputs().next())?
            }
            _ => {}
        }
        for (index, &(kind, peer)) in transfer.batched.iter().enumerate() {
            add_end(kind, peer, find_batched_tensor(step, call, index, kind))?;
        }
    }
    Ok(ends)
}

/// Returns the tensor of the transfer at `index` in a batch. On gloo, the output of a receive shows
/// the old content of its buffer.
fn find_batched_tensor<'a>(
    step: &StepSignatures<'_>,
    call: Call<'a>,
    index: usize,
    kind: OperatorKind,
) -> Option<Tensor<'a>> {
    let input = call.inputs().nth(index)?;
    if kind == OperatorKind::Send {
        return Some(input);
    }
    let output = call.outputs().find(|output| output.item == input.item)?;
    step.get_signature(output).compare_statistics(step.get_signature(input), 0.0)?;
    Some(output)
}

/// `ends` are those of all ranks in one iteration, each rank's in execution order.
pub fn compare_transfers(ends: &[&TransferEnd], comparisons: &mut Comparisons) {
    for ((sender, _), ends) in ends.iter().copied().into_group_map_by(|end| end.ranks) {
        let (sends, receives): (Vec<&TransferEnd>, Vec<_>) =
            ends.iter().partition(|end| end.is_send);
        let sent: Option<Vec<SignedTensor>> = sends.iter().map(|end| end.tensor).collect();
        let received: Option<Vec<SignedTensor>> = receives.iter().map(|end| end.tensor).collect();
        let Some((sent, received)) = sent.zip(received) else {
            comparisons.skip(SkipReason::MissingContent);
            continue;
        };
        if sent.len() != received.len() {
            comparisons.skip(SkipReason::UnpairedTransfers);
            continue;
        }
        comparisons.mark_checked();
        // Tags, groups and asynchronous calls reorder transfers, so equal tensors are paired first.
        let unmatched_sent = list_unmatched(&sent, &received);
        for (tensor, expected) in list_unmatched(&received, &sent).into_iter().zip(unmatched_sent) {
            if let Some(difference) = tensor.signature.find_difference(expected.signature) {
                comparisons.add_mismatch(tensor, Counterpart::Sender(sender), difference);
            }
        }
    }
}

/// Returns the `tensors` that are left after each of `others` removes an equal one.
fn list_unmatched(tensors: &[SignedTensor], others: &[SignedTensor]) -> Vec<SignedTensor> {
    let mut counts = others.iter().counts_by(|other| other.signature);
    let mut unmatched = Vec::new();
    for &tensor in tensors {
        match counts.get_mut(&tensor.signature) {
            Some(count) if *count > 0 => *count -= 1,
            _ => unmatched.push(tensor),
        }
    }
    unmatched
}
