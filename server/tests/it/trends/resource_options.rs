//! `--memory` and `--index-dir` change the index files of a series, and not the result.

use super::fixtures::write_spike_run;
use crate::support::Cli;
use dump_testkit::Dump;
use std::path::{Path, PathBuf};

const LOW_MEMORY: [&str; 2] = ["--memory", "256KiB"];

fn list_files_with_extension(directory: &Path, extension: &str) -> Vec<PathBuf> {
    let mut files = dump_testkit::list_files(directory);
    files.retain(|path| path.extension().is_some_and(|actual| actual == extension));
    files
}

#[test]
fn low_memory_and_an_unusable_index_directory_give_the_same_report() {
    let (cli, dump) = (Cli::default(), Dump::default());
    write_spike_run(&dump, "run", 200);
    let expected = Cli::default().run_json("check", dump.path(), &[]).stdout;
    assert_eq!(cli.run_json("check", dump.path(), &LOW_MEMORY).stdout, expected);
    assert!(list_files_with_extension(cli.index_directory.path(), "block").len() > 1);

    let regular_file = dump.write_file("file", "");
    let args = ["--index-dir", regular_file.to_str().unwrap()];
    assert_eq!(Cli::default().run_json("check", dump.path(), &args).stdout, expected);
}

#[test]
fn a_monitor_run_that_exceeds_the_cache_gives_the_same_rows() {
    let (cli, dump) = (Cli::default(), Dump::default());
    for step_count in [200, 230] {
        write_spike_run(&dump, "run", step_count);
        let expected = Cli::default().run_json("stats", dump.path(), &[]).stdout;
        assert!(cli.run_json("stats", dump.path(), &LOW_MEMORY).stdout == expected);
    }
}
