//! Frames of Python call stacks.

use serde::{Deserialize, Serialize};

/// One frame of a Python call stack.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct StackFrame {
    pub file: String,
    pub line: u32,
    /// The source text of the line. Empty if the dump does not record it.
    pub code: String,
}

impl StackFrame {
    /// Formats the base name of the file and the line number: `train.py:44`.
    pub fn format_location(&self) -> String {
        format!("{}:{}", self.file.rsplit(['/', '\\']).next().unwrap_or_default(), self.line)
    }

    /// Whether `path` is the frame's file, or its last components: `train.py` or `job/train.py`.
    pub fn is_in_file(&self, path: &str) -> bool {
        let directory = self.file.strip_suffix(path);
        directory.is_some_and(|directory| directory.is_empty() || directory.ends_with(['/', '\\']))
    }

    /// Whether the frame is in a framework or the dump tool, as opposed to user code.
    pub fn is_framework(&self) -> bool {
        const PACKAGES: [&str; 6] =
            ["mindspore", "torch", "torch_npu", "msprobe", "mindtorch", "msadapter"];
        let split_path = || self.file.split(['/', '\\']);
        let is_framework_package = |(parent, directory): (&str, &str)| {
            (parent.ends_with("-packages") || parent == "python") && PACKAGES.contains(&directory)
        };
        self.file.starts_with('<')
            || split_path().zip(split_path().skip(1)).any(is_framework_package)
    }
}
