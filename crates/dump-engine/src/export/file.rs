//! An export that is validated first and written later.

use dump_core::ReadError;
use std::io::{self, Write};

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error(transparent)]
    Query(#[from] dump_store::Error),
    /// A tensor file failed after it was opened.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// The output failed, for example because its reader closed it.
    #[error(transparent)]
    Write(#[from] io::Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileFormat {
    Csv,
    Html,
    Npy,
    Npz,
}

impl FileFormat {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Csv => "csv",
            Self::Html => "html",
            Self::Npy => "npy",
            Self::Npz => "npz",
        }
    }
}

type WriteContents = Box<dyn FnOnce(&mut dyn Write) -> Result<(), ExportError> + Send>;

/// A file whose request is valid, and whose contents are produced while it is written.
pub struct FileExport {
    /// A suggested name without an extension. It has names from the dump, and is not sanitized.
    pub file_stem: String,
    pub format: FileFormat,
    write_contents: WriteContents,
}

impl FileExport {
    pub(super) fn new(
        file_stem: String,
        format: FileFormat,
        write_contents: impl FnOnce(&mut dyn Write) -> Result<(), ExportError> + Send + 'static,
    ) -> Self {
        Self { file_stem, format, write_contents: Box::new(write_contents) }
    }

    /// Wraps an HTML document that is already rendered.
    pub fn from_html(file_stem: String, html: String) -> Self {
        Self::new(file_stem, FileFormat::Html, move |output| Ok(output.write_all(html.as_bytes())?))
    }

    /// Writes the file in large blocks, so `output` needs no buffer. After an error, `output`
    /// holds an incomplete file.
    pub fn write_to(self, output: &mut dyn Write) -> Result<(), ExportError> {
        (self.write_contents)(output)
    }
}
