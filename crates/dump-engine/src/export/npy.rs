//! A tensor or a slice as an `.npy` file: in host layout, and in a dtype that NumPy has.

use super::file::{ExportError, FileExport, FileFormat};
use dump_core::values::{Cursor, Selection};
use dump_store::TensorReader;
use std::io::Write;

pub fn create_export(file_stem: String, reader: TensorReader, selection: Selection) -> FileExport {
    FileExport::new(file_stem, FileFormat::Npy, move |output| {
        write_array(output, reader.create_selection_cursor(&selection), &selection.shape())
    })
}

pub(super) fn write_array(
    output: &mut dyn Write,
    cursor: Cursor<'_>,
    shape: &[u64],
) -> Result<(), ExportError> {
    dump_formats::npy::write_tensor(cursor, shape, |block| Ok(output.write_all(block)?))
}
