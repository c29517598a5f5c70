//! `cargo xtask container`.

use crate::workspace;
use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use std::time::{Duration, Instant};
use xshell::{Cmd, Shell, cmd};

const TEST_IMAGE: &str = "dumpscope-test";
const TOKEN: &str = "the-token-of-the-container-test-0123456789";
const POLL_TIMEOUT: Duration = Duration::from_secs(300);
/// The owner of the dumps when root runs the test. Any other user owns them itself.
const DUMP_OWNER: &str = "4321:4321";

/// Build the image, start it from compose.yaml and test it (needs a container engine, and curl)
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cargo xtask container\n  \
                        cargo xtask container --engine podman --compose docker-compose")]
pub struct Container {
    /// The program that builds and inspects: docker or podman, not in rootless mode
    #[arg(long, default_value = "docker")]
    engine: String,
    /// The Compose command, which must use the same engine
    #[arg(long, default_value = "docker compose")]
    compose: String,
    /// An argument for the Dockerfile, such as RUST_IMAGE=mirror/rust:1.100-slim-bookworm
    #[arg(long, value_name = "NAME=VALUE")]
    build_arg: Vec<String>,
    /// Test this image instead of building one
    #[arg(long, conflicts_with = "build_arg")]
    image: Option<String>,
}

impl Container {
    pub fn run(self, sh: &Shell) -> Result<()> {
        let (engine, root) = (&self.engine, workspace::get_root());
        if self.image.is_none() {
            let arguments = self.build_arg.iter().flat_map(|argument| ["--build-arg", argument]);
            // Podman's default image format has no HEALTHCHECK.
            let build = cmd!(sh, "{engine} build --tag {TEST_IMAGE} {arguments...} {root}");
            build.env("BUILDAH_FORMAT", "docker").run()?;
        }
        let scratch = sh.create_temp_dir()?;
        sh.change_dir(scratch.path());
        let owner = create_private_dumps(sh)?;
        sh.set_var("COMPOSE_FILE", root.join("compose.yaml"));
        sh.set_var("COMPOSE_PROJECT_NAME", format!("dumpscope-test-{}", std::process::id()));
        sh.set_var("COMPOSE_DISABLE_ENV_FILE", "true");
        sh.set_var("COMPOSE_PROGRESS", "quiet");
        sh.set_var("DUMPSCOPE_IMAGE", self.image.as_deref().unwrap_or(TEST_IMAGE));
        sh.set_var("DUMPSCOPE_LISTEN", "127.0.0.1:0");
        sh.set_var("DUMPSCOPE_TOKEN", TOKEN);
        sh.set_var("DUMP_DIR", scratch.path().join("dumps"));
        sh.set_var("DUMP_USER", "");

        let project = Project { sh, engine, compose: &self.compose };
        let result = run_checks(&project, &owner);
        if result.is_err() {
            _ = project.build_command("logs").run();
        }
        result.and(project.delete_volumes())
    }
}

/// Unpacks the demo with the modes that MindSpore writes, and returns its owner as `UID:GID`.
fn create_private_dumps(sh: &Shell) -> Result<String> {
    let archive = workspace::get_root().join("demo/dumps.tar.gz");
    cmd!(sh, "tar --extract --file {archive} --one-top-level=dumps").run()?;
    if cmd!(sh, "id -u").read()? == "0" {
        cmd!(sh, "chown --recursive {DUMP_OWNER} dumps").run()?;
    }
    cmd!(sh, "find dumps -type f -exec chmod 0400").args(["{}", "+"]).run()?;
    cmd!(sh, "find dumps -type d -exec chmod 0700").args(["{}", "+"]).run()?;
    Ok(cmd!(sh, "stat --format=%u:%g dumps").read()?)
}

fn run_checks(project: &Project<'_>, owner: &str) -> Result<()> {
    let report = |name: &str, result: Result<()>| {
        result.with_context(|| format!("failed: {name}")).map(|()| println!("passed: {name}"))
    };
    let server = project.start_server()?;
    report("the image's health check", check_health(project))?;
    report("login, and the dashboard", check_login(&server))?;
    report("reading another user's mode 0400 dump", check_diagnosis(&server))?;
    report("the read-only mount", check_mounts(project))?;
    report("exit status 0 on SIGTERM", check_termination(project))?;
    report("the index survives its container", check_index_persistence(project))?;
    report("DUMP_USER", check_dump_user(project, owner))
}

/// Runs the command of the HEALTHCHECK directly, because Podman schedules it only under systemd.
fn check_health(project: &Project<'_>) -> Result<()> {
    let test = project.inspect_container()?["Config"]["Healthcheck"]["Test"].take();
    let test: Vec<String> = serde_json::from_value(test).context("the image has no HEALTHCHECK")?;
    Ok(project.build_command("exec -T dumpscope").args(&test[1..]).run()?)
}

fn check_login(server: &Server<'_>) -> Result<()> {
    let expect_status = |path: &str, options: &[&str], expected: &str| {
        let request = server.build_request(path).args(options);
        let status = request.args(["--output", "body", "--write-out", "%{http_code}"]).read()?;
        ensure!(status == expected, "/{path} with {options:?}: expected {expected}, got {status}");
        Ok(())
    };
    expect_status("api/v1/runs", &[], "401")?;
    expect_status("login", &["--data", "token=wrong"], "401")?;
    let form = format!("token={TOKEN}");
    expect_status("login", &["--data", &form, "--cookie-jar", "cookies"], "303")?;
    expect_status("api/v1/runs", &["--cookie", "cookies"], "200")?;
    expect_status("assets/frontend_bg.wasm", &["--cookie", "cookies"], "200")
}

