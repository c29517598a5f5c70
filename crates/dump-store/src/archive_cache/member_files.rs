//! Writes the members of an archive as files.

use dump_core::{ReadError, message};
use dump_formats::archive::MemberContent;
use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Read};
use std::path::Path;
use std::time::{Duration, SystemTime};

const COPY_BUFFER_BYTES: usize = 64 << 10;

/// Writes `content` at the relative `path` below `root`. No member becomes a symbolic link, so the
/// path cannot resolve to anything outside `root`. A file keeps its modification time, which
/// orders executions.
pub(super) fn write_member(
    root: &Path,
    path: &Path,
    content: MemberContent<'_>,
    archive_modified_s: u64,
) -> Result<(), ReadError> {
    let path = root.join(path);
    let result = match content {
        MemberContent::Directory => fs::create_dir_all(&path),
        MemberContent::File { reader, modified_s } => {
            let is_plausible = (1..=archive_modified_s).contains(&modified_s);
            let modified_s = if is_plausible { modified_s } else { archive_modified_s };
            let modified = SystemTime::UNIX_EPOCH + Duration::from_secs(modified_s);
            prepare_path(&path).and_then(|()| write_file(&path, reader, modified))
        }
        MemberContent::HardLink(target) if root.join(&target) == path => Ok(()),
        MemberContent::HardLink(target) => {
            prepare_path(&path).and_then(|()| fs::hard_link(root.join(target), &path))
        }
    };
    result.map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists
        | ErrorKind::InvalidFilename
        | ErrorKind::IsADirectory
        | ErrorKind::NotADirectory
        | ErrorKind::NotFound
        | ErrorKind::PermissionDenied => ReadError::corrupt(message!(
            "store.archive_member_not_created",
            "the member cannot be unpacked under its name: %{cause}",
            cause = error
        )),
        _ => error.into(),
    })
}

/// Creates the parent of `path`, and removes an earlier member with that name, as `tar` does.
fn prepare_path(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            path.parent().map_or(Ok(()), fs::create_dir_all)
        }
        result => result,
    }
}

/// Leaves no file if the content is damaged.
fn write_file(path: &Path, content: impl Read, modified: SystemTime) -> io::Result<()> {
    let mut file = File::create_new(path)?;
    if let Err(error) =
        io::copy(&mut BufReader::with_capacity(COPY_BUFFER_BYTES, content), &mut file)
    {
        fs::remove_file(path)?;
        return Err(error);
    }
    file.set_modified(modified)
}
