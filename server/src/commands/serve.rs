//! `dumpscope serve`.

use crate::auth::policy::AccessPolicy;
use crate::auth::token::{Token, generate_secret};
use crate::demo::unpack_demo;
use crate::http::job_limit::JobLimit;
use crate::http::state::AppState;
use crate::input_files::read_rules;
use crate::options::GlobalOptions;
use crate::terminal::output::{print_line, print_to_stderr};
use crate::web::listener::accept_connections;
use anyhow::{Context, Result};
use axum::http::uri::Authority;
use clap::builder::{FalseyValueParser, RangedU64ValueParser};
use dump_engine::Status;
use std::io::IsTerminal;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::num::ParseIntError;
use std::path::PathBuf;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing::level_filters::LevelFilter;

const DEFAULT_PORT: u16 = 8642;

// Docker kills a container 10 seconds after SIGTERM, so these two must add up to less.
const REQUEST_SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);
const INDEXER_SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);

/// Open the dashboard
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  dumpscope serve\n  dumpscope serve /data/dumps --open\n  \
                        dumpscope serve /data/dumps --host 0.0.0.0 --base-path /dumpscope")]
pub struct ServeCommand {
    /// Volumes of runs, runs, or any directories inside them [env: DUMPSCOPE_PATHS, separated by
    /// colons] [default: the built-in demo]
    paths: Vec<PathBuf>,
    /// The address to listen on; on a loopback address, your own user needs no token
    #[arg(long, env = "DUMPSCOPE_HOST", default_value = "127.0.0.1")]
    host: String,
    /// The port to listen on; 0 picks a free one
    #[arg(long, env = "DUMPSCOPE_PORT", default_value_t = DEFAULT_PORT)]
    #[arg(value_parser = parse_port)]
    port: u16,
    /// Open the dashboard in a browser
    #[arg(long, env = "DUMPSCOPE_OPEN", value_parser = FalseyValueParser::new())]
    open: bool,
    /// A TOML file that changes the built-in rules or adds to them, as for `dumpscope check`
    #[arg(long, env = "DUMPSCOPE_RULES", value_name = "FILE")]
    rules: Option<PathBuf>,
    /// The token to require of everybody. Prefer the variable: other users can see a command line
    /// [default: a generated one]
    #[arg(long, env = "DUMPSCOPE_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// The path under which a reverse proxy exposes the server
    #[arg(long, env = "DUMPSCOPE_BASE_PATH", value_name = "PATH", default_value = "/")]
    #[arg(value_parser = parse_base_path)]
    base_path: String,
    /// Host names under which a reverse proxy exposes the server, separated by commas
    #[arg(long, env = "DUMPSCOPE_ALLOW_HOST", value_name = "NAME", value_delimiter = ',')]
    #[arg(value_parser = parse_host_name)]
    allow_host: Vec<String>,
    /// The limit on concurrent requests that read tensors or run an analysis
    #[arg(long, env = "DUMPSCOPE_MAX_JOBS", value_name = "N", default_value_t = 64)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=256))]
    max_jobs: usize,
    /// The format of the log, which goes to stderr
    #[arg(long, env = "DUMPSCOPE_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl ServeCommand {
    pub fn run(self, options: &GlobalOptions) -> Result<Status> {
        self.init_logging(options.log_level);
        // Each of the many threads touches a few pages, which huge pages would make megabytes.
        #[cfg(target_os = "linux")]
        let _ = rustix::thread::disable_transparent_huge_pages(true);
        let runtime = tokio::runtime::Runtime::new()?;
        let result = runtime.block_on(self.serve_until_signal(options));
        // A thread that is blocked on an unresponsive network volume must not delay the exit.
        runtime.shutdown_background();
        result?;
        Ok(Status::Success)
    }

    fn init_logging(&self, level: LevelFilter) {
        let subscriber = tracing_subscriber::fmt()
            .with_writer(std::io::stderr)
            .with_target(false)
            .with_max_level(level)
            .log_internal_errors(false);
        match self.log_format {
            LogFormat::Text => subscriber.with_ansi(std::io::stderr().is_terminal()).init(),
            LogFormat::Json => subscriber.json().flatten_event(true).init(),
        }
    }

