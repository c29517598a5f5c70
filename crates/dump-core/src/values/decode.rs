//! Decodes little-endian elements to numbers.

use crate::dtype::DType;
use half::{f16, slice::HalfFloatSliceExt};
use std::ops::{Add, Div, Mul, Neg, Sub};

/// A type that values are widened to: `f32` where [`DType::fits_f32`], else `f64`.
pub trait Real: bytemuck::Pod + Default + PartialOrd + Into<f64> + Neg<Output = Self> {
    const DTYPE: DType;
    const INFINITY: Self;
    fn from_f64(value: f64) -> Self;
    fn abs(self) -> Self;
    /// Converts float16 values, with the hardware instruction where there is one.
    fn from_halves(halves: &[f16], output: &mut [Self]);
}

macro_rules! impl_real {
    ($float:ty, $dtype:ident, $convert:ident) => {
        impl Real for $float {
            const DTYPE: DType = DType::$dtype;
            const INFINITY: Self = <$float>::INFINITY;
            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn abs(self) -> Self {
                <$float>::abs(self)
            }
            #[inline(always)]
            fn from_halves(halves: &[f16], output: &mut [Self]) {
                halves.$convert(output);
            }
        }
    };
}
impl_real!(f32, Float32, convert_to_f32_slice);
impl_real!(f64, Float64, convert_to_f64_slice);

/// A type that the comparison kernel computes in.
pub trait Arithmetic:
    Real + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
}

impl Arithmetic for f32 {}
impl Arithmetic for f64 {}

/// Converts the elements in `bytes` into `output`, which has the same element count. A complex
/// element becomes its magnitude.
#[multiversion::multiversion(targets = "simd")]
pub(super) fn widen_elements<T: Real>(dtype: DType, bytes: &[u8], output: &mut [T]) {
    macro_rules! convert_each {
        ($width:literal, $convert:expr) => {
            for (value, &element) in output.iter_mut().zip(bytes.as_chunks::<$width>().0) {
                *value = T::from_f64($convert(element) as f64);
            }
        };
    }
    match dtype {
        DType::Bool => convert_each!(1, |[byte]: [u8; 1]| u8::from(byte != 0)),
        DType::Int8 | DType::Int4 | DType::Int2 => convert_each!(1, i8::from_le_bytes),
        DType::UInt8 | DType::UInt2 | DType::UInt1 => convert_each!(1, u8::from_le_bytes),
        DType::Int16 => convert_each!(2, i16::from_le_bytes),
        DType::UInt16 => convert_each!(2, u16::from_le_bytes),
        DType::Int32 => convert_each!(4, i32::from_le_bytes),
        DType::UInt32 => convert_each!(4, u32::from_le_bytes),
        DType::Int64 => convert_each!(8, i64::from_le_bytes),
        DType::UInt64 => convert_each!(8, u64::from_le_bytes),
        DType::Float8E5M2 => {
            convert_each!(1, |[byte]: [u8; 1]| f16::from_le_bytes([0, byte]).to_f32())
        }
        DType::Float8E4M3 => convert_each!(1, decode_e4m3),
        DType::HiFloat8 => convert_each!(1, |[byte]: [u8; 1]| HIFLOAT8_VALUES[usize::from(byte)]),
        DType::Float8E8M0 => convert_each!(1, decode_e8m0),
        DType::Float16 => match bytemuck::try_cast_slice(bytes) {
            Ok(halves) => widen_halves(halves, output),
            Err(_) => convert_each!(2, |b| f16::from_le_bytes(b).to_f32()),
        },
        DType::BFloat16 => {
            convert_each!(2, |b| f32::from_bits(u32::from(u16::from_le_bytes(b)) << 16))
        }
        DType::Float32 => convert_each!(4, f32::from_le_bytes),
        DType::Float64 => convert_each!(8, f64::from_le_bytes),
        DType::Complex64 => {
            convert_each!(8, |b: [u8; 8]| compute_magnitude(decode_complex(DType::Float32, &b)))
        }
        DType::Complex128 => {
            convert_each!(16, |b: [u8; 16]| compute_magnitude(decode_complex(DType::Float64, &b)))
        }
    }
}

/// On x86-64, [`Real::from_halves`] calls a function for each instruction, so this loop has it inline.
#[multiversion::multiversion(targets("x86_64+avx2+f16c"))]
fn widen_halves<T: Real>(halves: &[f16], output: &mut [T]) {
    multiversion::target::match_target! {
        "x86_64+f16c" => {
            let (groups, remainder) = halves.as_chunks::<8>();
            let (output_groups, output_remainder) = output.as_chunks_mut::<8>();
            for (values, &group) in output_groups.iter_mut().zip(groups) {
                let wide = std::arch::x86_64::_mm256_cvtph_ps(bytemuck::cast(group));
                for (value, wide) in values.iter_mut().zip(bytemuck::cast::<_, [f32; 8]>(wide)) {
                    *value = T::from_f64(wide.into());
                }
            }
            T::from_halves(remainder, output_remainder);
        },
        _ => T::from_halves(halves, output),
    }
}

