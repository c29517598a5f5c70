//! The interface that each file format implements.

use crate::read_context::ReadContext;
use dump_core::ReadError;
use dump_core::model::{StringInterner, Symbol, TensorRecord};
use dump_core::values::ByteSource;

/// The properties of a file that select its reader.
#[derive(Clone, Copy, Debug)]
pub struct DumpFile<'a> {
    /// The path relative to the tensor directory. A hashed name is resolved through `mapping.csv`.
    pub name: &'a str,
    /// Whether the user selected this file explicitly. If so, its extension alone can match.
    pub is_explicitly_selected: bool,
}

/// Reads one file format into tensor records.
pub trait Reader: Sync {
    /// Whether the name of `file` implies this format.
    fn matches_file_name(&self, file: &DumpFile<'_>) -> bool;

    /// Whether a job keeps writing to such a file after creating it. That does not change the
    /// directory's modification time, so these files are polled individually.
    fn is_appendable(&self) -> bool {
        false
    }

    /// Returns the first iteration that the name of `file` specifies, if it is a log: a text file
    /// that covers many iterations, in which each line reports one tensor of one iteration.
    fn parse_first_logged_iteration(&self, _file: &DumpFile<'_>) -> Option<u32> {
        None
    }

    /// Whether training jobs also save checkpoints under such names. If so, a file is read only if
    /// it is selected explicitly, or if the path that is opened contains no other dump.
    fn may_be_checkpoint(&self) -> bool {
        false
    }

    /// Returns the record that the name alone implies, for use while the file is unread or
    /// unreadable.
    fn parse_file_name(
        &self,
        _file: &DumpFile<'_>,
        _source: Symbol,
        _strings: &mut StringInterner,
    ) -> Option<TensorRecord> {
        None
    }

    /// Reads the file's headers or records, but not its tensors' values. Everything that was added
    /// to `context` before an error remains valid.
    fn read(
        &self,
        file: &DumpFile<'_>,
        bytes: &dyn ByteSource,
        context: &mut ReadContext<'_>,
    ) -> Result<(), ReadError>;
}
