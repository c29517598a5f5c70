//! The location of a tensor.

use crate::macros::wire;
use dump_core::ReadableName;
use dump_core::model::{Io, StepId, TensorKey};

wire! {
    /// Identifies one tensor, for display and for further requests.
    pub struct TensorLocation {
        /// The run's name.
        pub run: String,
        pub execution: u32,
        pub rank: u32,
        pub graph: Option<u32>,
        /// `null` for a constant.
        pub iteration: Option<u32>,
        pub op_type: String,
        /// The operator name as recorded in the dump.
        pub op_name: String,
        pub readable_name: ReadableName,
        /// The number of earlier calls with the same name.
        pub occurrence: u32,
        pub io: Io,
        pub slot: u32,
        /// The name of a keyword argument or parameter.
        pub arg: Option<String>,
        /// The path to the tensor inside a slot that holds a list.
        pub item: Option<String>,
        /// The file's path, relative to the root path given to dumpscope.
        pub file: String,
        pub run_id: String,
        pub step_id: StepId,
        /// Identifies the tensor across iterations and ranks.
        pub tensor_id: TensorKey,
    }
}

impl TensorLocation {
    /// Formats the tensor's port: `output.0`, `input.1.2` or `input.2 (weight)`.
    pub fn format_port(&self) -> String {
        let item = self.item.as_ref().map(|item| format!(".{item}")).unwrap_or_default();
        let arg = self.arg.as_ref().map(|arg| format!(" ({arg})")).unwrap_or_default();
        format!("{}.{}{item}{arg}", self.io.name(), self.slot)
    }
}
