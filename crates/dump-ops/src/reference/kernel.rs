//! The forms of a reference kernel.

use super::arguments::{Arguments, Outputs};
use crate::array::node::Array;

/// A reference kernel. The backward pass of an API is the derivative of what it returns.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Kernel {
    Unary(fn(&Array) -> Array),
    Binary(fn(&Array, &Array) -> Array),
    General(fn(&Arguments<'_>) -> Outputs),
    /// A framework may implement the API with other operators, or return its input. Its backward
    /// record is then that of another operator, so a difference there is no mismatch.
    Composite(fn(&Arguments<'_>) -> Outputs),
}

impl Kernel {
    pub fn run(self, arguments: &Arguments<'_>) -> Outputs {
        match self {
            Self::Unary(function) => Ok(vec![function(&arguments.get_input()?)]),
            Self::Binary(function) => {
                Ok(vec![function(&arguments.get_input()?, &arguments.get_other()?)])
            }
            Self::General(function) | Self::Composite(function) => function(arguments),
        }
    }
}
