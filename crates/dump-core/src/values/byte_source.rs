//! Random access to the bytes of a file.

use crate::error::ReadError;
use std::ops::Range;

/// The bytes of a file.
pub trait ByteSource: Sync {
    fn size(&self) -> u64;

    /// Returns exactly the bytes in `range`, either borrowed or read into `buffer`.
    fn read<'a>(
        &'a self,
        range: Range<u64>,
        buffer: &'a mut Vec<u8>,
    ) -> Result<&'a [u8], ReadError>;

    /// Hints that `range` will be read soon, so that slow storage can fetch ranges concurrently.
    fn prefetch(&self, _range: Range<u64>) {}

    /// Returns the number of files among which a range is divided, each with a read of its own.
    fn count_interleaved_files(&self) -> u64 {
        1
    }
}

impl ByteSource for Vec<u8> {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read<'a>(&'a self, range: Range<u64>, _: &'a mut Vec<u8>) -> Result<&'a [u8], ReadError> {
        if range.end > self.size() {
            return Err(ReadError::truncated(range.end, self.size()));
        }
        Ok(&self[range.start as usize..range.end as usize])
    }
}
