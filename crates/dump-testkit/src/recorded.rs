//! Dumps recorded from real training jobs.

use std::fs;
use std::path::{Path, PathBuf};

fn get_workspace_root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
}

/// Returns the directory with the demo runs: `healthy`, `nan`, `perturbed` and `multi-rank`. Tests
/// share it and must not modify it.
pub fn unpack_demo_dumps() -> PathBuf {
    unpack_archive(&get_workspace_root().join("demo/dumps.tar.gz"))
}

/// Returns the directory with the dump of each model in `faults/models`. Tests share it and must
/// not modify it.
pub fn unpack_fault_dumps() -> PathBuf {
    unpack_archive(&get_workspace_root().join("crates/dump-testkit/faults/dumps.tar.gz"))
}

/// Returns the directory with the dumps of `faults/fused.py`: `healthy`, `offset`, `gain` and
/// `floor`. Tests share it and must not modify it.
pub fn unpack_fused_dumps() -> PathBuf {
    unpack_archive(&get_workspace_root().join("crates/dump-testkit/faults/fused.tar.gz"))
}

/// Returns the directory with the dumps of `faults/sharded.py`: `single`, `sharded`, `unreduced`
/// and `swapped`. Tests share it and must not modify it.
pub fn unpack_sharded_dumps() -> PathBuf {
    unpack_archive(&get_workspace_root().join("crates/dump-testkit/faults/sharded.tar.gz"))
}

/// Returns one iteration of the accuracy corpus's two-layer Llama, with its graph files and its
/// script. Tests share it and must not modify it.
pub fn unpack_llama_dump() -> PathBuf {
    unpack_archive(&get_workspace_root().join("crates/dump-testkit/faults/llama.tar.gz"))
        .join("llama")
}

/// Returns the directory with the dumps of `faults/loss_scales.py`. Tests share it and must not
/// modify it.
pub fn unpack_loss_scale_dumps() -> PathBuf {
    unpack_archive(&get_workspace_root().join("crates/dump-testkit/faults/loss_scales.tar.gz"))
}

/// Returns the dump of `faults/operators.py`. Tests share it and must not modify it.
pub fn unpack_operator_dump() -> PathBuf {
    unpack_archive(&get_workspace_root().join("crates/dump-testkit/faults/operators.tar.gz"))
        .join("operators")
}

/// Unpacks `archive` under `target` on first use, and returns the directory.
fn unpack_archive(archive: &Path) -> PathBuf {
    let (size, parent) =
        (archive.metadata().unwrap().len(), get_workspace_root().join("target/fixtures"));
    let directory = parent.join(format!("{}-{size}", archive.file_prefix().unwrap().display()));
    if !directory.exists() {
        fs::create_dir_all(&parent).unwrap();
        let staging = tempfile::tempdir_in(&parent).unwrap();
        let decoder = flate2::read::GzDecoder::new(fs::File::open(archive).unwrap());
        tar::Archive::new(decoder).unpack(&staging).unwrap();
        // The rename fails if a concurrent test has already unpacked the same content.
        _ = fs::rename(&staging, &directory);
    }
    directory.canonicalize().unwrap()
}

/// Resolves `path` in the reference data next to the checkout. A test that calls this must be
/// marked `#[ignore = "reads ../shared"]`.
pub fn get_shared_path(path: &str) -> PathBuf {
    let path = get_workspace_root().join("../shared").join(path);
    path.canonicalize().unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}
