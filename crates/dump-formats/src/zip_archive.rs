//! Locates and inflates the members of a zip archive, which `.pt` and `.npz` files are.

use dump_core::values::{ByteSource, SourceReader, ZipMember};
use dump_core::{ReadError, ReadErrorKind, message};
use flate2::{CrcReader, read::DeflateDecoder};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

/// The size of the end-of-central-directory record without its comment.
const END_RECORD_BYTES: usize = 22;
/// The sizes of the file's tail in which the end record is searched. Most archives have no comment,
/// and the longest has 65,535 bytes.
const END_RECORD_SEARCH_BYTES: [u64; 2] = [1 << 10, 65 << 10];
/// The offset of the total member count in the zip64 end record.
const ZIP64_COUNT_OFFSET: usize = 32;
/// The size of a local header without the name and the extra field, whose lengths end it.
const LOCAL_HEADER_BYTES: u64 = 30;
/// One read of this size serves the headers of several small members.
const WINDOW_BYTES: u64 = 16 << 10;
/// Deflate encodes at best a match of 258 bytes in 2 bits.
pub(crate) const MAX_DEFLATE_RATIO: u64 = 1032;

/// The central directory of an archive.
pub(crate) struct ZipDirectory<'a> {
    pub archive: ZipArchive<BufReader<SourceReader<'a>>>,
    bytes: &'a dyn ByteSource,
    /// The stored size of the deflated members that were located so far.
    deflated_bytes: u64,
    window_start: u64,
    window: Vec<u8>,
}

impl<'a> ZipDirectory<'a> {
    pub fn open(bytes: &'a dyn ByteSource, max_member_count: usize) -> Result<Self, ReadError> {
        let mut buffer = Vec::new();
        let prefix = bytes.read(0..bytes.size().min(2), &mut buffer)?;
        if !b"PK".starts_with(prefix) {
            return Err(ReadError::corrupt(message!(
                "format.zip.invalid_magic",
                "not a zip archive: it does not start with PK"
            )));
        }
        let member_count = read_member_count(bytes)?;
        if member_count > max_member_count as u64 {
            return Err(ReadError::too_large(message!(
                "format.zip.too_many_members",
                "the zip archive has %{count} members; the limit is %{limit}",
                count = member_count,
                limit = max_member_count
            )));
        }
        let reader = BufReader::new(SourceReader::new(bytes));
        let archive = ZipArchive::new(reader).map_err(convert_zip_error)?;
        Ok(Self { archive, bytes, deflated_bytes: 0, window_start: 0, window: Vec::new() })
    }

    /// Validates the sizes that the member `index` declares, and returns its location.
    pub fn locate_member(&mut self, index: usize) -> Result<ZipMember, ReadError> {
        let entry = self.archive.by_index_data(index).map_err(convert_zip_error)?;
        let is_stored = entry.compression() == CompressionMethod::STORE;
        if entry.encrypted() || !(is_stored || entry.compression() == CompressionMethod::DEFLATE) {
            return Err(ReadError::unsupported(message!(
                "format.zip.unsupported_compression",
                "the member is encrypted, or compressed with a method other than deflate"
            )));
        }
        let (header_start, crc32) = (entry.header_start(), entry.crc32());
        let (stored_bytes, content_bytes) = (entry.compressed_size(), entry.size());
        let start_byte = self.find_data_start(header_start)?;
        let end_byte = start_byte.saturating_add(stored_bytes);
        let max_ratio = if is_stored { 1 } else { MAX_DEFLATE_RATIO };
        if end_byte > self.bytes.size() || content_bytes > stored_bytes.saturating_mul(max_ratio) {
            return Err(ReadError::corrupt(message!(
                "format.zip.invalid_member_size",
                "the member declares %{size} bytes, which the archive cannot contain",
                size = content_bytes.max(stored_bytes)
            )));
        }
        // Overlapping members would inflate the same data any number of times. Twice the file's
        // size leaves room for one member whose size is damaged.
        self.deflated_bytes += if is_stored { 0 } else { stored_bytes };
        if !is_stored && self.deflated_bytes / 2 > self.bytes.size() {
            return Err(convert_zip_error(ZipError::InvalidArchive("members overlap".into())));
        }
        Ok(ZipMember { start_byte, stored_bytes, is_deflated: !is_stored, content_bytes, crc32 })
    }

