//! An archive as the path of a dump.

use dump_engine::{Engine, IndexedVolume, Status, TaskContext};
use dump_testkit::script::create_scripted_dump;
use dump_testkit::{Dump, list_files};
use std::fs;
use std::path::{Path, PathBuf};

/// Archives a dump with a NaN under `top_directory`, and then a symbolic link if there is a name.
fn encode_tar(top_directory: &str, link_name: Option<&str>) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    builder.append_dir_all(top_directory, create_scripted_dump("Log -1 > nan").path()).unwrap();
    if let Some(name) = link_name {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(tar::EntryType::Symlink);
        header.set_size(0);
        builder.append_link(&mut header, name, "..").unwrap();
    }
    builder.into_inner().unwrap()
}

fn open_archive(index_directory: &Path, archive: &Path) -> (Engine, IndexedVolume) {
    let engine = Engine::new(index_directory, 64 << 20).unwrap();
    let volume = engine.open_volume(archive, &TaskContext::default()).unwrap();
    (engine, volume)
}

fn list_entries(index_directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(index_directory.join("archives")).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn an_archive_is_diagnosed_and_named_like_its_directory() {
    for (top_directory, expected_name) in [(".", "upload"), ("job", "job")] {
        let (directory, index) = (Dump::default(), tempfile::tempdir().unwrap());
        let archive = directory.write_file("upload.tar", encode_tar(top_directory, None));
        let (engine, volume) = open_archive(index.path(), &archive);
        assert_eq!(volume.list_run_names(), [expected_name]);
        let diagnosis = engine.diagnose_runs(&volume, &TaskContext::default()).unwrap();
        assert_eq!(diagnosis.status, Status::Finding);
        assert_eq!(list_files(directory.path()).len(), 1);
    }
}

#[test]
fn a_skipped_member_is_reported_from_the_cache_too() {
    let (directory, index) = (Dump::default(), tempfile::tempdir().unwrap());
    let archive = directory.write_file("upload.tar", encode_tar("job", Some("job/latest")));
    for _ in 0..2 {
        let errors = open_archive(index.path(), &archive).1.list_errors();
        assert_eq!(Vec::from_iter(errors.iter().map(|error| &error.file)), ["job/latest"]);
        assert_eq!(list_entries(index.path()).len(), 1);
    }
}

#[test]
fn only_recent_archives_and_those_in_use_stay_unpacked() {
    let (directory, index) = (Dump::default(), tempfile::tempdir().unwrap());
    let bytes = encode_tar("job", None);
    let _in_use = open_archive(index.path(), &directory.write_file("in_use.tar", &bytes));
    let entry_in_use = list_entries(index.path()).remove(0);
    for archive_index in 0..8 {
        open_archive(index.path(), &directory.write_file(&format!("{archive_index}.tar"), &bytes));
    }
    let entries = list_entries(index.path());
    assert!(entries.contains(&entry_in_use));
    assert_eq!(entries.len(), 5);
    // The index has one directory for each archive's only step.
    let index_files = list_files(index.path()).into_iter();
    let parts = index_files.filter(|path| path.extension() == Some("parquet".as_ref()));
    assert_eq!(parts.count(), 5);
}
