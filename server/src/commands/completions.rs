//! `dumpscope completions`.

use anyhow::Result;
use clap_complete::Shell;
use dump_engine::Status;
use std::io::{self, Write};

/// Print the script that makes a shell complete dumpscope's commands and options
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  source <(dumpscope completions bash)\n  \
                        dumpscope completions zsh > ~/.zfunc/_dumpscope")]
pub struct CompletionsCommand {
    /// The shell to write the script for
    shell: Shell,
}

impl CompletionsCommand {
    pub fn run(self, mut cli: clap::Command) -> Result<Status> {
        // `generate` panics if a write fails, as it does on a closed stdout.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut cli, "dumpscope", &mut script);
        io::stdout().write_all(&script)?;
        Ok(Status::Success)
    }
}
