//! The protobuf header of a container, which gives the byte range of each tensor.

use dump_core::model::Io;
use dump_core::values::ByteSource;
use dump_core::{DType, ReadError, message};
use prost::Message;
use prost::bytes::Bytes;
use std::ops::Range;

/// The size of the length field that precedes the header.
const PREFIX_BYTES: u64 = 8;
const MAX_HEADER_BYTES: u64 = 1 << 20;

/// Indexed by `format_code`.
#[rustfmt::skip]
const FORMAT_NAMES: [&str; 50] = [
    "NCHW", "NHWC", "ND", "NC1HWC0", "FRACTAL_Z", "NC1C0HWPAD", "NHWC1C0", "FSR_NCHW",
    "FRACTAL_DECONV", "C1HWNC0", "FRACTAL_DECONV_TRANSPOSE", "FRACTAL_DECONV_SP_STRIDE_TRANS",
    "NC1HWC0_C04", "FRACTAL_Z_C04", "CHWN", "FRACTAL_DECONV_SP_STRIDE8_TRANS", "HWCN",
    "NC1KHKWHWC0", "BN_WEIGHT", "FILTER_HWCK", "HASHTABLE_LOOKUP_LOOKUPS", "HASHTABLE_LOOKUP_KEYS",
    "HASHTABLE_LOOKUP_VALUE", "HASHTABLE_LOOKUP_OUTPUT", "HASHTABLE_LOOKUP_HITS", "C1HWNCoC0", "MD",
    "NDHWC", "FRACTAL_ZZ", "FRACTAL_NZ", "NCDHW", "DHWCN", "NDC1HWC0", "FRACTAL_Z_3D", "CN", "NC",
    "DHWNC", "FRACTAL_Z_3D_TRANSPOSE", "FRACTAL_ZN_LSTM", "FRACTAL_Z_G", "RESERVED", "ALL", "NULL",
    "ND_RNN_BIAS", "FRACTAL_ZN_RNN", "YUV", "YUV_A", "NCL", "FRACTAL_Z_WINO", "C1HWC0",
];

/// Indexed by `type_code`. Graph files use different codes.
#[rustfmt::skip]
const DTYPE_NAMES: [&str; 41] = [
    "undefined", "float32", "float16", "int8", "uint8", "int16", "uint16", "int32", "int64",
    "uint32", "uint64", "bool", "float64", "string", "dual_sub_int8", "dual_sub_uint8", "complex64",
    "complex128", "qint8", "qint16", "qint32", "quint8", "quint16", "resource", "string_ref",
    "dual", "variant", "bfloat16", "int4", "uint1", "int2", "uint2", "complex32", "hifloat8",
    "float8_e5m2", "float8_e4m3fn", "float8_e8m0", "float6_e3m2", "float6_e2m3", "float4_e2m1",
    "float4_e1m2",
];

#[derive(Message)]
struct DumpData {
    #[prost(message, repeated, tag = "3")]
    outputs: Vec<Output>,
    #[prost(message, repeated, tag = "4")]
    inputs: Vec<Input>,
    #[prost(string, tag = "6")]
    op_name: String,
}

/// The attributes in `DumpData`. Their tag is unconfirmed, so they are decoded separately, and a
/// failure is ignored.
#[derive(Message)]
struct AttributeList {
    #[prost(message, repeated, tag = "7")]
    attributes: Vec<Attribute>,
}

#[derive(Message)]
struct Attribute {
    #[prost(string, tag = "2")]
    value: String,
}

/// The node that an output belonged to before fusion and format selection.
#[derive(Message)]
struct OriginalOperator {
    #[prost(uint32, tag = "4")]
    format_code: u32,
}

#[derive(Message)]
struct Shape {
    #[prost(uint64, repeated, tag = "1")]
    dims: Vec<u64>,
}

/// Inputs and outputs have the same fields, but with different tags.
macro_rules! define_tensor_message {
    ($name:ident, $io:expr, $data:literal, $size:literal, $host:literal, $groups:literal $(, $original:ident = $original_tag:literal)?) => {
        #[derive(Message)]
        struct $name {
            #[prost(uint32, tag = "1")]
            type_code: u32,
            #[prost(uint32, tag = "2")]
            format_code: u32,
            #[prost(message, optional, tag = "3")]
            shape: Option<Shape>,
            #[prost(bytes = "bytes", tag = $data)]
            data: Bytes,
            #[prost(uint64, tag = $size)]
            size: u64,
            #[prost(message, optional, tag = $host)]
            host_shape: Option<Shape>,
            #[prost(int32, tag = $groups)]
            groups: i32,
            $(
                #[prost(message, optional, tag = $original_tag)]
                $original: Option<OriginalOperator>,
            )?
        }

        impl $name {
            fn into_entry(self, slot: u32, payloads: &mut PayloadLocator) -> TensorEntry {
                let get_dims = |shape: Option<Shape>| shape.unwrap_or_default().dims;
                TensorEntry {
                    io: $io,
                    slot,
                    type_code: self.type_code,
                    format_code: self.format_code,
                    shape: get_dims(self.shape),
                    host_shape: get_dims(self.host_shape),
                    group_count: self.groups.try_into().unwrap_or(0),
                    original_format: None,
                    may_include_padding: false,
                    payload: payloads.locate_next(&self.data, self.size),
                }
            }
        }
    };
}
define_tensor_message!(Input, Io::Input, "4", "5", "6", "7");
define_tensor_message!(Output, Io::Output, "5", "6", "7", "8", original_operator = "4");

