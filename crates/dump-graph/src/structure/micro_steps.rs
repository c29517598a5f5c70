//! Infers the micro-batch of each hooked call where the dump does not record it.
//!
//! With n micro-batches, every module is called a multiple of n times, and the calls of one name
//! divide evenly among them, however the forward and backward passes interleave.

use super::position::CallPosition;
use dump_core::model::{Call, CallKind, CallTable, CaptureLevel, Phase};
use dump_store::get_capture_info;
use foldhash::HashMap;
use itertools::Itertools;
use num_integer::gcd;

type CallsByCallee<'a> = HashMap<(&'a str, &'a str), Vec<Call<'a>>>;

pub(super) fn infer_micro_steps(table: &CallTable, positions: &mut [CallPosition]) {
    let mut calls_by_callee = CallsByCallee::default();
    for call in table.calls().filter(|call| positions[call.index()].phase == Some(Phase::Forward)) {
        if let Some(invocation) = get_capture_info(call).invocation {
            calls_by_callee
                .entry((invocation.namespace, invocation.callee))
                .or_default()
                .push(call);
        }
    }
    let Some(micro_step_count @ 2..) = count_micro_steps(table, &calls_by_callee, positions) else {
        return;
    };
    for calls in calls_by_callee.values() {
        // A middle pipeline stage receives activations and gradients under one name, in no fixed order.
        let is_ambiguous = get_capture_info(calls[0]).level == CaptureLevel::DistributedApi
            && calls.len() != micro_step_count;
        if is_ambiguous || !calls.len().is_multiple_of(micro_step_count) {
            continue;
        }
        let calls_per_micro_step = calls.len() / micro_step_count;
        for (index, call) in calls.iter().enumerate() {
            positions[call.index()].micro_step = Some((index / calls_per_micro_step) as u32);
        }
    }
    for index in 0..positions.len() {
        if let Some(forward_call) = positions[index].forward_call {
            positions[index].micro_step = positions[forward_call.index()].micro_step;
        }
    }
}

/// Returns the greatest common divisor of the call counts of the modules, of the APIs that have a
/// backward call, and of each module's parameter gradients. A model that runs twice for one loss
/// has one call of that loss, and one set of gradients.
fn count_micro_steps(
    table: &CallTable,
    calls_by_callee: &CallsByCallee<'_>,
    positions: &[CallPosition],
) -> Option<usize> {
    let mut has_backward_call = vec![false; positions.len()];
    for forward_call in positions.iter().filter_map(|position| position.forward_call) {
        has_backward_call[forward_call.index()] = true;
    }
    let is_counted =
        |call: &&Call<'_>| call.kind() == CallKind::Module || has_backward_call[call.index()];
    let forward_counts =
        calls_by_callee.values().map(|calls| calls.iter().filter(is_counted).count());
    let gradients = table.calls().filter(|call| call.kind() == CallKind::Gradient);
    let gradient_counts = gradients.counts_by(|call| get_capture_info(call).module_path);
    forward_counts.chain(gradient_counts.into_values()).reduce(gcd)
}
