//! Recognizes the entries beside a dump that are no part of it.

use super::layout::is_host_name;
use dump_formats::directories::is_layout_component;
use std::path::Path;

/// The directories that file systems, archivers and NAS appliances create. They can contain copies
/// of a dump's paths.
const SYSTEM_DIRECTORIES: [&str; 7] = [
    "lost+found",
    "__MACOSX",
    "@eaDir",
    "#recycle",
    "#snapshot",
    "$RECYCLE.BIN",
    "System Volume Information",
];

/// The words, in the singular, that name a job's other inputs and outputs.
const JOB_FILE_WORDS: [&str; 12] = [
    "data",
    "dataset",
    "checkpoint",
    "ckpt",
    "weight",
    "model",
    "tokenizer",
    "log",
    "tensorboard",
    "wandb",
    "cache",
    "venv",
];

/// Whether `name` is a system directory or is hidden, as `._*`, `.DS_Store` and the temporary files
/// of rsync and of editors are.
pub(super) fn is_system_entry(name: &str) -> bool {
    name.starts_with('.') || SYSTEM_DIRECTORIES.contains(&name)
}

/// Whether the link to a directory at `path` leads to something other than a dump. A target outside
/// the volume is never listed, so only the name and the position of the link can show that.
pub(super) fn is_unrelated_link(path: &Path, is_in_run_root: bool) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let lowercase_name = name.to_lowercase();
    if is_layout_component(&name) || is_host_name(&name) || lowercase_name.contains("dump") {
        return false;
    }
    let mut words = lowercase_name.split(|character: char| !character.is_alphabetic());
    is_in_run_root || words.any(|word| JOB_FILE_WORDS.contains(&word.trim_end_matches('s')))
}
