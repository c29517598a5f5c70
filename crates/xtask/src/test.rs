//! `cargo xtask test` and `cargo xtask test-python`.

use crate::python::PythonEnvironment;
use crate::{setup, wheel, workspace};
use anyhow::Result;
use xshell::{Shell, cmd};

/// Run every test, those in Python and in the browser included
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cargo xtask test")]
pub struct Test {
    /// Also run the tests that read the reference dumps in ../shared
    #[arg(long)]
    shared: bool,
}

impl Test {
    pub fn run(self, sh: &Shell) -> Result<()> {
        setup::install_wasm_target(sh)?;
        setup::install_npm_packages(sh)?;
        // Listing the tests looks for Chromium, so that its absence shows before the long build.
        cmd!(sh, "npm --prefix e2e --silent test -- --list").ignore_stdout().run()?;
        cmd!(sh, "npm --prefix e2e run lint").run()?;
        let python = PythonEnvironment::install(sh, "test")?;

        // The only build: it also leaves the binary, dashboard and all, for the browser tests.
        let ignored = self.shared.then_some("--include-ignored");
        cmd!(sh, "cargo test --workspace --locked --no-fail-fast -- {ignored...}").run()?;
        run_pytest(sh, &python, &[])?;

        let skipped = (!self.shared).then_some("--grep-invert=@shared");
        let binary = workspace::get_target_directory(sh)?.join("debug/dumpscope");
        let browser_tests = cmd!(sh, "npm --prefix e2e test -- {skipped...}");
        Ok(browser_tests.env("DUMPSCOPE_BINARY", binary).run()?)
    }
}

/// Build a debug wheel, and run only the Python package's tests on it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cargo xtask test-python\n  cargo xtask test-python -k tensor")]
pub struct TestPython {
    /// Further arguments for pytest
    #[arg(allow_hyphen_values = true)]
    arguments: Vec<String>,
}

impl TestPython {
    pub fn run(self, sh: &Shell) -> Result<()> {
        setup::install_wasm_target(sh)?;
        run_pytest(sh, &PythonEnvironment::install(sh, "test")?, &self.arguments)
    }
}

fn run_pytest(sh: &Shell, python: &PythonEnvironment, arguments: &[String]) -> Result<()> {
    python.install_wheel(sh, &wheel::build_debug_wheel(sh, python)?)?;
    Ok(python.create_command(sh, "pytest")?.args(arguments).run()?)
}
