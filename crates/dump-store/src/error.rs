//! Errors that prevent a result. An unreadable file that still permits a partial result is reported
//! as a `FileError` beside that result.

use dump_core::values::SliceError;
use dump_core::{FileError, Message};
use std::path::PathBuf;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "no dump found in {}: expected a directory with rank_N or stepN subdirectories, a \
         directory of .npy, .npz, .pt or .safetensors files, an archive, or a single file",
        .0.display()
    )]
    DumpNotFound(PathBuf),
    /// A file that the result depends on cannot be read.
    #[error(transparent)]
    Unreadable(#[from] FileError),
    /// A file or directory of a new dump cannot be created.
    #[error("cannot write {}: {cause}; use another output directory", path.display())]
    Unwritable { path: PathBuf, cause: std::io::Error },
    /// The requested run, step, call or tensor does not exist.
    #[error("{0}")]
    NotFound(Message),
    /// A parameter of the request is invalid.
    #[error("{0}")]
    InvalidRequest(Message),
    /// The request exceeds a documented limit.
    #[error("{0}")]
    TooLarge(Message),
    #[error("the task was cancelled")]
    Cancelled,
    #[error("cannot start worker threads: {0}; raise the process limit (ulimit -u)")]
    ThreadPool(#[from] rayon::ThreadPoolBuildError),
}

impl Error {
    /// Returns the error as a translatable message.
    pub fn to_message(&self) -> Message {
        match self {
            Self::NotFound(message) | Self::InvalidRequest(message) | Self::TooLarge(message) => {
                message.clone()
            }
            Self::Unreadable(error) => error.to_message(),
            // The dashboard never displays the other variants.
            other => Message::verbatim(other),
        }
    }
}

impl From<SliceError> for Error {
    fn from(error: SliceError) -> Self {
        Self::InvalidRequest(error.to_message())
    }
}
