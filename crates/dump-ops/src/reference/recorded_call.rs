//! A call as the dump recorded it, which is the input of a replay.

use crate::array::node::Array;

/// An argument or an output of a call.
#[derive(Clone)]
pub enum Value {
    /// Python's `None`.
    None,
    /// The call had a value here, or may have had one, and the dump does not hold it.
    Unknown,
    /// A number, or a flag as 0 or 1.
    Number(f64),
    Text(String),
    List(Vec<Value>),
    Tensor(Array),
}

impl Value {
    /// Appends this value, or the leaves of this list, to `leaves`.
    pub(crate) fn collect_leaves<'a>(&'a self, leaves: &mut Vec<&'a Value>) {
        match self {
            Self::List(items) => {
                for item in items {
                    item.collect_leaves(leaves);
                }
            }
            leaf => leaves.push(leaf),
        }
    }

    pub(crate) fn as_tensor(&self) -> Option<&Array> {
        if let Self::Tensor(array) = self { Some(array) } else { None }
    }
}

/// Returns the leaves of `values`, in order.
pub(crate) fn list_leaves<'a>(values: impl IntoIterator<Item = &'a Value>) -> Vec<&'a Value> {
    let mut leaves = Vec::new();
    for value in values {
        value.collect_leaves(&mut leaves);
    }
    leaves
}

/// The ranks that take part in a collective, or the sender of a receive.
#[derive(Clone, Default)]
pub struct Group {
    /// The global rank of each member, with the positional arguments of its call.
    pub members: Vec<(u32, Vec<Value>)>,
    /// The index in `members` of the rank whose call is replayed.
    pub own_index: usize,
}

/// The arguments and the results of one call.
#[derive(Clone, Default)]
pub struct RecordedCall {
    /// The operator's name as recorded.
    pub op_type: String,
    /// The group of APIs, such as `Functional`, `Torch` or `Primitive`. `None` for a kernel.
    pub namespace: Option<String>,
    /// By slot, with the values that they had before the call.
    pub positional: Vec<Value>,
    /// The keyword arguments of an API, or the attributes of a kernel.
    pub named: Vec<(String, Value)>,
    /// By slot.
    pub outputs: Vec<Value>,
    /// Each input slot that a kernel wrote in place, with the tensor after the call.
    pub updated_inputs: Vec<(usize, Array)>,
    pub group: Group,
}

impl RecordedCall {
    /// Returns the input in `slot` as it was dumped after a kernel wrote it.
    pub(crate) fn get_updated_input(&self, slot: usize) -> Result<&Array, Unsupported> {
        let updated = self.updated_inputs.iter().find(|(other, _)| *other == slot);
        updated.map(|(_, array)| array).ok_or(Unsupported::MissingResult)
    }
}

/// Why a call cannot be replayed. Such a call is neither verified nor a mismatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Unsupported {
    /// The operator has no reference kernel.
    NoKernel,
    /// The dump lacks the argument of this name.
    MissingArgument(&'static str),
    /// An argument, a shape or a dtype selects a form that the reference kernel does not have.
    UnknownVariant,
    /// The dump has the values of no result.
    MissingResult,
    /// The inputs do not determine any element of a result.
    Indeterminate,
    /// The result is too large to recompute by default, and a sample of it is right.
    Sampled,
}
