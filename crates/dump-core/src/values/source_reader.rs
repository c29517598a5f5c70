//! Adapts a [`ByteSource`] to the `std::io` traits.

use super::byte_source::ByteSource;
use std::io::{self, Read, Seek, SeekFrom};

/// A seekable reader of a [`ByteSource`]. `ReadError::from` recovers the original error from the
/// `io::Error`s that it returns.
pub struct SourceReader<'a> {
    source: &'a dyn ByteSource,
    position: u64,
    buffer: Vec<u8>,
}

impl<'a> SourceReader<'a> {
    pub fn new(source: &'a dyn ByteSource) -> Self {
        Self { source, position: 0, buffer: Vec::new() }
    }
}

impl Read for SourceReader<'_> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let len = self.source.size().saturating_sub(self.position).min(output.len() as u64);
        if len > 0 {
            let bytes = self.source.read(self.position..self.position + len, &mut self.buffer);
            output[..len as usize].copy_from_slice(bytes.map_err(io::Error::other)?);
            self.position += len;
        }
        Ok(len as usize)
    }
}

impl Seek for SourceReader<'_> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.source.size().checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
