//! Iterates over the fields of a protobuf message without copying them.
//!
//! Generated structs do not fit: most of a graph file is repeated source comments, and decoding it
//! would allocate many times the file's size before any limit could apply.

use dump_core::{ReadError, message};
use prost::encoding::{WireType, decode_key, decode_varint};

/// One field. A number's bits are in `number`, and a string's or message's bytes in `bytes`.
#[derive(Clone, Copy, Default)]
pub(super) struct Field<'a> {
    pub tag: u32,
    pub number: u64,
    pub bytes: &'a [u8],
}

impl<'a> Field<'a> {
    pub fn to_str(self) -> Result<&'a str, ReadError> {
        str::from_utf8(self.bytes).map_err(|_| {
            ReadError::corrupt(message!("format.protobuf.invalid_utf8", "a name is not UTF-8"))
        })
    }

    /// Iterates over the fields of the message in this field. It ends after the first error.
    pub fn iter_fields(self) -> impl Iterator<Item = Result<Field<'a>, ReadError>> {
        let mut input = self.bytes;
        std::iter::from_fn(move || {
            if input.is_empty() {
                return None;
            }
            let field = read_field(&mut input);
            if field.is_err() {
                input = &[];
            }
            Some(field)
        })
    }

    /// Iterates over the fields with `tag`, and over any error.
    pub fn iter_repeated(self, tag: u32) -> impl Iterator<Item = Result<Field<'a>, ReadError>> {
        self.iter_fields().filter(move |field| !field.as_ref().is_ok_and(|field| field.tag != tag))
    }

    pub fn find_field(self, tag: u32) -> Result<Option<Field<'a>>, ReadError> {
        self.iter_repeated(tag).next().transpose()
    }

    /// Returns the first field with `tag`, or the protobuf default: empty and zero.
    pub fn get_field(self, tag: u32) -> Result<Field<'a>, ReadError> {
        Ok(self.find_field(tag)?.unwrap_or_default())
    }
}

fn read_field<'a>(input: &mut &'a [u8]) -> Result<Field<'a>, ReadError> {
    let convert_error = |error: prost::DecodeError| {
        ReadError::corrupt(message!(
            "format.protobuf.invalid_encoding",
            "not a graph in protobuf form: %{cause}",
            cause = error
        ))
    };
    let (tag, wire_type) = decode_key(input).map_err(convert_error)?;
    let length = match wire_type {
        WireType::Varint => {
            return Ok(Field {
                tag,
                number: decode_varint(input).map_err(convert_error)?,
                bytes: &[],
            });
        }
        WireType::ThirtyTwoBit => 4,
        WireType::SixtyFourBit => 8,
        WireType::LengthDelimited => decode_varint(input).map_err(convert_error)?,
        WireType::StartGroup | WireType::EndGroup => {
            return Err(ReadError::corrupt(message!(
                "format.protobuf.unexpected_group",
                "not a graph in protobuf form: field %{tag} is a group",
                tag = tag
            )));
        }
    };
    let bytes = usize::try_from(length).ok().and_then(|length| input.split_off(..length));
    let bytes = bytes.ok_or_else(|| ReadError::truncated(length, input.len() as u64))?;
    Ok(match wire_type {
        WireType::LengthDelimited => Field { tag, number: 0, bytes },
        _ => {
            let number = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            Field { tag, number, bytes: &[] }
        }
    })
}
