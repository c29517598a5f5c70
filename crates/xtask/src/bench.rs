//! `cargo xtask bench`.

use crate::{wheel, workspace};
use anyhow::Result;
use xshell::{Shell, cmd};

/// Time a release build beside its peers. It needs Linux, Python, GNU time, strace and Chromium
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cargo xtask bench\n  cargo xtask bench index rows --runs 3")]
pub struct Bench {
    /// Jobs and options, as `-- --help` lists them
    #[arg(allow_hyphen_values = true)]
    arguments: Vec<String>,
}

impl Bench {
    pub fn run(self, sh: &Shell) -> Result<()> {
        let (binary, arguments) = (workspace::build_release(sh)?, self.arguments);
        let peers = workspace::get_target_directory(sh)?.join("bench-peers");
        cmd!(sh, "python3 -m venv {peers}").run()?;
        cmd!(sh, "{peers}/bin/pip install --quiet --requirement bench/requirements.txt").run()?;
        let has_all_jobs = arguments.first().is_none_or(|argument| argument.starts_with('-'));
        if has_all_jobs || arguments.iter().any(|argument| argument == "python") {
            let (wheel, _) = wheel::build_release_wheel(sh, &workspace::get_host_target(sh)?)?;
            cmd!(sh, "{peers}/bin/pip install --quiet --force-reinstall --no-deps {wheel}")
                .run()?;
        }
        Ok(cmd!(sh, "{peers}/bin/python bench/run.py --binary {binary} {arguments...}").run()?)
    }
}
