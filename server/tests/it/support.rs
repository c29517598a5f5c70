//! Runs the binary as a user would.

use serde_json::Value;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// The binary, with an index directory of its own.
pub struct Cli {
    pub index_directory: TempDir,
}

#[derive(Debug)]
pub struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn parse_json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    pub fn parse_json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Default for Cli {
    fn default() -> Self {
        Self { index_directory: tempfile::tempdir().unwrap() }
    }
}

impl Cli {
    pub fn build_command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_dumpscope"));
        command
            .env("DUMPSCOPE_INDEX_DIR", self.index_directory.path())
            .env("DUMPSCOPE_LOG_LEVEL", "error");
        command
    }

    /// Runs `dumpscope NAME PATH ARGS...`.
    pub fn run(&self, name: &str, path: impl AsRef<OsStr>, args: &[&str]) -> Output {
        run_command(self.build_command().arg(name).arg(path).args(args))
    }

    /// Runs `dumpscope NAME PATH ARGS... --format json`.
    pub fn run_json(&self, name: &str, path: impl AsRef<OsStr>, args: &[&str]) -> Output {
        self.run(name, path, &[args, &["--format", "json"]].concat())
    }

    /// Serves `paths`, or the demo if there are none.
    pub fn start_server(self, paths: &[&Path]) -> Server {
        let mut command = self.build_command();
        command.args(["serve", "--port", "0"]).args(paths);
        Server::start(command, self)
    }
}

pub fn run_command(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    let status = output.status.code().expect("the command was not killed");
    Output { status, stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// Some fields of each row that `stats` prints, for a path that must have no problem.
pub fn read_stats_rows(path: &Path, fields: &[&str]) -> Vec<Value> {
    let output = Cli::default().run_json("stats", path, &[]);
    assert_eq!(output.status, 0, "{path:?}: {}", output.stderr);
    let select_fields = |row: &Value| fields.iter().map(|&field| row[field].clone()).collect();
    output.parse_json_lines().iter().map(select_fields).collect()
}

/// A running `dumpscope serve`, killed when dropped.
pub struct Server {
    pub process: Child,
    /// What it prints after its first line.
    pub stdout: BufReader<ChildStdout>,
    /// Ends in a slash.
    pub url: String,
    pub agent: ureq::Agent,
    _cli: Cli,
}

pub struct Response {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub body: Vec<u8>,
}

impl Response {
    pub fn read(mut response: ureq::http::Response<ureq::Body>) -> Self {
        let body = response.body_mut().read_to_vec().unwrap();
        Self { status: response.status().as_u16(), headers: response.headers().clone(), body }
    }

    pub fn parse_json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

impl Server {
    pub fn start(mut command: Command, cli: Cli) -> Self {
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        let mut stdout = BufReader::new(process.stdout.take().unwrap());
        stdout.read_line(&mut line).unwrap();
        let url = line.split_whitespace().find(|word| word.starts_with("http://"));
        let url = url.expect("the first line holds the URL").to_owned();
        let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build();
        Self { process, stdout, url, agent: agent.into(), _cli: cli }
    }

    /// Gets a path from the server's root.
    pub fn get(&self, path: &str) -> Response {
        Response::read(self.agent.get(format!("{}{path}", self.url)).call().unwrap())
    }

    /// The JSON at a path under `api/v1`, which must answer 200.
    pub fn get_json(&self, path: &str) -> Value {
        let response = self.get(&format!("api/v1/{path}"));
        assert_eq!(response.status, 200, "{path}: {}", String::from_utf8_lossy(&response.body));
        response.parse_json()
    }

    /// Polls a path under `api/v1` until its JSON satisfies `ready`.
    pub fn poll_until(&self, path: &str, is_ready: impl Fn(&Value) -> bool) -> Value {
        let started = Instant::now();
        loop {
            let response = self.get(&format!("api/v1/{path}")).parse_json();
            if is_ready(&response) {
                return response;
            }
            assert!(
                started.elapsed() < Duration::from_secs(60),
                "timed out polling {path}; last response: {response}"
            );
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// Waits until every run is indexed, and returns the id of the first.
    pub fn wait_until_indexed(&self) -> String {
        let is_indexed = |run: &Value| run["folders"] == run["indexed_folders"];
        let list =
            self.poll_until("runs", |list| list["runs"].as_array().unwrap().iter().all(is_indexed));
        list["runs"][0]["id"].as_str().unwrap().to_owned()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
