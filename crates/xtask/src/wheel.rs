//! Builds the Python wheel with maturin.

use crate::python::PythonEnvironment;
use crate::workspace;
use anyhow::{Context, Result};
use std::path::PathBuf;
use xshell::Shell;

/// The tag of glibc 2.17, the oldest that Rust supports.
const MANYLINUX_TAG: &str = "manylinux2014";

/// Builds a wheel for this machine from the artifacts of `cargo test --workspace`.
pub fn build_debug_wheel(sh: &Shell, python: &PythonEnvironment) -> Result<PathBuf> {
    let options = ["--profile=dev", "--compatibility=linux", "--compression-method=stored"];
    run_maturin(sh, python, "--workspace --lib --tests", &options, "debug")
}

/// Builds the wheel and the binary for `target` in one pass, and returns their paths.
pub fn build_release_wheel(sh: &Shell, target: &str) -> Result<(PathBuf, PathBuf)> {
    let python = PythonEnvironment::install(sh, "package")?;
    let mut options = vec!["--release", "--target", target];
    if target.ends_with("-linux-gnu") {
        // Zig links against the symbols of an older glibc, for any architecture.
        options.extend(["--zig", "--compatibility", MANYLINUX_TAG]);
    }
    let packages = "--package dumpscope --package dumpscope-python";
    let wheel = run_maturin(sh, &python, packages, &options, target)?;
    Ok((wheel, workspace::get_target_directory(sh)?.join(target).join("release/dumpscope")))
}

/// `selection` has cargo's options for the packages and targets that are built with the module.
fn run_maturin(
    sh: &Shell,
    python: &PythonEnvironment,
    selection: &str,
    options: &[&str],
    directory_name: &str,
) -> Result<PathBuf> {
    let directory = workspace::get_target_directory(sh)?.join("wheels").join(directory_name);
    sh.remove_path(&directory)?;
    (python.create_command(sh, "maturin")?.arg("build").args(options).arg("--out").arg(&directory))
        .env("CARGO", workspace::get_root().join("crates/xtask/src/cargo-shim"))
        .env("CARGO_SHIM_SELECTION", selection)
        .run()?;
    sh.read_dir(directory)?.pop().context("maturin wrote no wheel")
}
