//! `cargo xtask demo`.

use crate::workspace;
use anyhow::Result;
use xshell::{Shell, cmd};

/// Build dumpscope, and open its demo in a browser
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cargo xtask demo\n  cargo xtask demo --port 0")]
pub struct Demo {
    /// Further arguments for `dumpscope serve`
    #[arg(allow_hyphen_values = true)]
    arguments: Vec<String>,
}

impl Demo {
    pub fn run(self, sh: &Shell) -> Result<()> {
        let (binary, arguments) = (workspace::build_release(sh)?, self.arguments);
        Ok(cmd!(sh, "{binary} serve --open {arguments...}").run()?)
    }
}
