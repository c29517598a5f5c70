//! The result of a lookup, and the queries on it.

use crate::access::{InputValue, TensorAccess};
use crate::argument::{ArgumentKind, classify_argument};
use crate::function::{Domain, Function};
use crate::input::{InputRole, InputSpec};
use crate::kind::{CommunicationPattern, OperatorKind};
use crate::name::{FUSED_KERNEL_PREFIX, ParsedName, split_fused_name};
use crate::reference::kernel::Kernel;
use crate::registry::{Resolution, resolve_name};
use crate::spec::{OperatorSpec, Outputs};

/// The interface through which an operator was called, which determines its input slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CallingConvention {
    /// A MindSpore or CANN kernel, or a graph node. Attributes may occupy input slots.
    Kernel,
    /// A Python function, tensor method, primitive or module.
    Api,
    /// A function of `torch.distributed` or its MindSpore counterpart. The caller may pass the
    /// result buffer, and `gather`, `scatter` and `reduce` are collectives.
    DistributedApi,
    /// A JIT-compiled function. It captures its state, so an optimizer takes only gradients.
    CompiledFunction,
}

/// The canonical name of an operator, as a 64-bit hash that is stable across platforms.
///
/// It is equal for all aliases of a registered operator, and for all spellings of an unregistered
/// name that normalize alike. A gradient kernel does not share the id of its forward operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OperatorId(u64);

/// A registry entry, specialized to one spelling and one calling convention.
#[derive(Clone, Copy, Debug)]
pub struct Operator {
    spec: &'static OperatorSpec,
    inputs: &'static [InputSpec],
    id: OperatorId,
    outputs: Outputs,
    is_in_place: bool,
    is_reflected: bool,
    is_gradient: bool,
}

impl Operator {
    /// Looks up `name`. Only the first lookup in a process allocates, to build the index.
    pub fn new(name: &str, convention: CallingConvention) -> Self {
        let mut name = ParsedName::parse(name);
        name.is_distributed |= convention == CallingConvention::DistributedApi;
        let Resolution { spec, is_gradient, canonical_hash } = resolve_name(&name);

        let (mut inputs, outputs) = if is_gradient {
            (&[][..], spec.gradient_outputs)
        } else if convention == CallingConvention::CompiledFunction {
            (&[][..], Outputs::Initialized)
        } else if name.is_distributed && spec.kind.is_communication() {
            (spec.distributed_inputs, Outputs::Initialized)
        } else {
            (spec.inputs, spec.outputs)
        };
        if convention == CallingConvention::Kernel
            && let Some(kernel) = spec.kernels.iter().find(|k| k.names.contains(&name.spelling))
        {
            inputs = kernel.inputs;
        }
        Self {
            spec,
            inputs,
            id: OperatorId(canonical_hash),
            outputs,
            is_in_place: name.is_in_place,
            is_reflected: name.is_reflected,
            is_gradient,
        }
    }

    /// Looks up the type of a kernel or a graph node.
    pub fn from_kernel_name(name: &str) -> Self {
        Self::new(name, CallingConvention::Kernel)
    }

    /// Guesses the class of a module from its attribute path, such as `block.relu2` or
    /// `mlp.linear_fc1`. Use it only where the class was not recorded.
    ///
    /// The candidates are the last path segment, that segment without trailing digits, and its
    /// first word without trailing digits.
    pub fn guess_from_module_path(path: &str) -> Self {
        let attribute = path.rsplit_once('.').map_or(path, |(_, last)| last);
        let first_word = attribute.split_once('_').map_or(attribute, |(first, _)| first);
        for candidate in [attribute, trim_index(attribute), trim_index(first_word)] {
            let operator = Self::new(candidate, CallingConvention::Api);
            if operator.name().is_some() {
                return operator;
            }
        }
        Self::new(attribute, CallingConvention::Api)
    }

    pub fn is_fused_kernel_name(name: &str) -> bool {
        name.starts_with(FUSED_KERNEL_PREFIX)
    }

    /// Looks up each operator that a MindSpore graph kernel such as `GraphKernel_Mul_Log_fusion`
    /// lists in its name. Any other `name` yields its own operator.
    pub fn iter_components(name: &str) -> impl Iterator<Item = Self> {
        split_fused_name(name).map(Self::from_kernel_name)
    }

    /// The backward call of this API, which has the same name but takes and returns gradients.
    pub fn to_backward(self) -> Self {
        Self {
            inputs: &[],
            outputs: Outputs::Initialized,
            is_in_place: false,
            is_gradient: true,
            ..self
        }
    }

