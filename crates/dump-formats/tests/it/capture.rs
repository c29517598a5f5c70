//! `describe_capture`.

use dump_core::model::{CallKind, CaptureInfo, CaptureLevel, Invocation, Pass, Phase};
use dump_formats::describe_capture;

#[test]
fn a_hook_key_determines_the_level_pass_and_module_path() {
    use CaptureLevel::*;
    let cases = [
        ("Functional.log.0.forward", Api, Pass::Forward, None),
        ("Primitive.norm.Norm.3.backward", Api, Pass::Backward, None),
        ("Distributed.all_reduce.1.forward", DistributedApi, Pass::Forward, None),
        ("MintDistributed.send.1.forward", DistributedApi, Pass::Forward, None),
        ("Jit.Momentum.0.forward", CompiledFunction, Pass::Forward, None),
        ("Cell.layers.0.Dense.backward.1", Module, Pass::Backward, Some("layers.0")),
        ("Module.Net.forward.0", Module, Pass::Forward, Some("")),
        ("Module.fc.Linear.parameters_grad", Module, Pass::ParameterGradients, Some("fc")),
    ];
    for (op_name, level, pass, module_path) in cases {
        let capture = describe_capture(CallKind::Operator, op_name, None);
        assert_eq!(
            (capture.level, capture.pass, capture.module_path),
            (level, Some(pass), module_path),
            "{op_name}"
        );
    }
}

#[test]
fn all_passes_of_a_call_have_the_same_invocation() {
    let cases = [("forward.0", 0), ("backward.0", 0), ("parameters_grad", 0), ("forward.2", 2)];
    for (suffix, index) in cases {
        let op_name = format!("Module.fc.Linear.{suffix}");
        let capture = describe_capture(CallKind::Module, &op_name, Some(Phase::Forward));
        let expected = Invocation { namespace: "Module", callee: "fc.Linear", index };
        assert_eq!(capture.invocation, Some(expected), "{op_name}");
    }
}

#[test]
fn the_kind_and_phase_distinguish_monitor_records_from_kernels() {
    use CaptureLevel::{Kernel, Monitor};
    let cases = [
        (CallKind::Operator, "Default_Add-op0", None, Kernel, None),
        (CallKind::Operator, "Gradients_Add-op0", Some(Phase::Backward), Kernel, None),
        (CallKind::Parameter, "fc.weight", None, Kernel, None),
        (CallKind::Module, "layers.0.output", Some(Phase::Forward), Monitor, Some("layers.0")),
        (CallKind::Module, ".output", Some(Phase::Forward), Monitor, Some("")),
        (CallKind::Gradient, "fc.weight", Some(Phase::Backward), Monitor, Some("fc")),
        (CallKind::Gradient, "weight", Some(Phase::Backward), Monitor, Some("")),
        (CallKind::Parameter, "fc.weight", Some(Phase::Optimizer), Monitor, None),
    ];
    for (kind, op_name, phase, level, module_path) in cases {
        let expected = CaptureInfo { level, pass: None, invocation: None, module_path };
        assert_eq!(describe_capture(kind, op_name, phase), expected, "{op_name}");
    }
}
