//! Creates the directories of a new dump.

use super::directory_writer::DirectoryWriter;
use super::label::sanitize_name;
use super::new_file::{FileCreator, NewFile};
use super::output_path::{check_contains_no_dump, resolve_output_path, to_write_error};
use crate::error::Result;
use crate::task::TaskContext;
use std::path::{Path, PathBuf};

/// Writes one run. No file is overwritten, a file becomes visible only when it is complete, and
/// names are sanitized so that they cannot leave their directory.
///
/// ```
/// use dump_core::values::{Cursor, TensorLayout};
/// use dump_core::{DType, model::Io, names::CallName};
/// use dump_store::{TaskContext, writer::{Writer, TensorLabel}};
/// # let output = tempfile::tempdir()?;
/// let writer = Writer::new(output.path(), &TaskContext::default())?;
/// let directory = writer.create_directory_writer(0, "Net", 0, Some(3))?;
/// let call = CallName {
///     op_type: "Exp",
///     op_name: "Default/Exp-op0",
///     task: 0,
///     stream: None,
///     timestamp_us: 1_700_000_000_000_000,
/// };
/// let label = TensorLabel { call, io: Io::Output, slot: 0, format: Some("ND"), dtype: Some("float32") };
/// let bytes = 1f32.to_le_bytes().to_vec();
/// let layout = TensorLayout::row_major(0, DType::Float32, vec![1])?;
/// directory.write_tensor(&label, Cursor::new(&bytes, &layout), &layout.shape)?;
/// directory.finish()?;
/// let name = "Exp.Default_Exp-op0.0.0.1700000000000000.output.0.ND.float32.npy";
/// assert!(output.path().join("rank_0/Net/0/3").join(name).exists());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Writer {
    root: PathBuf,
    task: TaskContext,
    files: FileCreator,
}

impl Writer {
    /// Creates a writer for the run directory `root`, which is created with the first file.
    ///
    /// Fails if `root` contains a dump or is inside one, because the files of both would be read
    /// as one run. Cancelling `task` aborts and removes the tensor file in progress.
    pub fn new(root: &Path, task: &TaskContext) -> Result<Self> {
        let resolved = resolve_output_path(root)?;
        check_contains_no_dump(&resolved).map_err(to_write_error(root))?;
        Ok(Self { root: resolved, task: task.clone(), files: FileCreator::new() })
    }

    /// Removes the permission bits that `mode` lacks from all later files. The owner can still read.
    pub fn restrict_mode(&self, mode: u32) {
        self.files.restrict_mode(mode);
    }

    /// Returns the number of files written so far, and their total size in bytes.
    pub fn get_totals(&self) -> (u64, u64) {
        (self.files.file_count.get(), self.files.byte_count.get())
    }

    /// Creates the directory for one iteration of a graph, or for its constants if `iteration` is
    /// `None`.
    pub fn create_directory_writer(
        &self,
        rank: u32,
        net: &str,
        graph: u32,
        iteration: Option<u32>,
    ) -> Result<DirectoryWriter<'_>> {
        let iteration = iteration.map_or("constants".to_owned(), |number| number.to_string());
        let path =
            self.create_directory(rank, &[&sanitize_name(net), &graph.to_string(), &iteration])?;
        Ok(DirectoryWriter::new(path, &self.files, &self.task))
    }

    /// Writes a metadata file, such as a graph, into `subdirectory` of a rank directory.
    pub fn write_rank_file(
        &self,
        rank: u32,
        subdirectory: &'static str,
        file_name: &str,
        write_content: impl FnOnce(&mut NewFile) -> Result<()>,
    ) -> Result<()> {
        let path = self.create_directory(rank, &[subdirectory])?.join(sanitize_name(file_name));
        self.files.write_file(path, write_content)
    }

    fn create_directory(&self, rank: u32, components: &[&str]) -> Result<PathBuf> {
        let mut path = self.root.join(format!("rank_{rank}"));
        path.extend(components);
        self.files.create_directory(&path)?;
        Ok(path)
    }
}