/// float8 e4m3fn has no infinities, and one NaN of each sign.
fn decode_e4m3([byte]: [u8; 1]) -> f32 {
    let bits = u16::from(byte & 0x80) << 8 | u16::from(byte & 0x7f) << 7;
    if byte & 0x7f == 0x7f { f32::NAN } else { f16::from_bits(bits).to_f32() * 256.0 }
}

/// float8 e8m0 is the exponent field of a float32, with no sign, no zero and no infinity.
fn decode_e8m0([byte]: [u8; 1]) -> f32 {
    match byte {
        0 => f32::MIN_POSITIVE / 2.0,
        u8::MAX => f32::NAN,
        _ => f32::from_bits(u32::from(byte) << 23),
    }
}

static HIFLOAT8_VALUES: [f32; 256] = {
    let mut values = [0.0; 256];
    let mut code = 0;
    while code < values.len() {
        values[code] = decode_hifloat8(code as u32);
        code += 1;
    }
    values
};

/// A hifloat8 has a sign, a prefix that gives the widths of the next two fields, an exponent and a
/// mantissa. The exponent is a sign and a magnitude whose leading 1 is implicit.
const fn decode_hifloat8(code: u32) -> f32 {
    let (sign, bits) = (if code < 0x80 { 1.0 } else { -1.0 }, code & 0x7f);
    let (exponent_width, mantissa_width) = match bits {
        0 => return if code == 0 { 0.0 } else { f32::NAN },
        // A subnormal value is 2^(bits - 23).
        1..0x08 => return sign * f32::from_bits((127 + bits - 23) << 23),
        0x08..0x10 => (0, 3),
        0x10..0x20 => (1, 3),
        0x20..0x40 => (2, 3),
        0x40..0x60 => (3, 2),
        0x6f => return sign * f32::INFINITY,
        _ => (4, 1),
    };
    let leading_bit = (1 << exponent_width) / 2;
    let exponent = (bits >> mantissa_width) % (1 << exponent_width);
    let biased_exponent =
        if exponent < leading_bit { 127 + leading_bit + exponent } else { 127 - exponent };
    let mantissa = bits % (1 << mantissa_width);
    sign * f32::from_bits(biased_exponent << 23 | mantissa << (23 - mantissa_width))
}

fn decode_complex(dtype: DType, bytes: &[u8]) -> [f64; 2] {
    let mut parts = [0.0; 2];
    widen_elements(dtype, bytes, &mut parts);
    parts
}

fn compute_magnitude([real, imaginary]: [f64; 2]) -> f64 {
    // `hypot` of an Inf and a NaN is Inf, which would hide the NaN.
    if real.is_nan() || imaginary.is_nan() { f64::NAN } else { real.hypot(imaginary) }
}

/// The exact value of one element. An `f64` would round 64-bit integers and lose a complex phase.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    Bool(bool),
    Int(i64),
    UInt(u64),
    Float(f64),
    Complex([f64; 2]),
}

impl Scalar {
    pub(super) fn decode(dtype: DType, bytes: &[u8]) -> Self {
        let decode_number = || {
            let mut value = [0.0];
            widen_elements(dtype, bytes, &mut value);
            value[0]
        };
        match dtype {
            DType::Bool => Self::Bool(bytes[0] != 0),
            DType::Int64 => Self::Int(bytemuck::pod_read_unaligned(bytes)),
            DType::UInt64 => Self::UInt(bytemuck::pod_read_unaligned(bytes)),
            DType::Complex64 => Self::Complex(decode_complex(DType::Float32, bytes)),
            DType::Complex128 => Self::Complex(decode_complex(DType::Float64, bytes)),
            _ if dtype.is_float() => Self::Float(decode_number()),
            _ => Self::Int(decode_number() as i64),
        }
    }
}

/// Returns element `index` of the packed `bytes`, as a byte of the unpacked type.
pub(super) fn unpack_element(dtype: DType, bytes: &[u8], index: u64) -> u8 {
    let bits = dtype.bit_width() as u32;
    let (byte, bit_offset) =
        (bytes[(index * dtype.bit_width() / 8) as usize], (index * dtype.bit_width() % 8) as u32);
    // uint1 is packed from the high bit, and the others from the low one.
    let high_aligned =
        if dtype == DType::UInt1 { byte << bit_offset } else { byte << (8 - bits - bit_offset) };
    match dtype.to_unpacked() {
        DType::Int8 => ((high_aligned as i8) >> (8 - bits)) as u8,
        _ => high_aligned >> (8 - bits),
    }
}
