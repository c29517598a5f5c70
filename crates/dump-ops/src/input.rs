//! The description of one input slot.

/// The meaning of an input that an analysis needs to find.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputRole {
    /// The weight that an optimizer updates.
    Weight,
    /// The gradient that an optimizer applies.
    Gradient,
    /// An optimizer's learning rate.
    LearningRate,
    /// The denominator of a division.
    Divisor,
    /// The flag that selects training (true) or inference (false).
    TrainingFlag,
}

/// Whether an operator reads or writes the memory of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InputAccess {
    Read,
    ReadWrite,
    /// `ReadWrite`, or `Read` if the input with [`InputRole::TrainingFlag`] is false.
    ReadWriteInTraining,
    /// Overwritten without being read.
    Write,
    /// `Write` if the call has the next input too. Otherwise this input is the data, and the
    /// result is returned: MindSpore and PyTorch give both forms of a collective the same name.
    OptionalBuffer,
    /// Supplies only a shape or a workspace.
    Unused,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct InputSpec {
    pub name: Option<&'static str>,
    pub is_attribute: bool,
    pub access: InputAccess,
    pub role: Option<InputRole>,
}

/// A tensor input whose name differs between the aliases of its operator.
pub(crate) const OPERAND: InputSpec =
    InputSpec { name: None, is_attribute: false, access: InputAccess::Read, role: None };

/// A named tensor input.
pub(crate) const fn data(name: &'static str) -> InputSpec {
    InputSpec { name: Some(name), ..OPERAND }
}

/// A named tensor input that is updated in place.
pub(crate) const fn state(name: &'static str) -> InputSpec {
    data(name).with_access(InputAccess::ReadWrite)
}

/// An axis, a flag or another setting. Since MindSpore 2.3, these occupy input slots.
pub(crate) const fn attribute(name: &'static str) -> InputSpec {
    InputSpec { is_attribute: true, ..data(name) }
}

impl InputSpec {
    pub const fn with_access(self, access: InputAccess) -> Self {
        Self { access, ..self }
    }

    pub const fn with_role(self, role: InputRole) -> Self {
        Self { role: Some(role), ..self }
    }
}
