//! Volumes with restricted permissions, many unrelated files, and very long operator names.

use crate::support::{Cli, read_stats_rows, run_command};
use dump_testkit::{Dump, encode_f32, encode_npy};
use serde_json::json;
use std::fs::{self, Permissions};
use std::os::unix::{fs::PermissionsExt, process::CommandExt};
use std::process::Command;

const ADD: &str = "Add.Default_Add-op0";
const NOBODY: u32 = 65534;

#[test]
fn a_permission_error_is_reported_with_a_hint() {
    let (dump, cli) = (Dump::default(), Cli::default());
    let file = dump.write_tensor(ADD, "output.0", &[], &[1.0]);
    let set_mode = |path: &std::path::Path, mode| {
        fs::set_permissions(path, Permissions::from_mode(mode)).unwrap()
    };
    set_mode(cli.index_directory.path(), 0o777);
    // File modes do not restrict root, so it runs a copy of the binary as another user.
    let program = cli.index_directory.path().join("dumpscope");
    let copied = Command::new("cp").arg(env!("CARGO_BIN_EXE_dumpscope")).arg(&program).status();
    assert!(copied.unwrap().success());
    let levels = || file.ancestors().take_while(|path| path.starts_with(dump.path()));
    levels().for_each(|path| set_mode(path, 0o755));
    for unreadable in levels() {
        set_mode(unreadable, 0);
        let mut command = Command::new(&program);
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        let output = run_command(
            command
                .arg("stats")
                .arg(dump.path())
                .arg("--index-dir")
                .arg(cli.index_directory.path()),
        );
        set_mode(unreadable, 0o755);
        let explained =
            ["Permission denied", "chmod"].iter().all(|word| output.stderr.contains(word));
        assert!(
            output.status == 2 && explained && !output.stderr.contains("no dump"),
            "{unreadable:?}: {output:?}"
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_idle_server_opens_neither_checkpoints_nor_unchanged_tensors() {
    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    let dump = Dump::default();
    let tensor = dump.write_tensor(ADD, "output.0", &[], &[1.0]);
    for index in 0..20_000 {
        dump.write_file(&format!("checkpoints/{index}.{}", ["ckpt", "pt"][index % 2]), "");
    }
    let watcher = inotify::init(CreateFlags::NONBLOCK).unwrap();
    inotify::add_watch(&watcher, dump.path().join("checkpoints"), WatchFlags::OPEN).unwrap();
    let server = Cli::default().start_server(&[dump.path()]);
    assert_eq!(server.get_json("runs")["total"], 1);
    let steps = format!("runs/{}/steps", server.wait_until_indexed());
    inotify::add_watch(&watcher, tensor.parent().unwrap(), WatchFlags::OPEN).unwrap();
    // Each new iteration that appears shows that the server has rescanned the volume.
    for iteration in 1..3 {
        dump.select_step(0, iteration).write_call(ADD, &[], &[1.0]);
        server.poll_until(&steps, |steps| steps["items"][iteration as usize]["health"] == "finite");
    }
    let mut buffer = [std::mem::MaybeUninit::uninit(); 4096];
    let mut events = inotify::Reader::new(&watcher, &mut buffer);
    let mut listings = 0;
    while let Ok(event) = events.next() {
        assert!(event.events().contains(ReadFlags::ISDIR), "{:?} was opened", event.file_name());
        listings += 1;
    }
    assert!(listings > 0);
}

#[test]
fn a_long_name_is_searched_downloaded_and_extracted() {
    let (dump, output_directory) = (Dump::default(), Dump::default());
    let long = format!("Default_{}_needle_Add-op0", "x".repeat(300));
    dump.write_file("rank_0/Net/0/0/12345.npy", encode_npy("<f4", &[], &encode_f32(&[7.0])));
    dump.write_file(
        "rank_0/Net/0/0/mapping.csv",
        format!("12345.npy,Add.{long}.0.0.1700000000000000.output.0.ND.npy\n"),
    );
    let server = Cli::default().start_server(&[dump.path()]);
    let run = format!("runs/{}", server.wait_until_indexed());
    let location = &server.get_json(&format!("{run}/search?q=needle"))["items"][0]["place"];
    assert_eq!(location["op_name"], long);
    let download = server.get(&format!(
        "api/v1/{run}/steps/r0-i0/tensors/{}/npy",
        location["tensor_id"].as_str().unwrap()
    ));
    assert!(
        download.body.ends_with(&encode_f32(&[7.0]))
            && download.headers["content-disposition"].len() < 255
    );
    assert_eq!(
        Cli::default()
            .run("extract", dump.path(), &["--out", output_directory.path().to_str().unwrap()])
            .status,
        0
    );
    assert_eq!(read_stats_rows(output_directory.path(), &["op_name", "max"]), [json!([long, 7.0])]);
}

#[test]
fn a_truncated_file_is_reported_and_the_others_are_served() {
    let dump = Dump::default();
    dump.write_call(ADD, &[&[1.0], &[2.0]], &[3.0]);
    let truncated = dump.write_tensor_file(
        "Cut.Default_Cut-op0",
        "output.0",
        "Float32",
        &encode_npy("<f4", &[4], &[0; 6]),
    );
    dump.write_file(
        "rank_0/execution_order/ms_execution_order_graph_0.csv",
        "x\nDefault/Absent-op0\n",
    );
    let server = Cli::default().start_server(&[dump.path()]);
    let run = format!("runs/{}", server.wait_until_indexed());
    let problems = server.get_json(&format!("{run}/problems"));
    assert!(
        problems["total"] == 1
            && truncated.ends_with(problems["items"][0]["file"].as_str().unwrap())
    );
    let table = server.get_json(&format!("{run}/steps/r0-i0/tensors"));
    let maxima = table["rows"]["items"].as_array().unwrap().iter().map(|row| &row["max"]);
    assert_eq!(json!(maxima.collect::<Vec<_>>()), json!([1.0, 2.0, 3.0, null]));
}
