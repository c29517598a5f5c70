//! No fault may crash or hang the server, give a wrong answer, or change a dump.

use super::{
    ADD, collect_field, count_indexed_directories, list_files, wait_until, write_huge_tensor,
};
use super::{drop_privileges, encode_scalar, start_server, wrap_command};
use crate::support::{Cli, Server, run_command};
use dump_testkit::{Dump, unpack_demo_dumps};
use serde_json::{Value, json};
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

const TABLE: &str = "runs/nan/steps/r0-i2/tensors?limit=5000";

fn get_table(server: &Server) -> Value {
    server.wait_until_indexed();
    server.get_json(TABLE)
}

fn get_expected_table() -> Value {
    get_table(&start_server(&unpack_demo_dumps().join("nan"), &[]))
}

fn build_serve_command(cli: &Cli) -> Command {
    let mut command = cli.build_command();
    command.args(["serve", "--port", "0"]).arg(unpack_demo_dumps().join("nan"));
    command
}

/// When each file and its directory last changed in any way.
fn list_change_times(path: &Path) -> Vec<(i64, i64)> {
    let files = list_files(path);
    let paths = files.iter().flat_map(|file| [file.as_path(), file.parent().unwrap()]);
    paths.map(|path| path.metadata().unwrap()).map(|m| (m.ctime(), m.ctime_nsec())).collect()
}

#[test]
fn a_server_killed_while_indexing_keeps_its_finished_directories() {
    let (dump, cli) = (Dump::default(), Cli::default());
    for iteration in 0..8 {
        dump.select_step(0, iteration).write_call(ADD, &[], &[iteration as f32]);
    }
    let huge = write_huge_tensor(dump.select_step(0, 8));
    let before = list_change_times(dump.path());
    let mut command = cli.build_command();
    command.args(["serve", "--port", "0"]).arg(dump.path());
    let server = Server::start(command, Cli::default());
    wait_until("the small directories are indexed", || {
        count_indexed_directories(cli.index_directory.path()) == 8
    });
    drop(server);
    assert_eq!(list_change_times(dump.path()), before);

    fs::write(huge, encode_scalar(8.0)).unwrap();
    assert_eq!(cli.run_json("index", dump.path(), &[]).parse_json()["tensors"], 1);
    let rows = Value::from(cli.run_json("stats", dump.path(), &[]).parse_json_lines());
    assert_eq!(collect_field(&rows, "max"), (0..9).map(f64::from).collect::<Value>());
}

