//! Random access to deflated tensors, each of which is inflated once and then cached.

use crate::disk::FileHandle;
use crate::memory_cache::{MemoryCache, MemorySize};
use crate::private_directory::create_private_directory;
use dump_core::values::{ByteSource, ZipMember};
use dump_core::{ReadError, ReadErrorKind, message};
use dump_formats::MemberReader;
use std::io::{self, BufWriter, Read, Seek};
use std::path::Path;
use std::sync::Arc;

/// A larger tensor is inflated into a temporary file. Each thread can hold two in memory.
const MAX_IN_MEMORY_BYTES: u64 = 8 << 20;
/// The cache keeps at most this many temporary files.
const MAX_CACHED_FILE_COUNT: u64 = 5;
const WRITE_BUFFER_BYTES: usize = 256 << 10;

/// Returns the content of `member` in `file`, which is cached under `key`.
pub(super) fn inflate_member(
    file: &dyn ByteSource,
    member: ZipMember,
    cache: &MemoryCache,
    key: u64,
    temporary_directory: &Path,
) -> Result<Arc<dyn ByteSource + Send>, ReadError> {
    if member.content_bytes <= MAX_IN_MEMORY_BYTES {
        return Ok(cache.get_or_build(key, || {
            let mut bytes = vec![0; member.content_bytes as usize];
            MemberReader::new(file, member)?.read_exact(&mut bytes)?;
            Ok::<_, ReadError>(bytes)
        })?);
    }
    let inflated = cache.get_or_build(key, || {
        let handle = write_temporary_file(MemberReader::new(file, member)?, temporary_directory)?;
        let weight_bytes = (cache.capacity_bytes() / MAX_CACHED_FILE_COUNT) as usize;
        Ok::<_, ReadError>(InflatedFile { handle: Arc::new(handle), weight_bytes })
    })?;
    Ok(inflated.handle.clone())
}

/// Copies `content` to a file that has no name, so that it cannot outlive the process.
fn write_temporary_file(mut content: impl Read, directory: &Path) -> Result<FileHandle, ReadError> {
    let mut write = || {
        create_private_directory(directory)?;
        let file = tempfile::tempfile_in(directory)?;
        let mut writer = BufWriter::with_capacity(WRITE_BUFFER_BYTES, file);
        io::copy(&mut content, &mut writer)?;
        let mut file = writer.into_inner()?;
        file.rewind()?;
        Ok::<_, io::Error>(file)
    };
    let file = write().map_err(|error| match error.downcast::<ReadError>() {
        Ok(read_error) => read_error,
        Err(error) => ReadError::new(
            ReadErrorKind::Io,
            message!(
                "store.inflation_failed",
                "cannot inflate the tensor into %{directory}: %{cause}; set --index-dir to \
                 another directory",
                directory = directory.display(),
                cause = error
            ),
        ),
    })?;
    FileHandle::new(file.into())
}

struct InflatedFile {
    handle: Arc<FileHandle>,
    /// The share of the cache that the file takes, although it uses no memory.
    weight_bytes: usize,
}

impl MemorySize for InflatedFile {
    fn memory_bytes(&self) -> usize {
        self.weight_bytes
    }
}