/// Computes the byte range of each payload, in file order.
struct PayloadLocator {
    header: Bytes,
    header_offset: u64,
    next_offset: u64,
}

impl PayloadLocator {
    /// Locates `inline_data` within the header or, if it is empty, the next `size` bytes after it.
    fn locate_next(&mut self, inline_data: &Bytes, size: u64) -> Range<u64> {
        if inline_data.is_empty() {
            let start = self.next_offset;
            self.next_offset = start.saturating_add(size);
            return start..self.next_offset;
        }
        // A decoded `Bytes` field shares the header's buffer, so its address gives its offset.
        let offset = inline_data.as_ptr().addr().wrapping_sub(self.header.as_ptr().addr());
        let start = self.header_offset.saturating_add(offset as u64);
        start..start.saturating_add(inline_data.len() as u64)
    }
}

/// One tensor, as the header describes it.
pub(super) struct TensorEntry {
    pub io: Io,
    pub slot: u32,
    type_code: u32,
    format_code: u32,
    /// The shape on the device.
    pub shape: Vec<u64>,
    /// Empty if it was not recorded.
    pub host_shape: Vec<u64>,
    /// The order of the axes of `host_shape`, if it was recorded.
    pub original_format: Option<&'static str>,
    /// Whether `shape` was derived from the size of the payload.
    pub may_include_padding: bool,
    pub group_count: u64,
    /// The declared byte range, which can exceed the file.
    pub payload: Range<u64>,
}

impl TensorEntry {
    /// Whether the entry is a placeholder for an omitted optional input.
    pub fn is_absent(&self) -> bool {
        self.payload.is_empty() && (self.type_code == 0 || self.shape.is_empty())
    }

    pub fn get_dtype(&self) -> Result<DType, ReadError> {
        let Some(name) = DTYPE_NAMES.get(self.type_code as usize) else {
            return Err(ReadError::unsupported(message!(
                "format.container.unknown_dtype_code",
                "unknown dtype number %{code}",
                code = self.type_code
            )));
        };
        DType::parse(name).ok_or_else(|| {
            ReadError::unsupported(message!(
                "format.container.unsupported_dtype",
                "unsupported dtype %{name}",
                name = name
            ))
        })
    }

    pub fn get_format_name(&self) -> String {
        match FORMAT_NAMES.get(self.format_code as usize) {
            Some(&name) => name.into(),
            None => format!("FORMAT_{}", self.format_code),
        }
    }
}

pub(super) struct Header {
    /// The operator's full name, unmangled. It may be empty.
    pub op_name: String,
    /// Inputs and then outputs, which is the order of their payloads.
    pub entries: Vec<TensorEntry>,
    encoded: Bytes,
}

impl Header {
    pub fn read(bytes: &dyn ByteSource) -> Result<Self, ReadError> {
        let size = bytes.size();
        if size < PREFIX_BYTES {
            return Err(ReadError::truncated(PREFIX_BYTES, size));
        }
        let prefix = bytes.read(0..PREFIX_BYTES, &mut Vec::new())?.try_into();
        let length = prefix.map_or(u64::MAX, u64::from_le_bytes);
        if length > MAX_HEADER_BYTES {
            // The oldest files have no prefix, and their payloads are inside the header.
            if size <= MAX_HEADER_BYTES
                && let Ok(header) = Self::decode(bytes, 0..size)
            {
                return Ok(header);
            }
            return Err(ReadError::corrupt(message!(
                "format.container.header_too_large",
                "not an Ascend container: it declares a header of %{length} bytes, and the limit \
                 is %{limit}",
                length = length,
                limit = MAX_HEADER_BYTES
            )));
        }
        if PREFIX_BYTES + length > size {
            return Err(ReadError::truncated(PREFIX_BYTES + length, size));
        }
        Self::decode(bytes, PREFIX_BYTES..PREFIX_BYTES + length)
    }

    pub fn decode_attribute_values(&self) -> Vec<String> {
        let list = AttributeList::decode(self.encoded.clone()).unwrap_or_default();
        list.attributes.into_iter().map(|attribute| attribute.value).collect()
    }

    fn decode(bytes: &dyn ByteSource, range: Range<u64>) -> Result<Self, ReadError> {
        let header = Bytes::copy_from_slice(bytes.read(range.clone(), &mut Vec::new())?);
        let DumpData { outputs, inputs, op_name } =
            DumpData::decode(header.clone()).map_err(|error| {
                ReadError::corrupt(message!(
                    "format.container.invalid_header",
                    "not an Ascend container: %{cause}",
                    cause = error
                ))
            })?;
        if inputs.is_empty() && outputs.is_empty() && (op_name.is_empty() || range.start == 0) {
            return Err(ReadError::corrupt(message!(
                "format.container.empty_header",
                "not an Ascend container: its header lists no tensor"
            )));
        }
        let mut payloads =
            PayloadLocator { header, header_offset: range.start, next_offset: range.end };
        let mut entries = Vec::with_capacity(inputs.len() + outputs.len());
        for (input, slot) in inputs.into_iter().zip(0..) {
            entries.push(input.into_entry(slot, &mut payloads));
        }
        for (output, slot) in outputs.into_iter().zip(0..) {
            let original_format = (output.original_operator.as_ref())
                .and_then(|operator| FORMAT_NAMES.get(operator.format_code as usize).copied());
            entries.push(TensorEntry { original_format, ..output.into_entry(slot, &mut payloads) });
        }
        Ok(Self { op_name, entries, encoded: payloads.header })
    }
}
