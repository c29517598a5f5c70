//! Installs what a new machine lacks, or says how to.

use anyhow::{Context, Result};
use std::path::Path;
use xshell::{Shell, cmd};

pub const WASM: &str = "wasm32-unknown-unknown";

/// Adds the standard library that the dashboard is compiled against.
pub fn install_wasm_target(sh: &Shell) -> Result<()> {
    install_target(sh, WASM)
}

pub fn install_target(sh: &Shell, target: &str) -> Result<()> {
    let libraries = cmd!(sh, "rustc --print target-libdir --target {target}").read()?;
    if !Path::new(&libraries).exists() {
        cmd!(sh, "rustup target add {target}").run().with_context(|| {
            format!("the build needs Rust's {target} target: install it as you installed Rust")
        })?;
    }
    Ok(())
}

/// Installs the browser tests' packages, unless those of this lock file are there already.
pub fn install_npm_packages(sh: &Shell) -> Result<()> {
    cmd!(sh, "npm --version").read().context(
        "the browser tests need Node.js 26 or later, with npm: \
         run `apt-get install nodejs npm` or `brew install node`",
    )?;
    let modified = |path: &str| sh.current_dir().join(path).metadata()?.modified();
    if modified("e2e/node_modules/.package-lock.json").ok() < modified("e2e/package-lock.json").ok()
    {
        cmd!(sh, "npm --prefix e2e ci --no-audit --no-fund").run()?;
    }
    Ok(())
}
