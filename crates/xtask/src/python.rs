//! Virtual environments with the dependency groups of `pyproject.toml`.

use crate::workspace;
use anyhow::{Context, Result};
use std::env;
use std::path::{Path, PathBuf};
use xshell::{Cmd, Shell, cmd};

pub struct PythonEnvironment {
    bin_directory: PathBuf,
}

impl PythonEnvironment {
    /// Creates the environment of `group` in the target directory, or completes it.
    pub fn install(sh: &Shell, group: &str) -> Result<Self> {
        let directory = workspace::get_target_directory(sh)?.join(format!("python-{group}"));
        let environment = Self { bin_directory: directory.join("bin") };
        if !environment.bin_directory.join("pip").exists() {
            cmd!(sh, "python3 -m venv {directory}").run().context(
                "the Python package needs Python 3.11 or later, with venv: \
                 run `apt-get install python3-venv` or `brew install python`",
            )?;
        }
        // Older versions have no --group.
        environment.install_packages(sh, &["pip>=25.1"])?;
        environment.install_packages(sh, &["--group", group])?;
        Ok(environment)
    }

    /// Installs `wheel`, even if one of the same version is installed.
    pub fn install_wheel(&self, sh: &Shell, wheel: &Path) -> Result<()> {
        self.install_packages(sh, &["--force-reinstall", "--no-deps", &wheel.to_string_lossy()])
    }

    /// Returns a command that runs `program` as if the environment were activated.
    pub fn create_command<'a>(&self, sh: &'a Shell, program: &str) -> Result<Cmd<'a>> {
        let path = env::var_os("PATH").unwrap_or_default();
        let directories = [self.bin_directory.clone()].into_iter().chain(env::split_paths(&path));
        let program = self.bin_directory.join(program);
        Ok(cmd!(sh, "{program}").env("PATH", env::join_paths(directories)?))
    }

    fn install_packages(&self, sh: &Shell, arguments: &[&str]) -> Result<()> {
        Ok(self.create_command(sh, "pip")?.args(["install", "--quiet"]).args(arguments).run()?)
    }
}
