//! Pairs the tensors of two matched calls.

use crate::compare::sides::Sides;
use dump_core::Stat;
use dump_core::model::{Call, Io, Tensor};
use dump_store::compute_hash;
use itertools::Itertools;

/// Pairs tensors by argument name, and the rest by slot. The result is in the target's order.
pub fn match_tensors(calls: Sides<Call<'_>>, is_backward_hook: bool) -> Vec<Sides<Tensor<'_>>> {
    let Sides { target, reference } = calls.map(Call::tensors);
    let has_equal_length = target.len() == reference.len();
    let in_order = target.zip(reference).map(|(target, reference)| Sides::new(target, reference));
    if has_equal_length && in_order.clone().all(have_same_port_and_size) {
        return in_order.collect();
    }
    let mut unmatched = calls.map(|call| call.tensors().collect_vec());
    let mut pairs = take_pairs(&mut unmatched, |tensor| {
        Some(compute_hash((tensor.io, tensor.arg()?, tensor.item())))
    });
    // Frameworks list a call's gradients in different orders, so those are paired by size.
    let sizes =
        calls.map(|call| call.outputs().filter_map(get_element_count).sorted().collect_vec());
    if is_backward_hook && sizes.are_equal() {
        pairs.extend(take_pairs(&mut unmatched, |tensor| match tensor.io {
            Io::Output => get_element_count(tensor),
            Io::Input => None,
        }));
    }
    pairs.extend(take_pairs(&mut unmatched, |tensor| {
        Some(compute_hash((tensor.io, tensor.slot, tensor.item())))
    }));
    pairs.sort_by_key(|pair| pair.target.id());
    pairs
}

fn get_element_count(tensor: Tensor<'_>) -> Option<u64> {
    tensor.stats.get_count(Stat::Count)
}

fn have_same_port_and_size(tensors: Sides<Tensor<'_>>) -> bool {
    tensors.map(|tensor| (tensor.io, tensor.slot, tensor.item(), tensor.arg())).are_equal()
        && !tensors.map(get_element_count).are_known_to_differ()
}

/// Removes the tensors that have equal keys from `unmatched`, and pairs them in order.
fn take_pairs<'a>(
    unmatched: &mut Sides<Vec<Tensor<'a>>>,
    get_key: impl Fn(Tensor<'_>) -> Option<u64>,
) -> Vec<Sides<Tensor<'a>>> {
    let mut candidates =
        unmatched.reference.drain(..).rev().into_group_map_by(|&tensor| get_key(tensor));
    let mut pairs = Vec::new();
    unmatched.target.retain(|&tensor| {
        let counterpart = get_key(tensor).and_then(|key| candidates.get_mut(&Some(key))?.pop());
        pairs.extend(counterpart.map(|counterpart| Sides::new(tensor, counterpart)));
        counterpart.is_none()
    });
    unmatched.reference.extend(candidates.into_values().flatten());
    unmatched.reference.sort_by_key(|tensor| tensor.id());
    pairs
}
