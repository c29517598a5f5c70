//! A server that a team leaves running: access, limits, live dumps, faults and clusters.

mod access;
mod cluster;
mod confinement;
#[cfg(target_os = "linux")]
mod faults;
#[cfg(target_os = "linux")]
mod image;
mod live;
mod serving;

use crate::support::{Cli, Response, Server};
use dump_testkit::{Dump, encode_f32, encode_npy};
use serde_json::Value;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

const ADD: &str = "Add.Default_Add-op0";
/// Only a test that fails waits this long.
const TIMEOUT: Duration = Duration::from_secs(90);

fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(
            started.elapsed() < TIMEOUT,
            "timed out after {TIMEOUT:?} waiting until {description}"
        );
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// Serves `path` with more options.
fn start_server(path: &Path, options: &[&str]) -> Server {
    let cli = Cli::default();
    let mut command = cli.build_command();
    command.args(["serve", "--port", "0"]).arg(path).args(options);
    Server::start(command, cli)
}

/// `command`, started by the program and arguments in `wrapper`.
fn wrap_command(wrapper: &[&str], command: &Command) -> Command {
    let mut outer = Command::new(wrapper[0]);
    outer.args(&wrapper[1..]).arg(command.get_program()).args(command.get_args());
    outer.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    outer
}

/// `command`, bound by file modes even if the tests run as root.
fn drop_privileges(command: Command) -> Command {
    if rustix::process::geteuid().is_root() {
        wrap_command(&["setpriv", "--bounding-set=-all", "--inh-caps=-all"], &command)
    } else {
        command
    }
}

fn encode_scalar(value: f32) -> Vec<u8> {
    encode_npy("<f4", &[1], &encode_f32(&[value]))
}

/// Writes a sparse terabyte of zeros, which no test can read to its end.
fn write_huge_tensor(dump: &Dump) -> PathBuf {
    let header = encode_npy("<f4", &[1 << 20, 1 << 18], &[]);
    let path =
        dump.write_tensor_file("Endless.Default_Endless-op0", "output.0", "Float32", &header);
    let file = fs::File::options().write(true).open(&path).unwrap();
    file.set_len(header.len() as u64 + (1 << 40)).unwrap();
    path
}

fn list_files(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flatten().flat_map(|entry| list_files(&entry.path())).collect(),
        Err(_) if path.is_file() => vec![path.to_owned()],
        Err(_) => Vec::new(),
    }
}

fn count_indexed_directories(index: &Path) -> usize {
    list_files(index).iter().filter(|file| file.ends_with("summary")).count()
}

fn collect_field(items: &Value, name: &str) -> Value {
    items.as_array().into_iter().flatten().map(|item| item[name].clone()).collect()
}

impl Server {
    /// Sends one request to a path from the server's URL, and follows no redirect.
    fn send_request(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Response {
        let mut request =
            ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let request = self.agent.configure_request(request.body(body).unwrap());
        Response::read(self.agent.run(request.max_redirects(0).build()).unwrap())
    }

    fn address(&self) -> &str {
        self.url.split('/').nth(2).unwrap()
    }

    /// Starts a request for a path under `api/v1`, whose response the caller reads or abandons.
    fn start_request(&self, path: &str) -> impl Iterator<Item = String> + use<> {
        let mut stream = TcpStream::connect(self.address()).unwrap();
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        write!(stream, "GET /api/v1/{path} HTTP/1.0\r\nHost: localhost\r\n\r\n").unwrap();
        BufReader::new(stream).lines().map(Result::unwrap)
    }

    fn get_metric(&self, series: &str) -> f64 {
        let text = String::from_utf8(self.get("metrics").body).unwrap();
        let value = text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("no {series} in {text}")).parse().unwrap()
    }

    /// The path of the first run.
    fn get_run_path(&self) -> String {
        format!("runs/{}", self.get_json("runs")["runs"][0]["id"].as_str().unwrap())
    }

    /// The path of each tensor in the first run's first iteration.
    fn list_tensor_paths(&self) -> Vec<String> {
        let table = format!("{}/steps/r0-i0/tensors", self.get_run_path());
        let rows = self.get_json(&table);
        let path = |row: &Value| format!("{table}/{}", row["tensor_id"].as_str().unwrap());
        rows["rows"]["items"].as_array().unwrap().iter().map(path).collect()
    }

    /// Waits until the first run's steps have these health states, without triggering a refresh.
    fn wait_for_health(&self, expected: &[&str]) {
        self.poll_until("runs", |list| list["total"] != 0);
        let steps = format!("{}/steps", self.get_run_path());
        self.poll_until(&steps, |steps| {
            collect_field(&steps["items"], "health") == Value::from(expected)
        });
    }
}
