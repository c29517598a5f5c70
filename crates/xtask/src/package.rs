//! `cargo xtask package`.

use crate::{arm, licences, setup, wheel, workspace};
use anyhow::{Context, Result};
use flate2::{Compression, write::GzEncoder};
use std::env::consts::OS;
use std::ffi::OsStr;
use std::fs::File;
use std::path::{self, Path, PathBuf};
use xshell::Shell;

/// Each shell, with the name under which it looks for completions.
const COMPLETIONS: [(&str, &str); 3] =
    [("bash", "dumpscope.bash"), ("zsh", "_dumpscope"), ("fish", "dumpscope.fish")];

/// The manual, with the files that it links to.
const PAGES: [&str; 8] = [
    "README.md",
    "README.zh-CN.md",
    "ARCHITECTURE.md",
    "CHANGELOG.md",
    "CONTRIBUTING.md",
    "LICENSE",
    "crates/dump-analysis/src/rules/defaults.toml",
    "crates/dump-ops/src/function.rs",
];
const DIRECTORIES: [&str; 2] = ["docs", "deploy"];
/// `pyproject.toml` includes this file in the wheel.
const WHEEL_LICENCES: &str = "python/dumpscope/THIRD-PARTY-LICENSES";

/// Make the Python wheel, and an archive of the binary, the manual, the licences and the shell
/// completions. On Linux, both need only glibc 2.17
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cargo xtask package\n  \
                        cargo xtask package --target aarch64-unknown-linux-gnu")]
pub struct Package {
    /// Build for this target [default: this machine's]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// Pack this binary instead of building one, and make no wheel
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
}

impl Package {
    pub fn run(self, sh: &Shell) -> Result<()> {
        let host = workspace::get_host_target(sh)?;
        let target = self.target.unwrap_or_else(|| host.clone());
        let needs_emulator = target != host && target == arm::TARGET;
        if needs_emulator {
            arm::check_programs(sh)?;
        }
        let binary = match self.binary {
            Some(binary) => path::absolute(binary)?,
            None => {
                setup::install_wasm_target(sh)?;
                setup::install_target(sh, &target)?;
                let licences = licences::collect_licences(sh, "dumpscope-python", &target)?;
                sh.write_file(WHEEL_LICENCES, licences)?;
                let (wheel, binary) = wheel::build_release_wheel(sh, &target)?;
                println!("{}", wheel.display());
                binary
            }
        };
        let emulator: &[&str] = if needs_emulator { &arm::EMULATOR } else { &[] };
        println!("{}", write_archive(sh, &binary, &target, emulator)?.display());
        Ok(())
    }
}

/// `emulator` is the command that runs `binary` on this machine, or is empty.
fn write_archive(sh: &Shell, binary: &Path, target: &str, emulator: &[&str]) -> Result<PathBuf> {
    let architecture = target.split('-').next().unwrap_or_default();
    let name = format!("dumpscope-{}-{architecture}-{OS}", env!("CARGO_PKG_VERSION"));
    let staging = sh.create_temp_dir()?;
    let directory = staging.path();
    sh.copy_file(binary, directory.join("dumpscope"))?;

    let licences = licences::collect_licences(sh, "dumpscope", target)?;
    sh.write_file(directory.join("THIRD-PARTY-LICENSES"), licences)?;
    let command = Vec::from_iter(emulator.iter().map(OsStr::new).chain([binary.as_os_str()]));
    for (shell, file) in COMPLETIONS {
        let script = sh.cmd(command[0]).args(&command[1..]).args(["completions", shell]).read()?;
        sh.write_file(directory.join("completions").join(file), script + "\n")?;
    }

    let path = sh.create_dir(workspace::get_target_directory(sh)?)?.join(format!("{name}.tar.gz"));
    let file = File::create(&path).with_context(|| path.display().to_string())?;
    let mut archive = tar::Builder::new(GzEncoder::new(file, Compression::default()));
    // The builder's own user and umask are nothing to those who unpack it.
    archive.mode(tar::HeaderMode::Deterministic);
    archive.append_dir_all(&name, directory)?;
    for page in PAGES {
        archive
            .append_path_with_name(workspace::get_root().join(page), format!("{name}/{page}"))?;
    }
    for part in DIRECTORIES {
        archive.append_dir_all(format!("{name}/{part}"), workspace::get_root().join(part))?;
    }
    archive.into_inner()?.finish()?;
    Ok(path)
}