#[test]
fn a_full_or_read_only_index_disk_does_not_change_results() {
    let (full, read_only, expected) = (Cli::default(), Cli::default(), get_expected_table());
    fs::set_permissions(read_only.index_directory.path(), Permissions::from_mode(0o500)).unwrap();
    // Like a full disk, a limit on file size fails a write half way through.
    let limit = ["sh", "-c", r#"trap "" XFSZ; ulimit -f 4; exec "$@""#, "sh"];
    for command in [
        wrap_command(&limit, &build_serve_command(&full)),
        drop_privileges(build_serve_command(&read_only)),
    ] {
        let server = Server::start(command, Cli::default());
        assert_eq!(get_table(&server), expected);
        assert_eq!(server.get_metric("dumpscope_index_failing"), 1.0);
    }
    let mut index = read_only.build_command();
    index.arg("index").arg(unpack_demo_dumps().join("nan"));
    let output = run_command(&mut drop_privileges(index));
    assert!(output.status == 2 && output.stderr.contains("--index-dir"), "{output:?}");
    assert_eq!(get_table(&Server::start(build_serve_command(&full), full)), expected);
}

#[test]
fn an_index_that_is_damaged_or_removed_under_a_server_is_rebuilt() {
    let (cli, expected) = (Cli::default(), get_expected_table());
    let corruptions: [fn(&Path); 3] = [
        |file| fs::write(file, "").unwrap(),
        |file| fs::write(file, "PAR1 from another version PAR1").unwrap(),
        |file| fs::remove_file(file).unwrap(),
    ];
    for corrupt in corruptions {
        assert_eq!(cli.run("index", unpack_demo_dumps().join("nan"), &[]).status, 0);
        let server = Server::start(build_serve_command(&cli), Cli::default());
        server.wait_until_indexed();
        for file in list_files(cli.index_directory.path()) {
            corrupt(&file);
        }
        assert_eq!(get_table(&server), expected);
    }
}

#[test]
fn an_outdated_index_is_corrected_even_if_size_and_time_were_kept() {
    let (dump, cli) = (Dump::default(), Cli::default());
    let file = dump.write_tensor(ADD, "output.0", &[1], &[1.0]);
    let written = file.metadata().unwrap().modified().unwrap();
    cli.run("index", dump.path(), &[]);
    fs::write(&file, encode_scalar(f32::NAN)).unwrap();
    fs::File::open(&file).unwrap().set_modified(written).unwrap();
    cli.start_server(&[dump.path()]).wait_for_health(&["nan"]);
}

#[test]
fn two_servers_share_one_index_while_the_dump_grows() {
    let (dump, cli) = (Dump::default(), Cli::default());
    dump.write_call(ADD, &[], &[0.0]);
    let servers = [(); 2].map(|()| {
        let mut command = cli.build_command();
        command.args(["serve", "--port", "0"]).arg(dump.path());
        Server::start(command, Cli::default())
    });
    let table = format!("{}/steps/r0-i0/tensors", servers[0].get_run_path());
    for number in 1..50 {
        dump.write_call(&format!("Add.Default_Add-op{number}"), &[], &[number as f32]);
        std::thread::scope(|scope| {
            for server in &servers {
                scope.spawn(|| server.get_json(&table));
            }
        });
    }
    let expected: Value = (0..50).map(f64::from).collect();
    for server in &servers {
        server
            .poll_until(&table, |table| collect_field(&table["rows"]["items"], "max") == expected);
    }
    assert_eq!(
        collect_field(&cli.run_json("stats", dump.path(), &[]).parse_json_lines().into(), "max"),
        expected
    );
}

#[test]
fn a_file_that_shrinks_or_changes_during_a_read_fails_that_read_alone() {
    let corruptions: [(fn(&fs::File), _); 2] = [
        (|file| file.set_len(4096).unwrap(), "while it was being read"),
        (|mut file| std::io::Write::write_all(&mut file, b"\x93").unwrap(), "changed while"),
    ];
    for (corrupt, cause) in corruptions {
        let dump = Dump::default();
        let file = write_huge_tensor(&dump);
        dump.write_call(ADD, &[], &[3.0]);
        let server = start_server(dump.path(), &[]);
        let tensors = server.list_tensor_paths();
        let mut download = server.agent.get(format!("{}api/v1/{}/npy", server.url, tensors[0]));
        download = download.header("accept-encoding", "identity");
        let mut download = download.call().unwrap().into_body().into_reader();
        let response = server.start_request(&format!("{}/distribution", tensors[0]));
        let open = || fs::read_dir(format!("/proc/{}/fd", server.process.id())).unwrap().flatten();
        let readers = || open().filter(|fd| fd.path().read_link().is_ok_and(|to| to == file));
        wait_until("the indexer and both requests read it", || readers().count() == 3);

        corrupt(&fs::File::options().write(true).open(&file).unwrap());
        let response: String = response.collect();
        assert!(response.starts_with("HTTP/1.0 422") && response.contains(cause), "{response}");
        assert!(std::io::copy(&mut download, &mut std::io::sink()).is_err());
        assert_eq!(server.get_json(&format!("{}/values", tensors[1]))["values"], json!([3.0]));
    }
}

#[test]
fn a_replaced_or_deleted_file_is_never_served_from_the_cache() {
    let dump = Dump::default();
    let file = dump.write_tensor(ADD, "output.0", &[1], &[1.0]);
    let server = start_server(dump.path(), &[]);
    let tensor = &server.list_tensor_paths()[0];
    let maximum =
        || server.get(&format!("api/v1/{tensor}/distribution")).parse_json()["stats"]["max"].take();
    assert_eq!(maximum(), 1.0);
    fs::rename(dump.write_file("staged", encode_scalar(2.0)), &file).unwrap();
    assert_eq!(maximum(), 2.0);
    fs::remove_file(&file).unwrap();
    assert_eq!(maximum(), Value::Null);
    server.wait_for_health(&["no_data"]);
}

#[test]
fn a_missing_volume_is_reported_and_reuses_its_index_when_restored() {
    let (parent, cli) = (Dump::default(), Cli::default());
    let name = format!("volume/job/rank_0/Net/0/0/{ADD}.0.0.1.output.0.DefaultFormat.Float32.npy");
    parent.write_file(&name, encode_scalar(f32::NAN));
    let [volume, away] = ["volume", "away"].map(|name| parent.path().join(name));
    let index = cli.index_directory.path().to_owned();
    let server = cli.start_server(&[&volume]);
    server.wait_for_health(&["nan"]);
    let parts = || list_files(&index).into_iter().filter(|file| file.extension().is_some());
    let stored = || parts().map(|part| part.metadata().unwrap().modified().unwrap());
    let before: Vec<_> = stored().collect();

    fs::rename(&volume, &away).unwrap();
    let list = server.poll_until("runs", |list| list["total"] == 0);
    assert!(list["problems"][0]["file"].as_str().unwrap().ends_with("volume"));
    assert_eq!(server.get("healthz").status, 200);
    fs::rename(&away, &volume).unwrap();
    server.wait_for_health(&["nan"]);
    assert_eq!((before.len(), stored().collect::<Vec<_>>()), (1, before));
}

#[test]
fn a_permission_error_is_reported_until_it_is_resolved() {
    let (dump, cli) = (Dump::default(), Cli::default());
    dump.write_call(ADD, &[], &[1.0]);
    let chmod =
        |mode| fs::set_permissions(dump.path().join("rank_0"), Permissions::from_mode(mode));
    chmod(0).unwrap();
    let mut command = cli.build_command();
    command.args(["serve", "--port", "0"]).arg(dump.path());
    let server = Server::start(drop_privileges(command), cli);
    assert_eq!(
        collect_field(&server.get_json("runs")["problems"], "kind"),
        json!(["permission_denied"])
    );
    chmod(0o700).unwrap();
    server.wait_for_health(&["finite"]);
}

#[test]
fn link_loops_fifos_and_non_utf8_names_are_reported_and_skipped() {
    use rustix::fs::{CWD, Mode, mkfifoat};
    let dump = Dump::default();
    let directory = dump.write_tensor(ADD, "output.0", &[1], &[3.0]).parent().unwrap().to_owned();
    let named = |op: &[u8]| {
        let name = [op, b".Default_X-op0.0.0.1700000000000099.output.0.DefaultFormat.Float32.npy"];
        directory.join(OsStr::from_bytes(&name.concat()))
    };
    symlink(named(b"Loop"), named(b"Loop")).unwrap();
    symlink(dump.path(), dump.path().join("rank_0/Net/again")).unwrap();
    for pipe in [named(b"Pipe"), directory.join("mapping.csv"), directory.join("statistic.csv")] {
        mkfifoat(CWD, pipe, Mode::RUSR).unwrap();
    }
    fs::write(named(b"Caf\xe9"), encode_scalar(4.0)).unwrap();
    let other_run = dump.path().join(OsStr::from_bytes(b"z\xff/rank_0/Net/0/0"));
    fs::create_dir_all(&other_run).unwrap();
    fs::write(other_run.join(named(b"Fine").file_name().unwrap()), encode_scalar(5.0)).unwrap();

    let output = Cli::default().run_json("stats", dump.path(), &[]);
    let maxima =
        output.parse_json_lines().iter().filter_map(|row| row["max"].as_f64()).collect::<Vec<_>>();
    assert_eq!((output.status, maxima), (2, vec![3.0, 5.0]));
    for name in ["Loop.", "Pipe.", "Caf\u{fffd}.", "mapping.csv", "statistic.csv"] {
        assert!(output.stderr.contains(name), "{name}: {output:?}");
    }

    let server = start_server(dump.path(), &[]);
    server.wait_until_indexed();
    assert_eq!(collect_field(&server.get_json("runs")["runs"], "problems"), json!([5, 0]));
    let status = |tensor: &String| server.get(&format!("api/v1/{tensor}/values")).status;
    let statuses: Vec<u16> = server.list_tensor_paths().iter().map(status).collect();
    assert!(
        statuses[0] == 200 && statuses[1..].iter().all(|s| [404, 422].contains(s)),
        "{statuses:?}"
    );
}
