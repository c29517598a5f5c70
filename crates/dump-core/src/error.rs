//! Errors from reading a dump file.

use crate::message;
use crate::message::Message;
use serde::{Deserialize, Serialize};
use std::{fmt, io};

/// The kind of a [`ReadError`], as a stable code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum ReadErrorKind {
    /// The file ends early. A job may still be writing it.
    Truncated,
    /// The content violates its format.
    #[serde(rename = "damaged")]
    Corrupt,
    /// The content is valid, but of a kind that dumpscope does not read.
    Unsupported,
    /// The content exceeds a documented limit.
    TooLarge,
    PermissionDenied,
    /// A symbolic link whose target is outside the given root path.
    Link,
    /// The operating system could not read the file.
    Io,
}

/// An error from reading a file, or one line of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[error("{message}")]
pub struct ReadError {
    pub kind: ReadErrorKind,
    /// The English description, with the expected and the actual value.
    pub message: String,
    /// The translatable form of `message`.
    #[serde(rename = "sentence")]
    pub translatable_message: Box<Message>,
    /// The 1-based number of the line that has the error.
    pub line: Option<u64>,
}

impl ReadError {
    pub fn new(kind: ReadErrorKind, message: Message) -> Self {
        Self {
            kind,
            message: message.to_string(),
            translatable_message: Box::new(message),
            line: None,
        }
    }

    /// Creates the error for a file of `actual_bytes` that must have at least `expected_bytes`.
    pub fn truncated(expected_bytes: u64, actual_bytes: u64) -> Self {
        let message = message!(
            "core.file_truncated",
            "truncated: expected %{needed} bytes, found %{found}",
            needed = expected_bytes,
            found = actual_bytes
        );
        Self::new(ReadErrorKind::Truncated, message)
    }

    pub fn corrupt(message: Message) -> Self {
        Self::new(ReadErrorKind::Corrupt, message)
    }

    pub fn unsupported(message: Message) -> Self {
        Self::new(ReadErrorKind::Unsupported, message)
    }

    pub fn too_large(message: Message) -> Self {
        Self::new(ReadErrorKind::TooLarge, message)
    }

    /// Wraps the message in `outer`, at its placeholder `%{inner}`.
    pub fn with_context(self, outer: Message) -> Self {
        Self {
            line: self.line,
            ..Self::new(self.kind, outer.with_inner(*self.translatable_message))
        }
    }

    /// Names the tensor that has the error, in a file that can contain several.
    pub fn with_tensor_name(self, name: &str) -> Self {
        let name = format!("{name:?}");
        self.with_context(message!("core.error_in_tensor", "tensor %{name}: %{inner}", name = name))
    }

    pub fn with_line(self, line: u64) -> Self {
        Self { line: Some(line), ..self }
    }

    /// Whether the error depends only on the file's content, and not on the user or the time of
    /// reading.
    pub fn is_content_error(&self) -> bool {
        !matches!(
            self.kind,
            ReadErrorKind::PermissionDenied | ReadErrorKind::Link | ReadErrorKind::Io
        )
    }
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        let error = match error.downcast::<Self>() {
            Ok(read_error) => return read_error,
            Err(error) => error,
        };
        match error.kind() {
            io::ErrorKind::PermissionDenied => Self::new(
                ReadErrorKind::PermissionDenied,
                message!(
                    "core.permission_denied",
                    "Permission denied. MindSpore lets only the training user read a dump: run \
                     dumpscope as that user, or have them run `chmod -R a+rX` on it"
                ),
            ),
            io::ErrorKind::NotFound => Self::new(
                ReadErrorKind::Io,
                message!(
                    "core.file_not_found",
                    "No such file or directory; check the path, and that its volume is mounted"
                ),
            ),
            io::ErrorKind::UnexpectedEof => Self::new(
                ReadErrorKind::Io,
                message!(
                    "core.unexpected_end_of_file",
                    "unexpected end of file: the file was truncated while it was being read; try again"
                ),
            ),
            _ => Self::new(ReadErrorKind::Io, Message::verbatim(error)),
        }
    }
}

/// A read error and the path of its file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FileError {
    pub file: String,
    #[serde(flatten)]
    pub error: ReadError,
    /// The file is truncated and was modified recently, so a job is probably still writing it.
    #[serde(default)]
    pub in_progress: bool,
}

impl FileError {
    pub fn new(file: impl Into<String>, error: impl Into<ReadError>) -> Self {
        Self { file: file.into(), error: error.into(), in_progress: false }
    }

    /// Combines the file, the line number and the error in one message.
    pub fn to_message(&self) -> Message {
        let location = match self.error.line {
            Some(line) => message!(
                "core.error_at_line",
                "%{file} line %{line}: %{inner}",
                file = self.file,
                line = line
            ),
            None => message!("core.error_in_file", "%{file}: %{inner}", file = self.file),
        };
        let message = location.with_inner((*self.error.translatable_message).clone());
        if self.in_progress {
            return message!("core.write_in_progress", "%{inner} (it may still be being written)")
                .with_inner(message);
        }
        message
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_message().fmt(f)
    }
}