    /// The value by which to compare, hash or group operators.
    pub fn id(self) -> OperatorId {
        self.id
    }

    /// The canonical name; for a gradient, that of the forward operator. `None` if unregistered.
    pub fn name(self) -> Option<&'static str> {
        if self.spec.name.is_empty() { None } else { Some(self.spec.name) }
    }

    /// The gradient of a view is a view. Any other gradient is [`OperatorKind::Compute`].
    pub fn kind(self) -> OperatorKind {
        if self.is_gradient && self.spec.kind != OperatorKind::View {
            return OperatorKind::Compute;
        }
        self.spec.kind
    }

    /// `None` unless the operator exchanges data with another rank.
    pub fn communication_pattern(self) -> Option<CommunicationPattern> {
        match self.kind() {
            OperatorKind::Send | OperatorKind::Receive => Some(CommunicationPattern::PointToPoint),
            OperatorKind::Collective => Some(self.spec.pattern),
            _ => None,
        }
    }

    /// The function that the operator computes or, for a gradient, differentiates.
    pub fn function(self) -> Function {
        self.spec.function
    }

    /// The domain of [`Self::function`].
    pub fn domain(self) -> Domain {
        self.spec.domain
    }

    /// The number of operands, if the operator is element-wise and, on each side of 0, monotonic in
    /// each of them. The range of its result then follows from a few elements.
    pub fn count_monotonic_operands(self) -> Option<usize> {
        if self.is_gradient { None } else { self.spec.monotonic_operand_count }
    }

    /// Whether this is a gradient kernel, or the result of [`Self::to_backward`].
    pub fn is_gradient(self) -> bool {
        self.is_gradient
    }

    /// The slot of the operand at `operand_index` in mathematical order. The base of `__rpow__` is
    /// operand 0, and is passed in slot 1.
    pub fn get_operand_slot(self, operand_index: u32) -> u32 {
        match (self.is_reflected, operand_index) {
            (true, 0) => 1,
            (true, 1) => 0,
            _ => operand_index,
        }
    }

    /// The slot of the input that has `role`.
    pub fn find_input_slot(self, role: InputRole) -> Option<u32> {
        let (index, _) = (0..).zip(self.inputs).find(|(_, input)| input.role == Some(role))?;
        Some(self.get_operand_slot(index))
    }

    /// The name of the input in `slot`, if the registry has this spelling's signature.
    pub fn get_input_name(self, slot: u32) -> Option<&'static str> {
        self.inputs.get(slot as usize)?.name
    }

    /// Whether the input in `slot` is a setting, such as an axis, and not data.
    pub fn is_attribute(self, slot: u32) -> bool {
        // Attributes follow the data, so a slot past the signature is of the last input's kind.
        let input = self.inputs.get(slot as usize).or(self.inputs.last());
        input.is_some_and(|input| input.is_attribute)
    }

    /// The memory access of one call. `get_value` describes the call's argument in a slot. It is
    /// called only for a batch normalization kernel and for a collective with an optional buffer.
    pub fn resolve_access(self, get_value: impl Fn(u32) -> InputValue) -> TensorAccess {
        TensorAccess::new(self.inputs, self.outputs, self.is_in_place, get_value)
    }

    /// Whether calls of this operator can be replayed, given its name `op_type` as recorded.
    pub fn has_reference_kernel(self, op_type: &str) -> bool {
        self.find_kernel(op_type).is_some()
    }

    pub(crate) fn find_kernel(self, op_type: &str) -> Option<Kernel> {
        let spelling = ParsedName::parse(op_type).spelling;
        match self.spec.variants.iter().find(|variant| variant.names.contains(&spelling)) {
            Some(variant) => Some(variant.kernel),
            None if self.is_gradient => None,
            None => self.spec.reference,
        }
    }

    /// Whether the name has an in-place form, such as `add_`.
    pub fn is_in_place(self) -> bool {
        self.is_in_place
    }

    pub(crate) fn is_reflected(self) -> bool {
        self.is_reflected
    }

    /// The meaning of this operator's keyword argument or attribute `name`.
    pub fn classify_argument(self, name: &str) -> ArgumentKind {
        classify_argument(self.spec.function, name)
    }
}

/// Removes the index from a name such as `conv1` or `relu_2`.
fn trim_index(name: &str) -> &str {
    name.trim_end_matches(|character: char| character.is_ascii_digit() || character == '_')
}
