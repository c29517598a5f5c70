//! The operator registry: what a MindSpore or CANN kernel, a MindSpore, PyTorch or torch_npu API,
//! or a module class computes, and how it uses its inputs and outputs.
//!
//! It also has a float64 reference kernel for most operators, with which [`replay`] checks a call.
//! This crate does not know dumps, files or parameter names.
//!
//! A name is normalized once and then looked up exactly. An unregistered name gets a default
//! entry: it computes an unknown function, reads every input and initializes every output.
//!
//! ```
//! use dump_ops::{CallingConvention, Function, InputRole, Operator};
//!
//! let operator = Operator::new("__rtruediv__", CallingConvention::Api);
//! assert_eq!(operator.function(), Function::Division);
//! assert_eq!(operator.find_input_slot(InputRole::Divisor), Some(0));
//! assert_eq!(operator.id(), Operator::from_kernel_name("RealDiv").id());
//! ```
//!
//! To add an operator, add one entry to the file of its family in `src/table/`. In-place,
//! reflected, `Ext`, `aclnn`, `foreach` and `Grad` forms of a name need no alias.

mod access;
mod argument;
mod array;
mod function;
mod input;
mod kind;
mod name;
mod operator;
mod reference;
mod registry;
pub mod replay;
mod spec;
mod table;

pub use access::{InputValue, TensorAccess};
pub use argument::ArgumentKind;
pub use function::{Domain, Function};
pub use input::InputRole;
pub use kind::{CommunicationPattern, OperatorKind};
pub use name::normalize_name;
pub use operator::{CallingConvention, Operator, OperatorId};
