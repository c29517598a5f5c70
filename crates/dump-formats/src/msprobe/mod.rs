//! The files that msprobe writes, from MindSpore and from PyTorch.
//!
//! `dump.json` and the tensor files beside it are read into records. `stack.json` and
//! `construct.json` contain no tensors, and are parsed on demand as [`Stacks`] and [`Construct`].

mod arguments;
mod construct;
mod dump_json;
mod entry;
mod json_stream;
mod json_value;
mod stacks;
mod tensor_fields;
mod tensor_file;

pub use crate::hook_key::{Direction, HookKey};
pub use construct::Construct;
pub(crate) use dump_json::DumpJsonReader;
pub use stacks::Stacks;
pub(crate) use tensor_file::TensorFileReader;
