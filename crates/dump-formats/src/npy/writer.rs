//! Writes npy files that NumPy can load.

use super::descriptor::format_descriptor;
use super::header::MAGIC;
use dump_core::values::{Cursor, READ_BLOCK_ELEMENTS, split_into_blocks};
use dump_core::{DType, ReadError};
use std::ops::Range;

/// The magic string, the version and the length field of a version 1 file.
const PREFIX_BYTES: usize = 10;
const DATA_ALIGNMENT_BYTES: usize = 64;

/// Returns the dtype in which NumPy can load values of `dtype` without loss.
pub fn get_loadable_dtype(dtype: DType) -> DType {
    match dtype {
        _ if dtype == DType::BFloat16 || dtype.is_float8() => DType::Float32,
        other => other.to_unpacked(),
    }
}

/// Encodes the header of a little-endian, C-order file, formatted as MindSpore formats it. A
/// `dtype` that NumPy lacks is widened to one that it has.
pub fn encode_header(dtype: DType, shape: &[u64]) -> Vec<u8> {
    let descriptor = format_descriptor(get_loadable_dtype(dtype));
    let shape: String = shape.iter().map(|length| format!("{length},")).collect();
    let dictionary =
        format!("{{'descr': '{descriptor}', 'fortran_order': False, 'shape': ({shape}), }}");
    // At least one space and a line feed follow the dictionary.
    let data_offset = (PREFIX_BYTES + dictionary.len() + 2).next_multiple_of(DATA_ALIGNMENT_BYTES);
    let width = data_offset - PREFIX_BYTES - 1;
    let length = (width as u16 + 1).to_le_bytes();
    [MAGIC, &[1, 0], &length, format!("{dictionary:width$}\n").as_bytes()].concat()
}

/// Encodes the elements of `cursor` as an npy file of `shape`, and passes it to `write_chunk` in
/// consecutive chunks.
pub fn write_tensor<E: From<ReadError>>(
    mut cursor: Cursor<'_>,
    shape: &[u64],
    mut write_chunk: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<(), E> {
    write_chunk(&encode_header(cursor.dtype(), shape))?;
    let range = 0..cursor.element_count();
    write_elements(&mut cursor, range, write_chunk)
}

/// Passes the elements in `range` to `write_chunk` in consecutive chunks, in their
/// [loadable dtype](get_loadable_dtype).
pub fn write_elements<E: From<ReadError>>(
    cursor: &mut Cursor<'_>,
    range: Range<u64>,
    mut write_chunk: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let mut buffer = Vec::<f32>::new();
    for block in split_into_blocks(range, 8 * READ_BLOCK_ELEMENTS) {
        if get_loadable_dtype(cursor.dtype()) == cursor.dtype() {
            write_chunk(cursor.read_bytes(block)?)?;
        } else {
            write_chunk(bytemuck::cast_slice(cursor.read_values(block, &mut buffer)?))?;
        }
    }
    Ok(())
}
