//! `cargo xtask slurm`.

use crate::workspace;
use anyhow::{Context, Result, ensure};
use std::fs::{File, Permissions};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::Duration;
use xshell::{Cmd, Shell, cmd};

const INSTALL: &str = "Slurm is missing: run `apt-get install slurmctld slurmd slurm-client munge`";
const STARTUP_TIMEOUT_S: u32 = 60;

/// Start a single-node Slurm on loopback, and check deploy/index.sbatch on it (needs root)
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cargo xtask slurm --binary target/debug/dumpscope")]
pub struct Slurm {
    /// The dumpscope to run [default: a release build]
    #[arg(long)]
    binary: Option<PathBuf>,
}

/// A daemon, ended when dropped.
struct Daemon(Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

impl Slurm {
    pub fn run(self, sh: &Shell) -> Result<()> {
        ensure!(cmd!(sh, "id -u").read()? == "0", "Slurm's daemons need root; run this with sudo");
        cmd!(sh, "slurmd -V").run().context(INSTALL)?;
        let binary =
            self.binary.map_or_else(|| workspace::build_release(sh), Ok)?.canonicalize()?;
        let (scratch, root) = (sh.create_temp_dir()?, workspace::get_root());
        let directory = scratch.path();
        sh.change_dir(directory);
        // MUNGE requires that every user can reach its socket.
        std::fs::set_permissions(directory, Permissions::from_mode(0o755))?;
        std::os::unix::fs::symlink(binary, sh.create_dir("bin")?.join("dumpscope"))?;
        sh.set_var("PATH", format!("{}/bin:{}", directory.display(), sh.var("PATH")?));
        let dumps = sh.create_dir("dumps")?;
        cmd!(sh, "tar --extract --file {root}/demo/dumps.tar.gz --directory {dumps}").run()?;

        let _cluster = start_cluster(sh)?;
        let script = root.join("deploy/index.sbatch");
        let job = cmd!(sh, "timeout 600 sbatch --wait --array=0-3 {script} {dumps} sharded").run();
        cmd!(sh, "grep --recursive --include=dumpscope-index-*.log .").run()?;
        job?;

        let again = cmd!(sh, "dumpscope index {dumps} --index-dir sharded --format json").read()?;
        let again: serde_json::Value = serde_json::from_str(&again)?;
        ensure!(again["tensors"] == 0, "the shards left some tensors unread: {again}");
        let stats = |index| cmd!(sh, "dumpscope stats {dumps} --index-dir {index} --format json");
        let (sharded, whole) = (stats("sharded").read()?, stats("whole").read()?);
        ensure!(sharded == whole, "the sharded index gives other statistics");
        println!("4 Slurm tasks indexed {} tensors, with the same answers.", whole.lines().count());
        Ok(())
    }
}

/// Starts the daemons in the shell's directory, with a key and ports of their own.
fn start_cluster(sh: &Shell) -> Result<[Daemon; 3]> {
    let directory = sh.current_dir();
    let free = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
    let (controller, node) = (free()?, free()?);
    let config = include_str!("slurm.conf")
        .replace("{directory}", &directory.to_string_lossy())
        .replace("{controller_port}", &controller.local_addr()?.port().to_string())
        .replace("{node_port}", &node.local_addr()?.port().to_string());
    drop((controller, node));
    sh.write_file("slurm.conf", config)?;
    sh.set_var("SLURM_CONF", directory.join("slurm.conf"));

    let log = File::create(directory.join("daemons.log"))?;
    let start = |command: Cmd<'_>| -> Result<Daemon> {
        Ok(Daemon(Command::from(command).stderr(log.try_clone()?).spawn().context(INSTALL)?))
    };
    let wait_until = |ready: &dyn Fn() -> bool| -> Result<()> {
        let mut tries =
            (0..STARTUP_TIMEOUT_S).inspect(|_| std::thread::sleep(Duration::from_secs(1)));
        ensure!(tries.any(|_| ready()), "Slurm did not start:\n{}", sh.read_file("daemons.log")?);
        Ok(())
    };
    cmd!(sh, "mungekey --keyfile munge.key").run().context(INSTALL)?;
    let files = ["socket", "key-file", "pid-file", "seed-file"].map(|option| {
        format!("--{option}={}/munge.{}", directory.display(), option.trim_end_matches("-file"))
    });
    let munge = start(cmd!(sh, "munged --foreground {files...}"))?;
    wait_until(&|| sh.path_exists("munge.socket"))?;
    let daemons =
        [start(cmd!(sh, "slurmctld -D"))?, start(cmd!(sh, "slurmd -D -N localhost"))?, munge];
    wait_until(&|| {
        cmd!(sh, "sinfo --noheader --format=%t").read().is_ok_and(|state| state == "idle")
    })?;
    Ok(daemons)
}
