//! How a call was recorded, in terms that do not depend on the file format.

/// The layer of the framework at which a call was recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CaptureLevel {
    /// A compiled kernel or a saved parameter. Also a tensor file with no further information.
    Kernel,
    /// A Python function, tensor method or primitive.
    Api,
    /// A function of the framework's distributed package.
    DistributedApi,
    /// A JIT-compiled function, recorded as a whole.
    CompiledFunction,
    /// A module or cell.
    Module,
    /// Statistics that a training monitor logged under the name of a module or a weight.
    Monitor,
}

/// The hook that recorded a call. Recomputation and the optimizer also run forward hooks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pass {
    Forward,
    Backward,
    /// The gradients of a module's parameters.
    ParameterGradients,
}

/// Identifies one invocation of a hooked API or module. All its passes have the same value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Invocation<'a> {
    /// The group of APIs or the kind of module, such as `Functional` or `Cell`.
    pub namespace: &'a str,
    /// The name of the API, or the path and class of the module.
    pub callee: &'a str,
    /// The number of earlier invocations of `callee` in the step.
    pub index: u32,
}

/// What the reader of a call's files knows about how the call was recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CaptureInfo<'a> {
    pub level: CaptureLevel,
    /// `Some` if and only if a hook recorded the call, like `invocation`.
    pub pass: Option<Pass>,
    pub invocation: Option<Invocation<'a>>,
    /// The attribute path of a module, such as `layers.0.fc`. It is empty for the root module.
    pub module_path: Option<&'a str>,
}

impl CaptureInfo<'_> {
    /// Whether a Python hook recorded the call, as opposed to the runtime or a monitor.
    pub fn is_hooked(self) -> bool {
        self.pass.is_some()
    }

    /// Whether the record takes and returns gradients under the name of a forward API or module.
    pub fn is_backward_hook(self) -> bool {
        matches!(self.pass, Some(Pass::Backward | Pass::ParameterGradients))
    }

    /// Whether the inputs were saved after the call ran. If so, an input that the call writes in
    /// place shows the result.
    pub fn are_inputs_saved_after_call(self) -> bool {
        self.level == CaptureLevel::Kernel
    }
}

/// The position of a hooked call among the modules that were running when it was recorded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ModuleNesting<'a> {
    /// The attribute path of the innermost enclosing module.
    pub parent_path: Option<&'a str>,
    /// The number of modules between the call and the nearest one that was running backward.
    pub backward_ancestor_depth: Option<usize>,
    pub is_in_optimizer: bool,
    pub micro_step: Option<u32>,
}