/// The cause quotes a value of the origin's input, so the server has read the tensor files.
fn check_diagnosis(server: &Server<'_>) -> Result<()> {
    let list = wait_until("every run is indexed", || {
        let list = server.get_json("runs")?;
        let runs = list["runs"].as_array().context("expected `runs`")?;
        let is_indexed = runs.iter().all(|run| run["folders"] == run["indexed_folders"]);
        ensure!(runs.len() == 4 && is_indexed, "expected 4 indexed runs, got {list}");
        Ok(runs.clone())
    })?;
    ensure!(list.iter().all(|run| run["problems"] == 0), "expected no problems, got {list:?}");
    let run = list.iter().find(|run| run["name"] == "nan").context("expected the run nan")?;
    let id = run["id"].as_str().context("expected a run id")?;
    let origin = server.get_json(&format!("runs/{id}/diagnosis"))?["origin"].take();
    let has_value = origin["cause"].as_str().is_some_and(|cause| cause.contains("137.7"));
    ensure!(origin["op_type"] == "Exp" && has_value, "expected Exp of 137.7, got {origin}");
    Ok(())
}

/// The server's capability overrides every file mode, so only a mount can deny write access.
fn check_mounts(project: &Project<'_>) -> Result<()> {
    let find = "exec -T dumpscope find /dumps /index /usr -maxdepth 0 -writable";
    let writable = project.build_command(find).read()?;
    ensure!(writable == "/index", "expected only /index to be writable, got {writable:?}");
    Ok(())
}

/// An engine kills a container that ignores SIGTERM, which gives status 137.
fn check_termination(project: &Project<'_>) -> Result<()> {
    project.build_command("stop").run()?;
    let state = project.inspect_container()?["State"].take();
    ensure!(state["Running"] == false && state["ExitCode"] == 0, "the state is {state}");
    Ok(())
}

fn check_index_persistence(project: &Project<'_>) -> Result<()> {
    let count_unindexed_tensors = || -> Result<u64> {
        let index = project.build_command("run --rm -T dumpscope index /dumps --format json");
        let report: Value = serde_json::from_str(&index.read()?)?;
        report["tensors"].as_u64().context("expected `tensors`")
    };
    project.build_command("down").run()?;
    let tensor_count = count_unindexed_tensors()?;
    ensure!(tensor_count == 0, "a new container read {tensor_count} tensors again");
    check_diagnosis(&project.start_server()?)?;
    project.delete_volumes()?;
    ensure!(count_unindexed_tensors()? > 0, "the index is not in the volume");
    Ok(())
}

fn check_dump_user(project: &Project<'_>, owner: &str) -> Result<()> {
    let start_as = |user: &str| {
        project.sh.set_var("DUMP_USER", user);
        project.delete_volumes()?;
        project.start_server()
    };
    let list = start_as("65534:65534")?.get_json("runs")?;
    let is_denied = list["problems"][0]["kind"] == "permission_denied";
    ensure!(is_denied, "expected permission_denied for user 65534, got {list}");
    check_diagnosis(&start_as(owner)?)
}

fn wait_until<T>(description: &str, poll: impl Fn() -> Result<T>) -> Result<T> {
    let start_time = Instant::now();
    loop {
        match poll() {
            Ok(value) => return Ok(value),
            Err(error) if start_time.elapsed() > POLL_TIMEOUT => {
                bail!("timed out waiting until {description}: {error:#}")
            }
            Err(_) => std::thread::sleep(Duration::from_millis(500)),
        }
    }
}

/// The Compose project that the variables of `sh` select.
struct Project<'a> {
    sh: &'a Shell,
    engine: &'a str,
    compose: &'a str,
}

impl<'a> Project<'a> {
    /// `arguments` are separated by spaces.
    fn build_command(&self, arguments: &str) -> Cmd<'a> {
        let mut words = self.compose.split_whitespace();
        let command = self.sh.cmd(words.next().unwrap_or_default());
        command.args(words).args(arguments.split(' ')).quiet()
    }

    fn start_server(&self) -> Result<Server<'a>> {
        self.build_command("up --detach --no-build --pull never").run()?;
        let address = self.build_command("port dumpscope 8642").read()?;
        let server = Server { sh: self.sh, address };
        let get_health = || Ok(server.build_request("healthz").arg("--fail").read()?);
        wait_until("/healthz answers on the published port", get_health)?;
        Ok(server)
    }

    fn inspect_container(&self) -> Result<Value> {
        let (engine, id) = (self.engine, self.build_command("ps --all --quiet").read()?);
        let json = cmd!(self.sh, "{engine} container inspect {id}").read()?;
        Ok(serde_json::from_str::<Value>(&json)?[0].take())
    }

    /// Also deletes the containers and the network.
    fn delete_volumes(&self) -> Result<()> {
        Ok(self.build_command("down --volumes").run()?)
    }
}

/// A client of the published port.
struct Server<'a> {
    sh: &'a Shell,
    address: String,
}

impl<'a> Server<'a> {
    fn build_request(&self, path: &str) -> Cmd<'a> {
        let address = &self.address;
        cmd!(self.sh, "curl --silent --max-time 60 --noproxy * http://{address}/{path}")
    }

    fn get_json(&self, path: &str) -> Result<Value> {
        let request = self.build_request(&format!("api/v1/{path}"));
        Ok(serde_json::from_str(&request.args(["--fail", "--oauth2-bearer", TOKEN]).read()?)?)
    }
}