    /// Reads `range` of the file through a buffer, which saves a system call for each small member.
    pub fn read_buffered(&mut self, range: Range<u64>) -> Result<&[u8], ReadError> {
        let window_end = self.window_start + self.window.len() as u64;
        if range.start < self.window_start || range.end > window_end {
            let end = self.bytes.size().min(range.start.saturating_add(WINDOW_BYTES));
            let mut buffer = Vec::new();
            self.window = self.bytes.read(range.start..end.max(range.end), &mut buffer)?.to_vec();
            self.window_start = range.start;
        }
        let start = (range.start - self.window_start) as usize;
        Ok(&self.window[start..][..(range.end - range.start) as usize])
    }

    fn find_data_start(&mut self, header_start: u64) -> Result<u64, ReadError> {
        let header_end = header_start.saturating_add(LOCAL_HEADER_BYTES);
        if header_end <= self.bytes.size()
            && let [b'P', b'K', 3, 4, .., a, b, c, d] =
                *self.read_buffered(header_start..header_end)?
        {
            let [name_bytes, extra_bytes] = [[a, b], [c, d]].map(u16::from_le_bytes);
            return Ok(header_end + u64::from(name_bytes) + u64::from(extra_bytes));
        }
        Err(convert_zip_error(ZipError::InvalidArchive("no local header at its offset".into())))
    }
}

/// Returns the member count that the end record declares. Without that record, the zip library
/// would scan the whole file for one.
fn read_member_count(bytes: &dyn ByteSource) -> Result<u64, ReadError> {
    let mut buffer = Vec::new();
    for search_bytes in END_RECORD_SEARCH_BYTES {
        let tail_range = bytes.size().saturating_sub(search_bytes)..bytes.size();
        let tail = bytes.read(tail_range, &mut buffer)?;
        let Some(offset) = memchr::memmem::rfind(tail, b"PK\x05\x06") else { continue };
        let Some(record) = tail[offset..].first_chunk::<END_RECORD_BYTES>() else { continue };
        let count = u16::from_le_bytes([record[10], record[11]]);
        if count == u16::MAX
            && let Some(offset) = memchr::memmem::rfind(tail, b"PK\x06\x06")
            && let Some(suffix) = tail.get(offset + ZIP64_COUNT_OFFSET..)
            && let Some(count) = suffix.first_chunk()
        {
            return Ok(u64::from_le_bytes(*count));
        }
        return Ok(count.into());
    }
    let message =
        message!("format.torch.missing_end_record", "truncated: the zip archive has no end record");
    Err(ReadError::new(ReadErrorKind::Truncated, message))
}

pub(crate) fn convert_zip_error(error: ZipError) -> ReadError {
    match error {
        ZipError::Io(error) if error.get_ref().is_some_and(|inner| inner.is::<ReadError>()) => {
            error.into()
        }
        other => ReadError::corrupt(message!(
            "format.torch.invalid_archive",
            "a damaged zip archive: %{cause}",
            cause = other
        )),
    }
}

/// Reads the content of a member sequentially. The read that reaches the declared size
/// fails if the CRC-32 differs. `ReadError::from` recovers the cause from its errors.
pub struct MemberReader<'a> {
    decoder: CrcReader<Box<dyn Read + 'a>>,
    remaining_bytes: u64,
    expected_crc32: u32,
}

impl<'a> MemberReader<'a> {
    pub fn new(file: &'a dyn ByteSource, member: ZipMember) -> io::Result<Self> {
        let mut reader = SourceReader::new(file);
        reader.seek(SeekFrom::Start(member.start_byte))?;
        let mut decoder: Box<dyn Read> = Box::new(reader.take(member.stored_bytes));
        if member.is_deflated {
            decoder = Box::new(DeflateDecoder::new(decoder));
        }
        Ok(Self {
            decoder: CrcReader::new(decoder),
            remaining_bytes: member.content_bytes,
            expected_crc32: member.crc32,
        })
    }
}

impl Read for MemberReader<'_> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let requested_bytes = self.remaining_bytes.min(output.len() as u64) as usize;
        if requested_bytes == 0 {
            return Ok(0);
        }
        let result = match self.decoder.read(&mut output[..requested_bytes]) {
            Ok(0) => Err(io::Error::other("fewer bytes than declared")),
            result => result,
        };
        let convert_error = |error| io::Error::other(convert_zip_error(ZipError::Io(error)));
        let byte_count = result.map_err(convert_error)?;
        self.remaining_bytes -= byte_count as u64;
        if self.remaining_bytes == 0 && self.decoder.crc().sum() != self.expected_crc32 {
            return Err(convert_error(io::Error::other("CRC-32 mismatch")));
        }
        Ok(byte_count)
    }
}
