//! The recorded dumps that are embedded in the binary, for `serve` without a path.

use anyhow::{Context, Result};
use dump_engine::compute_stable_hash;
use flate2::read::GzDecoder;
use std::path::{Path, PathBuf};
use std::{fs, io};

const ARCHIVE: &[u8] = include_bytes!("../../demo/dumps.tar.gz");

/// Returns the directory of the demo in `parent`, and unpacks it there if it does not exist.
pub fn unpack_demo(parent: &Path) -> Result<PathBuf> {
    let directory = parent.join(format!("demo-{:016x}", compute_stable_hash(ARCHIVE)));
    if !directory.exists() {
        unpack_atomically(parent, &directory).with_context(|| {
            let parent = parent.display();
            format!("cannot unpack the demo in {parent}; set --index-dir to another directory")
        })?;
    }
    Ok(directory)
}

fn unpack_atomically(parent: &Path, directory: &Path) -> io::Result<()> {
    fs::create_dir_all(parent)?;
    let staging_directory = tempfile::tempdir_in(parent)?;
    tar::Archive::new(GzDecoder::new(ARCHIVE)).unpack(&staging_directory)?;
    match fs::rename(&staging_directory, directory) {
        // Another process unpacked the same archive concurrently.
        Err(_) if directory.exists() => Ok(()),
        result => result,
    }
}
