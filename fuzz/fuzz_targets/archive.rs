#![no_main]

use dump_formats::archive::{ArchiveKind, MemberContent, unpack_archive};
use std::io::{self, Read};
use std::path::{Component, Path};

/// A sparse tar member can validly declare far more than the input has.
const MAX_READ_BYTES: u64 = 1 << 20;

fn assert_confined(path: &Path) {
    assert!(path.components().all(|component| matches!(component, Component::Normal(_))));
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let kind = match bytes.first() {
        Some(b'P') => ArchiveKind::Zip,
        Some(0x1f) => ArchiveKind::TarGz,
        Some(0xfd) => ArchiveKind::TarXz,
        _ => ArchiveKind::Tar,
    };
    let mut bytes = bytes.to_vec();
    if kind == ArchiveKind::Tar {
        repair_checksums(&mut bytes);
    }
    _ = unpack_archive(kind, &bytes, &mut |path, content| {
        assert_confined(path);
        match content {
            MemberContent::File { reader, .. } => {
                io::copy(&mut reader.take(MAX_READ_BYTES), &mut io::sink())?;
            }
            MemberContent::HardLink(target) => assert_confined(&target),
            MemberContent::Directory => {}
        }
        Ok(())
    });
});

/// Without this, nearly every mutation of a tar header would end at its checksum.
fn repair_checksums(bytes: &mut [u8]) {
    for block in bytes.as_chunks_mut::<512>().0 {
        if block[257..].starts_with(b"ustar") {
            block[148..156].fill(b' ');
            let sum: u32 = block.iter().map(|&byte| u32::from(byte)).sum();
            block[148..155].copy_from_slice(format!("{sum:06o}\0").as_bytes());
        }
    }
}
