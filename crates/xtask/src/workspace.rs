//! The paths of the workspace, and its release build.

use crate::setup;
use anyhow::Result;
use serde::Deserialize;
use std::path::{Path, PathBuf};
use xshell::{Shell, cmd};

pub fn get_root() -> &'static Path {
    let this_crate = Path::new(env!("CARGO_MANIFEST_DIR"));
    this_crate.ancestors().nth(2).expect("xtask lies in crates/")
}

/// The directory that cargo builds into, wherever the user's settings put it.
pub fn get_target_directory(sh: &Shell) -> Result<PathBuf> {
    #[derive(Deserialize)]
    struct Metadata {
        target_directory: PathBuf,
    }
    let json = cmd!(sh, "cargo metadata --format-version 1 --no-deps").read()?;
    Ok(serde_json::from_str::<Metadata>(&json)?.target_directory)
}

pub fn get_host_target(sh: &Shell) -> Result<String> {
    Ok(cmd!(sh, "rustc --print host-tuple").read()?)
}

/// Builds the binary that users get, and gives its path.
pub fn build_release(sh: &Shell) -> Result<PathBuf> {
    setup::install_wasm_target(sh)?;
    eprintln!("A first build takes several minutes, and is silent while the dashboard compiles.");
    cmd!(sh, "cargo build --release --locked").run()?;
    Ok(get_target_directory(sh)?.join("release/dumpscope"))
}
