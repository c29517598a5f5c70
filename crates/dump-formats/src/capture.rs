//! Derives the [`CaptureInfo`] of a call from the naming scheme of its writer.

use crate::hook_key::{Direction, HookKey};
use dump_core::model::{CallKind, CaptureInfo, CaptureLevel, Invocation, Pass, Phase};

/// Describes how the call with this `kind`, `op_name` and recorded `phase` was captured.
pub fn describe_capture(kind: CallKind, op_name: &str, phase: Option<Phase>) -> CaptureInfo<'_> {
    if let Some(key) = HookKey::parse(op_name) {
        return describe_hook(key);
    }
    let mut capture = CaptureInfo {
        level: CaptureLevel::Kernel,
        pass: None,
        invocation: None,
        module_path: None,
    };
    // Besides hooks, only the monitor records a phase for anything but an operator.
    if phase.is_some()
        && matches!(kind, CallKind::Module | CallKind::Gradient | CallKind::Parameter)
    {
        capture.level = CaptureLevel::Monitor;
        if kind != CallKind::Parameter {
            capture.module_path = Some(op_name.rsplit_once('.').map_or("", |(path, _)| path));
        }
    }
    capture
}

fn describe_hook(key: HookKey<'_>) -> CaptureInfo<'_> {
    let level = match key.namespace {
        "Module" | "Cell" => CaptureLevel::Module,
        family if family.ends_with("Distributed") => CaptureLevel::DistributedApi,
        "Jit" => CaptureLevel::CompiledFunction,
        _ => CaptureLevel::Api,
    };
    let pass = match key.direction {
        Direction::Forward => Pass::Forward,
        Direction::Backward => Pass::Backward,
        Direction::ParametersGrad => Pass::ParameterGradients,
    };
    let invocation = Invocation {
        namespace: key.namespace,
        callee: key.name,
        index: key.call_index.unwrap_or(0),
    };
    CaptureInfo {
        level,
        pass: Some(pass),
        invocation: Some(invocation),
        module_path: key.module_path(),
    }
}
