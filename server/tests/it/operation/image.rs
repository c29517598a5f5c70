//! Runs the binary as the Dockerfile would, with no container engine. `cargo xtask container` tests
//! the image itself.

use super::{ADD, drop_privileges, list_files, wrap_command};
use crate::support::{Cli, Server, run_command};
use dump_testkit::Dump;
use std::path::Path;
use std::process::Command;

/// What follows each use of an instruction.
fn list_instructions(name: &str) -> Vec<String> {
    let text = include_str!("../../../../Dockerfile").replace("\\\n", " ");
    text.lines().filter_map(|line| Some(line.strip_prefix(name)?.trim().to_owned())).collect()
}

fn parse_exec_form(instruction: &str) -> Vec<String> {
    let line = list_instructions(instruction).pop().unwrap();
    serde_json::from_str(&line[line.find('[').unwrap()..]).unwrap()
}

/// The image's command and environment, with its two volumes at other paths and any free port.
fn build_container_command(dumps: &Path, index: &Path) -> Command {
    assert_eq!(parse_exec_form("ENTRYPOINT"), ["dumpscope"]);
    let mut command = Command::new(env!("CARGO_BIN_EXE_dumpscope"));
    for setting in list_instructions("ENV").join(" ").split_whitespace() {
        match setting.split_once('=').unwrap() {
            (name, "/dumps") => command.env(name, dumps),
            (name, "/index") => command.env(name, index),
            (name, "8642") => command.env(name, "0"),
            (name, value) => command.env(name, value),
        };
    }
    command.args(parse_exec_form("CMD")).env("DUMPSCOPE_TOKEN", "s3cret");
    command
}

fn get_runs(server: &Server) -> serde_json::Value {
    server
        .send_request("GET", "api/v1/runs", &[("authorization", "Bearer s3cret")], "")
        .parse_json()
}

#[test]
fn the_build_context_has_every_workspace_member() {
    let ignore_file = include_str!("../../../../.dockerignore");
    let manifest = include_str!("../../../../Cargo.toml");
    let members = manifest.lines().find_map(|line| line.strip_prefix("members = ")).unwrap();
    for member in serde_json::from_str::<Vec<String>>(members).unwrap() {
        let exception = format!("!{}", member.split('/').next().unwrap());
        assert!(ignore_file.lines().any(|line| line == exception), "{exception} is missing");
    }
}

#[test]
fn the_images_command_serves_its_volume_and_passes_its_health_check() {
    let (dump, cli) = (Dump::default(), Cli::default());
    dump.write_call(ADD, &[], &[1.0]);
    let server = Server::start(
        build_container_command(dump.path(), cli.index_directory.path()),
        Cli::default(),
    );
    assert_eq!(server.get("api/v1/runs").status, 401);
    super::wait_until("it is indexed", || get_runs(&server)["runs"][0]["tally"]["tensors"] == 1);
    assert!(!list_files(cli.index_directory.path()).is_empty());

    let (check, port) =
        (parse_exec_form("HEALTHCHECK"), server.address().rsplit(':').next().unwrap());
    let mut health = Command::new(&check[0]);
    health.args(&check[1..]).env("DUMPSCOPE_PORT", port);
    assert_eq!(run_command(&mut health).status, 0);
    drop(server);
    assert_eq!(run_command(&mut health).status, 1);
}

#[test]
#[ignore = "needs root"]
fn the_one_capability_in_the_compose_file_reads_another_users_dump() {
    let (dump, cli) = (Dump::default(), Cli::default());
    dump.write_call(ADD, &[], &[1.0]);
    for (program, setting) in [("chown", "4321"), ("chmod", "a=,u=rX")] {
        assert_eq!(
            run_command(Command::new(program).args(["-R", setting]).arg(dump.path())).status,
            0
        );
    }
    let command = || build_container_command(dump.path(), cli.index_directory.path());
    let server = Server::start(drop_privileges(command()), Cli::default());
    assert_eq!(get_runs(&server)["problems"][0]["kind"], "permission_denied");

    let added = include_str!("../../../../compose.yaml").split_once("cap_add: [").unwrap().1;
    let only = format!("--bounding-set=-all,+{}", added.split_once(']').unwrap().0.to_lowercase());
    let wrapper = ["setpriv", "--no-new-privs", "--inh-caps=-all", &only];
    let server = Server::start(wrap_command(&wrapper, &command()), Cli::default());
    super::wait_until("it is read", || get_runs(&server)["runs"][0]["tally"]["tensors"] == 1);
    assert_eq!(get_runs(&server)["runs"][0]["problems"], 0);
}