    async fn serve_until_signal(self, options: &GlobalOptions) -> Result<()> {
        let listener = TcpListener::bind((self.host.as_str(), self.port)).await;
        let listener = listener.with_context(|| {
            format!("cannot listen on {}:{}; change --host or --port", self.host, self.port)
        })?;
        let address = listener.local_addr()?;
        let state = self.create_state(options)?;
        let is_loopback = address.ip().is_loopback();
        let configured_secret = self.token.clone().filter(|secret| !secret.trim().is_empty());
        let is_generated = configured_secret.is_none();
        let secret = configured_secret.map_or_else(generate_secret, Ok)?;
        let policy = AccessPolicy {
            is_loopback,
            token: Token::new(&secret),
            trusts_server_user: is_loopback && is_generated && cfg!(target_os = "linux"),
            allowed_hosts: self.allow_host.clone(),
            base_path: self.base_path.clone(),
        };
        // The handlers are installed before the URL is printed, which signals readiness.
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        tracing::info!(%address, login = !policy.trusts_server_user, "listening");
        let url = self.announce_url(address)?;
        if is_generated {
            let instruction =
                if policy.trusts_server_user { "Other users log in" } else { "Log in" };
            // A script that reads only the first line may have closed the pipe.
            _ = print_line(format_args!(
                "{instruction} with the token {secret} or go to {url}?token={secret}"
            ));
        }
        // The URL has no token, because other users can see the browser's command line.
        if self.open
            && let Err(error) = open::that_detached(&url)
        {
            print_to_stderr(format_args!("cannot open a browser ({error}); go to {url}"));
        }

        let server = tokio::spawn(accept_connections(listener, state.clone(), policy));
        tokio::select! { _ = terminate.recv() => (), _ = interrupt.recv() => () }
        tracing::info!("stopping");
        state.begin_shutdown();
        if tokio::time::timeout(REQUEST_SHUTDOWN_TIMEOUT, server).await.is_err() {
            tracing::warn!("requests were still running after {REQUEST_SHUTDOWN_TIMEOUT:?}");
        }
        state.catalog.stop(INDEXER_SHUTDOWN_TIMEOUT);
        Ok(())
    }

    fn create_state(&self, options: &GlobalOptions) -> Result<AppState> {
        let mut paths = self.list_paths();
        let roots = paths.iter().map(|path| path.to_string_lossy().into_owned()).collect();
        if paths.is_empty() {
            paths.push(unpack_demo(&options.get_index_directory()?)?);
        }
        let rules = read_rules(self.rules.as_deref())?;
        let engine = options.create_engine()?;
        let jobs = JobLimit::new(self.max_jobs, engine.get_working_memory_bytes());
        Ok(AppState::start(engine, &paths, roots, jobs, rules)?)
    }

    fn list_paths(&self) -> Vec<PathBuf> {
        if !self.paths.is_empty() {
            return self.paths.clone();
        }
        // Clap's delimiter would also split the arguments, and run names often contain a time.
        let variable = std::env::var_os("DUMPSCOPE_PATHS").unwrap_or_default();
        std::env::split_paths(&variable).filter(|path| !path.as_os_str().is_empty()).collect()
    }

    /// Prints and returns the dashboard's URL.
    fn announce_url(&self, mut address: SocketAddr) -> Result<String> {
        let mut suffix = "";
        // Browsers do not open 0.0.0.0.
        if address.ip().is_unspecified() {
            address.set_ip(match address {
                SocketAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
                SocketAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
            });
            suffix = " and at this machine's other addresses";
        }
        let url = format!("http://{address}{}/", self.base_path);
        print_line(format_args!("dumpscope is at {url}{suffix}"))?;
        Ok(url)
    }
}

/// For a Service named `dumpscope`, Kubernetes sets `DUMPSCOPE_PORT=tcp://ADDRESS:PORT` in every pod
/// of its namespace. That is the Service's port and not the pod's, so the default applies.
fn parse_port(text: &str) -> Result<u16, ParseIntError> {
    let is_from_environment = std::env::var("DUMPSCOPE_PORT").is_ok_and(|value| value == text);
    if is_from_environment && text.starts_with("tcp://") {
        return Ok(DEFAULT_PORT);
    }
    text.parse()
}

/// Returns an empty string, or a path with a leading slash and no trailing one.
fn parse_base_path(text: &str) -> Result<String, &'static str> {
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || "-._~@%".contains(character);
    let mut path = String::new();
    for segment in text.split('/').filter(|segment| !segment.is_empty()) {
        if !segment.chars().all(is_allowed) || segment.ends_with('.') {
            return Err("expected only the path of a URL, such as /tools/dumpscope");
        }
        path.push('/');
        path.push_str(segment);
    }
    Ok(path)
}

/// Extracts the host name from a host, a host with a port, or a URL.
fn parse_host_name(text: &str) -> Result<String, &'static str> {
    let without_scheme = text.split_once("://").map_or(text, |(_, rest)| rest);
    let authority = without_scheme.trim().split('/').next().unwrap_or_default();
    if authority.is_empty() {
        return Ok(String::new());
    }
    match authority.parse::<Authority>() {
        Ok(authority) => Ok(authority.host().to_owned()),
        Err(_) => Err("expected a host name, such as tools.example.com"),
    }
}
