//! Unpacking archives, into a list in memory.

use dump_core::{ReadError, ReadErrorKind};
use dump_formats::archive::{ArchiveKind, MemberContent, parse_archive_name, unpack_archive};
use std::io::{Cursor, Write};
use tar::{EntryType, Header};
use zip::write::{SimpleFileOptions, ZipWriter};

/// Returns a line for each written member, and then one for each error.
fn unpack(kind: ArchiveKind, bytes: &[u8]) -> Result<Vec<String>, ReadError> {
    let mut lines = Vec::new();
    let errors = unpack_archive(kind, &bytes.to_vec(), &mut |path, content| {
        let description = match content {
            MemberContent::File { reader, .. } => std::io::read_to_string(reader)?,
            MemberContent::Directory => "directory".to_owned(),
            MemberContent::HardLink(target) => format!("link to {}", target.display()),
        };
        lines.push(format!("{}: {description}", path.display()));
        Ok(())
    })?;
    lines.extend(errors.iter().map(|error| format!("{}: {:?}", error.file, error.error.kind)));
    Ok(lines)
}

/// Writes the fields directly, because the tar library refuses unsafe names.
fn encode_header(entry_type: EntryType, name: &str, link_name: &str, size: u64) -> Vec<u8> {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.as_old_mut().linkname[..link_name.len()].copy_from_slice(link_name.as_bytes());
    header.set_entry_type(entry_type);
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().to_vec()
}

fn encode_tar_file(name: &str, content: &str) -> Vec<u8> {
    let mut bytes = encode_header(EntryType::Regular, name, "", content.len() as u64);
    bytes.extend(content.as_bytes());
    bytes.resize(1024, 0);
    bytes
}

#[test]
fn the_name_gives_the_kind_and_the_stem() {
    assert_eq!(parse_archive_name("run.v2.TAR.xz"), Some(("run.v2", ArchiveKind::TarXz)));
    assert_eq!(parse_archive_name("运行.zip"), Some(("运行", ArchiveKind::Zip)));
    assert_eq!(parse_archive_name("运行.gz"), None);
}

#[test]
fn no_tar_member_leaves_the_output_directory() {
    let file = [
        encode_tar_file("./a/b", "first"),
        encode_tar_file("a/../../c", "second"),
        encode_tar_file("/d", "third"),
        encode_header(EntryType::Symlink, "e", "..", 0),
        encode_header(EntryType::Link, "f", "../c", 0),
        encode_header(EntryType::Link, "g", "/a/b", 0),
    ];
    let expected = [
        "a/b: first",
        "d: third",
        "g: link to a/b",
        "a/../../c: Corrupt",
        "e: Unsupported",
        "f: Corrupt",
    ];
    assert_eq!(unpack(ArchiveKind::Tar, &file.concat()).unwrap(), expected);
}

#[test]
fn a_truncated_tar_file_keeps_its_complete_members() {
    let file = [encode_tar_file("a", "first"), encode_tar_file("b", "second")].concat();
    let lines = unpack(ArchiveKind::Tar, &file[..1024 + 512 + 3]).unwrap();
    assert_eq!(lines, ["a: first", "b: Corrupt", ": Corrupt"]);
}

#[test]
fn a_gzip_checksum_is_verified() {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(&[encode_tar_file("a", "first"), vec![0; 1024]].concat()).unwrap();
    let mut file = encoder.finish().unwrap();
    assert_eq!(unpack(ArchiveKind::TarGz, &file).unwrap(), ["a: first"]);
    *file.iter_mut().nth_back(7).unwrap() ^= 1;
    assert_eq!(unpack(ArchiveKind::TarGz, &file).unwrap(), ["a: first", ": Corrupt"]);
}

#[test]
fn a_file_from_gnu_tar_and_xz_is_unpacked() {
    let file = include_bytes!("../fixtures/archives/two_files.tar.xz");
    let expected = ["run: directory", "run/a: first", "run/b: second"];
    assert_eq!(unpack(ArchiveKind::TarXz, file).unwrap(), expected);
}

#[test]
fn declared_sizes_are_checked_before_anything_is_read() {
    let file = encode_header(EntryType::Regular, "a", "", 2 << 30);
    assert_eq!(unpack(ArchiveKind::Tar, &file).unwrap_err().kind, ReadErrorKind::TooLarge);

    let name_bytes = 2 << 20;
    let file = [
        encode_header(EntryType::GNULongName, "././@LongLink", "", name_bytes as u64),
        vec![b'a'; name_bytes],
        encode_tar_file("a", "first"),
    ];
    assert_eq!(unpack(ArchiveKind::Tar, &file.concat()).unwrap(), [": Corrupt"]);
}

#[test]
fn a_damaged_or_escaping_zip_member_hides_no_other() {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in [("a", "first"), ("..\\b", "second"), ("c\\d", "third")] {
        writer.start_file(name, SimpleFileOptions::default()).unwrap();
        writer.write_all(content.as_bytes()).unwrap();
    }
    let mut file = writer.finish().unwrap().into_inner();
    let offset = memchr::memmem::find(&file, b"first").unwrap();
    file[offset] = b'F';
    assert_eq!(
        unpack(ArchiveKind::Zip, &file).unwrap(),
        ["c/d: third", "a: Corrupt", "../b: Corrupt"]
    );
}
