//! The `descr` field of a header: a byte order and a type code, such as `<f4`.

use dump_core::{DType, ReadError, message};

/// The type code of each dtype. The writer uses the first code of a dtype.
const TYPE_CODES: [(DType, &str); 17] = [
    (DType::Float32, "f4"),
    (DType::Float16, "f2"),
    (DType::Float64, "f8"),
    (DType::Bool, "b1"),
    (DType::Int8, "i1"),
    (DType::UInt8, "u1"),
    (DType::Int16, "i2"),
    (DType::UInt16, "u2"),
    (DType::Int32, "i4"),
    (DType::UInt32, "u4"),
    (DType::Int64, "i8"),
    (DType::UInt64, "u8"),
    (DType::Complex64, "c8"),
    (DType::Complex128, "c16"),
    // MindSpore releases have used three codes for bfloat16. NumPy loads none of them.
    (DType::BFloat16, "E2"),
    (DType::BFloat16, "T2"),
    (DType::BFloat16, "h2"),
];

/// Returns the dtype of `descriptor`. `file_name_dtype` resolves a code that gives only a width.
pub(super) fn parse_descriptor(
    descriptor: &str,
    file_name_dtype: Option<DType>,
) -> Result<DType, ReadError> {
    let code = descriptor.trim_start_matches(['<', '>', '|', '=']);
    if let Some(&(dtype, _)) = TYPE_CODES.iter().find(|(_, candidate)| *candidate == code) {
        return Ok(dtype);
    }
    match (code, file_name_dtype) {
        ("V2", Some(dtype @ DType::BFloat16)) => Ok(dtype),
        ("V1" | "f1", Some(dtype)) if dtype.is_float8() => Ok(dtype),
        _ => Err(ReadError::unsupported(message!(
            "format.npy.unknown_dtype",
            "unknown dtype '%{name}'",
            name = descriptor
        ))),
    }
}

/// Formats the little-endian descriptor of `dtype`.
pub(super) fn format_descriptor(dtype: DType) -> String {
    let entry = TYPE_CODES.iter().find(|(candidate, _)| *candidate == dtype);
    let code = entry.map_or("", |(_, code)| code);
    let byte_order = if dtype.byte_width() == 1 { '|' } else { '<' };
    format!("{byte_order}{code}")
}
