//! The checksummed encodings of series files.

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

pub(super) fn prepend_checksum(bytes: &[u8]) -> Vec<u8> {
    [&xxh3_64(bytes).to_le_bytes(), bytes].concat()
}

/// Returns the content after the checksum, or `None` if the checksum does not match.
pub(super) fn verify_checksum(bytes: &[u8]) -> Option<&[u8]> {
    let (checksum, content) = bytes.split_first_chunk()?;
    if u64::from_le_bytes(*checksum) == xxh3_64(content) { Some(content) } else { None }
}

/// Encodes `value` as LZ4-compressed JSON with a checksum.
pub(super) fn encode_with_checksum(value: &impl Serialize) -> Vec<u8> {
    let json = serde_json::to_vec(value).unwrap_or_default();
    prepend_checksum(&lz4_flex::block::compress_prepend_size(&json))
}

/// Returns `None` if `bytes` are corrupt or have an incompatible schema.
pub(super) fn decode_with_checksum<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let json = lz4_flex::block::decompress_size_prepended(verify_checksum(bytes)?).ok()?;
    serde_json::from_slice(&json).ok()
}
