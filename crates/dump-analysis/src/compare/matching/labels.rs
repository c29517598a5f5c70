//! The parts of a call's name that are stable between two runs.

use crate::compare::calls::CallInfo;
use crate::compare::options::CompareOptions;
use crate::compare::sides::Side;
use dump_core::graph::scope::{is_expansion, split_operator_number};
use dump_core::model::{Call, CallKind, Phase};
use dump_core::names::is_number;
use dump_graph::{StepGraph, StepStructure};
use dump_ops::Operator;
use dump_store::{compute_hash, get_capture_info};
use parking_lot::Mutex;
use rayon::prelude::*;
use std::collections::BTreeSet;

/// A call's name without the sequence numbers that an inserted operator would shift.
#[derive(Clone, Copy)]
pub struct CallLabel {
    /// Equal for calls of one kind, operator, scope, phase and micro-step.
    pub name_hash: u64,
    /// Equal for calls of one kind and operator.
    pub type_hash: u64,
    pub scope_hash: u64,
    pub phase: Option<Phase>,
    pub micro_step: Option<u32>,
    /// Whether the dump records the position of the call in the model.
    pub has_scope: bool,
    /// Whether a rule of the user's map applies to the call.
    pub is_mapped: bool,
    pub info: CallInfo,
}

/// Returns the label of each call, or `None` for a call that `options` exclude. The names of the
/// map's rules that apply are added to `applied_rules`.
pub fn label_calls(
    graph: &StepGraph<'_>,
    side: Side,
    options: &CompareOptions,
    applied_rules: &Mutex<BTreeSet<String>>,
) -> Vec<Option<CallLabel>> {
    let table = &graph.step().table;
    // A kernel's name contains its scope and phase, so only hooked calls require the structure.
    let has_hooked_calls = table.calls().any(|call| get_capture_info(call).is_hooked());
    let structure = if has_hooked_calls { Some(&**graph.structure()) } else { None };
    let normalize = |name: &str| options.name_map.normalize_name(side, name);
    let record_rules = |name: &str| {
        let mut is_mapped = false;
        for rule in options.name_map.iter_matching_rules(name).filter(|_| side == Side::Target) {
            applied_rules.lock().insert(rule.to_owned());
            is_mapped = true;
        }
        is_mapped
    };
    let calls =
        (0..table.calls().len()).into_par_iter().map(|index| table.get_call_by_index(index));
    calls
        .map(|call| {
            if options.includes_call(call) {
                Some(label_call(call, structure, normalize, record_rules))
            } else {
                None
            }
        })
        .collect()
}

fn label_call(
    call: Call<'_>,
    structure: Option<&StepStructure>,
    normalize: impl Fn(&str) -> String,
    record_rules: impl Fn(&str) -> bool,
) -> CallLabel {
    let (info, capture) = (CallInfo::new(call), get_capture_info(call));
    let (phase, micro_step) = match structure {
        Some(structure) => (structure.get_phase(call), structure.get_micro_step(call)),
        None => (info.phase, call.micro_step()),
    };
    let is_operator = call.kind() == CallKind::Operator;
    let (scope, has_scope) = match capture.invocation.zip(structure) {
        Some((_, structure)) if is_operator => {
            let scope = structure.get_scope(call);
            (scope, !scope.is_empty())
        }
        Some((invocation, _)) => (capture.module_path.unwrap_or(invocation.callee), true),
        None if is_operator => {
            let name = strip_sequence_number(call.op_name());
            (name, !is_expansion(name) && name.len() > call.op_type().len())
        }
        None => (call.op_name(), true),
    };
    // A ported model keeps the paths of its modules more often than their classes.
    let operator = if capture.is_hooked() && !is_operator {
        None
    } else {
        Some(Operator::from_kernel_name(&normalize(call.op_type())).id())
    };
    let type_hash = compute_hash((call.kind(), operator));
    let scope_hash = compute_hash(normalize(scope));
    CallLabel {
        name_hash: compute_hash((type_hash, scope_hash, phase, micro_step)),
        type_hash,
        scope_hash,
        phase,
        micro_step,
        has_scope,
        is_mapped: record_rules(scope) | record_rules(call.op_type()),
        info,
    }
}

/// Removes MindSpore's `-op12`, or the `_12` that CANN appends to a repeated name.
fn strip_sequence_number(name: &str) -> &str {
    if let (stem, Some(_)) = split_operator_number(name) {
        return stem;
    }
    match name.rsplit_once('_') {
        Some((stem, number)) if is_number(number) => stem,
        _ => name,
    }
}
