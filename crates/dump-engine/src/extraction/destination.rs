//! Validates the output directories before anything is written.

use dump_store::writer::{Writer, resolve_output_path};
use dump_store::{Error, Result, Run, TaskContext};
use std::io;
use std::path::Path;
use std::sync::Arc;

/// Returns a writer for each run. With several runs, each has a subdirectory with its name.
pub fn create_writers(
    runs: &[Arc<Run>],
    output_directory: &Path,
    task: &TaskContext,
) -> Result<Vec<Writer>> {
    let output_directory = resolve_output_path(output_directory)?;
    let mut writers = Vec::new();
    for run in runs {
        let root = if runs.len() == 1 {
            output_directory.clone()
        } else {
            resolve_output_path(&output_directory.join(&run.name))?
        };
        if let Some(reason) = find_conflict(&root, &output_directory, runs) {
            return Err(Error::Unwritable { path: root, cause: io::Error::other(reason) });
        }
        writers.push(Writer::new(&root, task)?);
    }
    Ok(writers)
}

/// Returns the reason why `root` must not be written to, if there is one.
fn find_conflict(root: &Path, output_directory: &Path, runs: &[Arc<Run>]) -> Option<String> {
    if let Some(run) = runs.iter().find(|run| root.starts_with(&run.root) && !is_loose_file(run)) {
        return Some(format!("the path is inside the run {}, which is read-only", run.name));
    }
    if !root.starts_with(output_directory) {
        return Some(format!("a symbolic link leads out of {}", output_directory.display()));
    }
    None
}

/// Whether `run` is a single file outside any dump layout, whose directory is then not a dump.
fn is_loose_file(run: &Run) -> bool {
    let mut directories = run.directories().iter();
    directories
        .all(|directory| directory.selected_file.is_some() && directory.coordinates.depth == 0)
}
