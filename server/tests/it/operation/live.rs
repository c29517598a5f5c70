use super::{
    ADD, collect_field, count_indexed_directories, encode_scalar, list_files, start_server,
    wait_until, write_huge_tensor,
};
use crate::support::Cli;
use dump_testkit::Dump;
use serde_json::json;
use std::fs;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, SystemTime};

const HEADER: &str = "Op Type,Op Name,Task ID,Stream ID,Timestamp,IO,Slot,Data Size,Data Type,\
                      Shape,Max Value,Min Value,L2Norm Value\n";

fn format_row(number: u32, max: &str) -> String {
    let timestamp_us = 1_700_000_000_000_000 + u64::from(number);
    format!("Add,Default_Add-op{number},0,0,{timestamp_us},output,0,4,float32,\"(1)\",{max},1,1\n")
}

fn append_bytes(path: &Path, bytes: impl AsRef<[u8]>) {
    fs::File::options().append(true).open(path).unwrap().write_all(bytes.as_ref()).unwrap();
}

/// Sets the modification time of every file to 24 hours ago.
fn backdate_files(dump: &Dump) {
    let yesterday = SystemTime::now() - Duration::from_secs(24 * 3600);
    for file in list_files(dump.path()) {
        fs::File::open(file).unwrap().set_modified(yesterday).unwrap();
    }
}

#[test]
fn new_runs_iterations_and_rows_are_announced() {
    let volume = Dump::default();
    let server = start_server(volume.path(), &[]);
    let mut events = server.start_request("events").filter(|line| line.starts_with("data:"));
    assert_eq!(events.next().unwrap(), r#"data: {"runs":[]}"#);
    let mut wait_for_tensor_count = |tensors: u64| {
        while server.get_json("runs")["runs"][0]["tally"]["tensors"] != tensors {
            assert_eq!(events.next().unwrap(), r#"data: {"runs":["job"]}"#);
        }
    };

    volume.write_file("job/rank_0/Net/0/0/statistic.csv", [HEADER, &format_row(0, "1")].concat());
    wait_for_tensor_count(1);
    let report = volume
        .write_file("job/rank_0/Net/0/1/statistic.csv", [HEADER, &format_row(1, "1")].concat());
    wait_for_tensor_count(2);
    append_bytes(&report, format_row(2, "nan"));
    wait_for_tensor_count(3);
    server.wait_for_health(&["finite", "nan"]);
}

#[test]
fn a_row_appended_to_an_old_statistic_file_is_detected() {
    let dump = Dump::default();
    let report =
        dump.write_file("rank_0/Net/0/0/statistic.csv", [HEADER, &format_row(0, "1")].concat());
    backdate_files(&dump);
    let server = start_server(dump.path(), &[]);
    server.wait_for_health(&["finite"]);
    append_bytes(&report, format_row(1, "nan"));
    server.wait_for_health(&["nan"]);
}

#[test]
fn a_truncated_file_is_in_progress_only_while_recently_modified() {
    let (dump, bytes) = (Dump::default(), encode_scalar(f32::NAN));
    let (head, tail) = bytes.split_at(bytes.len() - 2);
    let file = dump.write_tensor_file(ADD, "output.0", "Float32", head);
    let server = start_server(dump.path(), &[]);
    let problems = format!("{}/problems", server.get_run_path());
    let wait_for_progress = |expected| {
        server
            .poll_until(&problems, |list| collect_field(&list["items"], "in_progress") == expected);
    };
    wait_for_progress(json!([true]));
    assert_eq!(server.get_json(&server.list_tensor_paths()[0])["problem"]["in_progress"], true);
    backdate_files(&dump);
    wait_for_progress(json!([false]));
    append_bytes(&file, tail);
    wait_for_progress(json!([]));
    server.wait_for_health(&["nan"]);
}

#[test]
fn new_files_are_indexed_before_the_backlog() {
    let dump = Dump::default();
    let indexers = std::thread::available_parallelism().unwrap().get() as u32;
    for rank in 1..=indexers {
        write_huge_tensor(dump.select_step(rank, 0));
    }
    let server = start_server(dump.path(), &[]);
    dump.select_step(0, 0).write_call(ADD, &[], &[f32::NAN]);
    let steps = format!("{}/steps", server.get_run_path());
    server.poll_until(&steps, |steps| steps["items"][0]["health"] == "nan");
}

#[test]
fn a_deleted_run_is_removed_with_its_index() {
    let (volume, cli) = (Dump::default(), Cli::default());
    for run in ["kept", "old"] {
        volume.write_file(
            &format!("{run}/rank_0/Net/0/0/statistic.csv"),
            [HEADER, &format_row(0, "1")].concat(),
        );
    }
    let index = cli.index_directory.path().to_owned();
    let server = cli.start_server(&[volume.path()]);
    wait_until("both are indexed", || count_indexed_directories(&index) == 2);
    fs::remove_dir_all(volume.path().join("old")).unwrap();
    server.poll_until("runs", |list| collect_field(&list["runs"], "name") == json!(["kept"]));
    assert_eq!(server.get("api/v1/runs/old").status, 404);
    wait_until("its index is gone", || count_indexed_directories(&index) == 1);
}

#[test]
#[cfg(target_os = "linux")]
fn an_idle_server_opens_nothing_that_has_not_changed() {
    use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
    let dump = Dump::default();
    let tensor = dump.write_tensor(ADD, "output.0", &[1], &[1.0]);
    dump.write_file("rank_0/Net/0/0/statistic.csv", [HEADER, &format_row(1, "1")].concat());
    dump.write_file("rank_0/Net/0/0/mapping.csv", "");
    backdate_files(&dump);
    let server = start_server(dump.path(), &[]);
    server.wait_until_indexed();
    let opens = inotify::init(CreateFlags::NONBLOCK).unwrap();
    inotify::add_watch(&opens, tensor.parent().unwrap(), WatchFlags::OPEN).unwrap();
    let was_opened = || rustix::io::read(&opens, &mut [0u8; 4096]).is_ok();

    // Each new iteration that shows proves that a round of polling has passed.
    for iteration in 1..4 {
        dump.select_step(0, iteration).write_call(ADD, &[], &[1.0]);
        server.wait_for_health(&vec!["finite"; iteration as usize + 1]);
    }
    assert!(!was_opened());
    fs::read(tensor).unwrap();
    assert!(was_opened());
}
