//! `cargo xtask test-arm`.

use crate::setup;
use anyhow::{Context, Result};
use xshell::{Shell, cmd};

pub const TARGET: &str = "aarch64-unknown-linux-gnu";
/// Runs an aarch64 program with Debian's cross-compiled libraries.
pub const EMULATOR: [&str; 3] = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"];
const LINKER: &str = "aarch64-linux-gnu-gcc";
const INSTALL_COMMAND: &str =
    "apt-get install qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross";

/// Run the tests of the numeric kernels for aarch64, under qemu
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cargo xtask test-arm\n  cargo xtask test-arm moments")]
pub struct TestArm {
    /// Run only the tests whose name contains this
    name: Option<String>,
}

impl TestArm {
    pub fn run(self, sh: &Shell) -> Result<()> {
        check_programs(sh)?;
        setup::install_target(sh, TARGET)?;
        let name = self.name;
        // Only an optimised build has the vector instructions.
        let tests = cmd!(sh, "cargo test --release --locked --target {TARGET} --tests {name...}")
            .args(["--package", "dump-core", "--package", "dump-ops", "--no-fail-fast"])
            .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", LINKER)
            .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER", EMULATOR.join(" "));
        Ok(tests.run()?)
    }
}

pub fn check_programs(sh: &Shell) -> Result<()> {
    for program in [EMULATOR[0], LINKER] {
        cmd!(sh, "{program} --version")
            .read()
            .with_context(|| format!("aarch64 needs {program}: run `{INSTALL_COMMAND}`"))?;
    }
    Ok(())
}
