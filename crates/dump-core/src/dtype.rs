//! Element types, and the aliases that dumps use for them.

use serde::{Deserialize, Serialize};
use std::fmt;

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum DType {
    Bool,
    UInt1,
    Int2,
    UInt2,
    Int4,
    Int8,
    UInt8,
    Int16,
    UInt16,
    Int32,
    UInt32,
    Int64,
    UInt64,
    #[serde(rename = "float8_e5m2")]
    Float8E5M2,
    #[serde(rename = "float8_e4m3fn")]
    Float8E4M3,
    Float16,
    BFloat16,
    Float32,
    Float64,
    Complex64,
    Complex128,
    /// Ascend's 8-bit float, whose mantissa has 3 bits near 1 and fewer toward both ends.
    HiFloat8,
    /// A power of two, used as the scale of a block of narrower values.
    #[serde(rename = "float8_e8m0fnu")]
    Float8E8M0,
}

/// The range and precision of a floating-point type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FloatLimits {
    /// The largest finite value.
    pub max: f64,
    /// The smallest positive value that has full precision.
    pub min_normal: f64,
    /// The distance from 1 to the next value.
    pub epsilon: f64,
}

/// Each type with its bit width, NumPy name and aliases, in declaration order.
const TYPES: [(DType, u8, &str, &[&str]); 23] = [
    (DType::Bool, 8, "bool", &["bool_"]),
    (DType::UInt1, 1, "uint1", &[]),
    (DType::Int2, 2, "int2", &[]),
    (DType::UInt2, 2, "uint2", &[]),
    (DType::Int4, 4, "int4", &["qint4x2"]),
    (DType::Int8, 8, "int8", &["qint8"]),
    (DType::UInt8, 8, "uint8", &["quint8"]),
    (DType::Int16, 16, "int16", &["qint16", "short"]),
    (DType::UInt16, 16, "uint16", &["quint16"]),
    (DType::Int32, 32, "int32", &["qint32", "int"]),
    (DType::UInt32, 32, "uint32", &["uint"]),
    (DType::Int64, 64, "int64", &["long"]),
    (DType::UInt64, 64, "uint64", &[]),
    (DType::Float8E5M2, 8, "float8_e5m2", &["float8e5m2", "f8e5m2", "e5m2"]),
    (DType::Float8E4M3, 8, "float8_e4m3fn", &["float8e4m3fn", "f8e4m3fn", "e4m3fn"]),
    (DType::Float16, 16, "float16", &["half", "fp16"]),
    (DType::BFloat16, 16, "bfloat16", &["bf16"]),
    (DType::Float32, 32, "float32", &["float", "fp32"]),
    (DType::Float64, 64, "float64", &["double"]),
    (DType::Complex64, 64, "complex64", &[]),
    (DType::Complex128, 128, "complex128", &[]),
    (DType::HiFloat8, 8, "hifloat8", &["hifloat8tensor", "hif8"]),
    (DType::Float8E8M0, 8, "float8_e8m0fnu", &["float8_e8m0", "float8e8m0", "f8e8m0"]),
];

impl DType {
    /// Parses a MindSpore, CANN, PyTorch or NumPy type name, ignoring case.
    ///
    /// ```
    /// use dump_core::DType;
    /// assert_eq!(DType::parse("kNumberTypeFloat32"), Some(DType::Float32));
    /// assert_eq!(DType::parse("torch.bfloat16"), Some(DType::BFloat16));
    /// assert_eq!(DType::parse("unsupported(12)"), None);
    /// ```
    pub fn parse(text: &str) -> Option<Self> {
        let prefixes = ["kNumberType", "torch.", "torch_npu.", "mindspore.", "DT_"];
        let unprefixed =
            prefixes.iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(text);
        let matches_name = |name: &&str| name.eq_ignore_ascii_case(unprefixed);
        // The common types are near the end, and aliases are rare.
        let by_name = TYPES.iter().rfind(|(_, _, name, _)| matches_name(name));
        let by_alias = || TYPES.iter().rfind(|(.., aliases)| aliases.iter().any(matches_name));
        by_name.or_else(by_alias).map(|entry| entry.0)
    }

    /// Every type, in the order of its discriminant.
    pub fn all() -> impl Iterator<Item = Self> {
        TYPES.iter().map(|entry| entry.0)
    }

    /// NumPy's name for the type.
    pub fn name(self) -> &'static str {
        TYPES[self as usize].2
    }

    /// The width of one stored element in bits.
    pub fn bit_width(self) -> u64 {
        TYPES[self as usize].1.into()
    }

    /// The size of `count` stored elements in bytes, or `None` on overflow.
    pub fn compute_byte_count(self, count: u64) -> Option<u64> {
        Some(count.checked_mul(self.bit_width())?.div_ceil(8))
    }

    /// The type that holds one element in whole bytes: itself, unless it is packed.
    pub fn to_unpacked(self) -> Self {
        match self {
            Self::Int2 | Self::Int4 => Self::Int8,
            Self::UInt1 | Self::UInt2 => Self::UInt8,
            other => other,
        }
    }

    /// The size in bytes of one element of the [`to_unpacked`](Self::to_unpacked) type.
    pub fn byte_width(self) -> usize {
        self.bit_width().div_ceil(8) as usize
    }

    /// Whether the type can hold a NaN: the floating-point and complex types.
    pub fn is_float(self) -> bool {
        self.get_float_limits().is_some()
    }

    /// Whether the type is one of the 8-bit floating-point types.
    pub fn is_float8(self) -> bool {
        self.bit_width() == 8 && self.is_float()
    }

    /// Whether `f32` holds every value of the type exactly.
    pub fn fits_f32(self) -> bool {
        self.bit_width() <= 16 || self == Self::Float32
    }

    /// The limits of a floating-point type, or of a complex type's parts.
    pub fn get_float_limits(self) -> Option<FloatLimits> {
        let (max, min_exponent, mantissa_bits) = match self {
            Self::Float8E5M2 => (57344.0, -14, 2),
            Self::Float8E4M3 => (448.0, -6, 3),
            Self::HiFloat8 => (32768.0, -15, 3),
            Self::Float8E8M0 => (2f64.powi(127), -127, 0),
            Self::Float16 => (65504.0, -14, 10),
            Self::BFloat16 => (half::bf16::MAX.to_f64(), -126, 7),
            Self::Float32 | Self::Complex64 => (f32::MAX.into(), -126, 23),
            Self::Float64 | Self::Complex128 => (f64::MAX, -1022, 52),
            _ => return None,
        };
        let (min_normal, epsilon) = (2f64.powi(min_exponent), 2f64.powi(-mantissa_bits));
        Some(FloatLimits { max, min_normal, epsilon })
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_match_serialisation_and_round_trip() {
        for (index, dtype) in DType::all().enumerate() {
            assert_eq!(dtype as usize, index);
            assert_eq!(serde_json::to_value(dtype).unwrap(), dtype.name());
            assert_eq!(DType::parse(&dtype.name().to_uppercase()), Some(dtype));
        }
    }
}
