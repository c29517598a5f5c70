//! One entry of the registry, and the builder that the table uses.

use crate::array::node::Array;
use crate::function::{Domain, Function};
use crate::input::InputSpec;
use crate::kind::{CommunicationPattern, OperatorKind};
use crate::reference::arguments::{Arguments, Outputs as Results};
use crate::reference::kernel::Kernel;

/// Which outputs hold results.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Outputs {
    Initialized,
    Uninitialized,
    /// These slots are workspace for the gradient kernel, and may never be written.
    Scratch(&'static [u32]),
}

/// The inputs of the kernels that have exactly one of `names`. Spellings that normalize alike,
/// such as `LayerNorm` and `LayerNormExt`, often order their inputs differently.
#[derive(Debug)]
pub(crate) struct KernelSignature {
    pub names: &'static [&'static str],
    pub inputs: &'static [InputSpec],
}

pub(crate) const fn kernel(
    names: &'static [&'static str],
    inputs: &'static [InputSpec],
) -> KernelSignature {
    KernelSignature { names, inputs }
}

/// The reference kernel of the operators that have exactly one of `names`.
#[derive(Debug)]
pub(crate) struct Variant {
    pub names: &'static [&'static str],
    pub kernel: Kernel,
}

pub(crate) const fn variant(
    names: &'static [&'static str],
    kernel: fn(&Arguments<'_>) -> Results,
) -> Variant {
    Variant { names, kernel: Kernel::General(kernel) }
}

/// Everything that is known about one operator.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OperatorSpec {
    /// The canonical name, which is an alias too.
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    /// Names that mean this operator only in an in-place form, such as `copy` in `copy_`.
    pub in_place_aliases: &'static [&'static str],
    /// Names that mean this operator only in a distributed API, such as `gather`.
    pub distributed_aliases: &'static [&'static str],
    /// Gradient kernels whose names are not an alias followed by `Grad` or `Backward`.
    pub gradient_aliases: &'static [&'static str],
    /// Like `outputs`, for the gradient kernels.
    pub gradient_outputs: Outputs,
    pub kind: OperatorKind,
    /// Applies only if `kind` is a collective.
    pub pattern: CommunicationPattern,
    pub function: Function,
    pub domain: Domain,
    /// The leading inputs that every alias has. Further inputs are tensors that are only read.
    pub inputs: &'static [InputSpec],
    /// Replaces `inputs` for specific kernels, gradient kernels included.
    pub kernels: &'static [KernelSignature],
    /// Replaces `inputs` in a distributed API, whose caller allocates the result buffer.
    pub distributed_inputs: &'static [InputSpec],
    pub outputs: Outputs,
    /// See [`Operator::count_monotonic_operands`](crate::Operator::count_monotonic_operands).
    pub monotonic_operand_count: Option<usize>,
    /// Recomputes a call of any alias, and the backward pass of an API.
    pub reference: Option<Kernel>,
    /// Replaces `reference` for specific spellings. A gradient kernel needs one.
    pub variants: &'static [Variant],
}

/// Starts the entry of an operator that reads all its inputs and initializes all its outputs.
pub(crate) const fn operator(name: &'static str, function: Function) -> OperatorSpec {
    OperatorSpec {
        name,
        aliases: &[],
        in_place_aliases: &[],
        distributed_aliases: &[],
        gradient_aliases: &[],
        gradient_outputs: Outputs::Initialized,
        kind: OperatorKind::Compute,
        pattern: CommunicationPattern::Other,
        function,
        domain: Domain::Unrestricted,
        inputs: &[],
        kernels: &[],
        distributed_inputs: &[],
        outputs: Outputs::Initialized,
        monotonic_operand_count: None,
        reference: None,
        variants: &[],
    }
}

impl OperatorSpec {
    pub const fn aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    pub const fn in_place_aliases(self, in_place_aliases: &'static [&'static str]) -> Self {
        Self { in_place_aliases, ..self }
    }

    pub const fn distributed_aliases(self, distributed_aliases: &'static [&'static str]) -> Self {
        Self { distributed_aliases, ..self }
    }

    pub const fn gradient_aliases(self, gradient_aliases: &'static [&'static str]) -> Self {
        Self { gradient_aliases, ..self }
    }

    pub const fn gradient_outputs(self, gradient_outputs: Outputs) -> Self {
        Self { gradient_outputs, ..self }
    }

    pub const fn kind(self, kind: OperatorKind) -> Self {
        Self { kind, ..self }
    }

    pub const fn pattern(self, pattern: CommunicationPattern) -> Self {
        Self { pattern, ..self }
    }

    pub const fn domain(self, domain: Domain) -> Self {
        Self { domain, ..self }
    }

    pub const fn inputs(self, inputs: &'static [InputSpec]) -> Self {
        Self { inputs, ..self }
    }

    pub const fn kernels(self, kernels: &'static [KernelSignature]) -> Self {
        Self { kernels, ..self }
    }

    pub const fn distributed_inputs(self, distributed_inputs: &'static [InputSpec]) -> Self {
        Self { distributed_inputs, ..self }
    }

    pub const fn outputs(self, outputs: Outputs) -> Self {
        Self { outputs, ..self }
    }

    pub const fn monotonic(self, operand_count: usize) -> Self {
        Self { monotonic_operand_count: Some(operand_count), ..self }
    }

    pub const fn reference(self, kernel: fn(&Arguments<'_>) -> Results) -> Self {
        Self { reference: Some(Kernel::General(kernel)), ..self }
    }

    /// Like [`Self::reference`], for an API that a framework may build from other operators.
    pub const fn composite_reference(self, kernel: fn(&Arguments<'_>) -> Results) -> Self {
        Self { reference: Some(Kernel::Composite(kernel)), ..self }
    }

    /// Like [`Self::reference`], for a function of one tensor that has no settings.
    pub const fn unary(self, function: fn(&Array) -> Array) -> Self {
        Self { reference: Some(Kernel::Unary(function)), ..self }
    }

    /// Like [`Self::reference`], for a function of two operands that has no settings.
    pub const fn binary(self, function: fn(&Array, &Array) -> Array) -> Self {
        Self { reference: Some(Kernel::Binary(function)), ..self }
    }

    pub const fn variants(self, variants: &'static [Variant]) -> Self {
        Self { variants, ..self }
    }
}
