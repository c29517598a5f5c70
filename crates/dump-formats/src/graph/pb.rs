//! Parses `ms_output_trace_code_graph_N.pb`: a `ModelProto`, or a bare `GraphProto`.

use super::builder::{GraphBuilder, Operand, ParsedNode};
use super::literal::{MAX_LIST_DEPTH, MAX_LIST_ITEMS, format_list};
use super::protobuf::Field;
use super::stack_trace::FrameOrder;
use dump_core::graph::{Graph, Parameter, TensorType};
use dump_core::{DType, ReadError};
use foldhash::HashMap;
use std::ops::RangeInclusive;

/// A model starts with `ir_version`, a varint with tag 1.
const MODEL_FIRST_BYTE: u8 = 0x08;

// Field tags, named after the message and the field.
const MODEL_GRAPH: u32 = 4;
const GRAPH_NODE: u32 = 1;
const GRAPH_PARAMETER: u32 = 3;
const GRAPH_OUTPUT: u32 = 4;
const GRAPH_CONSTANT: u32 = 5;
const NODE_INPUT: u32 = 1;
const NODE_NAME: u32 = 2;
const NODE_OP_TYPE: u32 = 3;
const NODE_ATTRIBUTE: u32 = 5;
const NODE_OUTPUT_TYPE: u32 = 6;
const NODE_FULL_NAME: u32 = 8;
const NODE_SOURCE_TRACE: u32 = 9;
const TYPE_CODE: u32 = 1;
const TYPE_TENSOR: u32 = 2;
const TENSOR_DTYPE: u32 = 1;
const TENSOR_SHAPE: u32 = 2;
const SHAPE_AXIS: u32 = 1;
const AXIS_LENGTH: u32 = 1;
const VALUE_TYPE_CODE: u32 = 1;
const VALUE_BOOL: u32 = 2;
const VALUE_INT: u32 = 3;
const VALUE_UINT: u32 = 4;
const VALUE_FLOAT: u32 = 5;
const VALUE_DOUBLE: u32 = 6;
const VALUE_STRING: u32 = 7;
/// The repeated forms of `VALUE_BOOL` to `VALUE_STRING`, in the same order.
const VALUE_REPEATED_SCALARS: RangeInclusive<u32> = 10..=15;
const VALUE_ITEM: u32 = 18;
const VALUE_TYPE: u32 = 20;
/// The first two fields of an input, a parameter, an output, an attribute and a constant.
const NAME: u32 = 1;
const CONTENT: u32 = 2;

const TENSOR_TYPE_CODE: u64 = 14;
const SEQUENCE_TYPE_CODES: RangeInclusive<u64> = 16..=32;
const MONAD_TYPE_CODES: [u64; 2] = [43, 44];

type SymbolTable<'a> = HashMap<&'a [u8], Operand>;

/// Parses the protobuf form of a graph.
pub fn parse_pb(bytes: &[u8]) -> Result<Graph, ReadError> {
    let root = Field { bytes, ..Field::default() };
    let is_model = bytes.first() == Some(&MODEL_FIRST_BYTE);
    let graph = if is_model { root.get_field(MODEL_GRAPH)? } else { root };
    let mut builder = GraphBuilder::default();
    let mut symbols = SymbolTable::default();
    for parameter in graph.iter_repeated(GRAPH_PARAMETER) {
        let parameter = parameter?;
        let name = parameter.get_field(NAME)?;
        let tensor_type = parameter.get_field(CONTENT)?;
        let parameter = Parameter {
            name: name.to_str()?.into(),
            tensor_type: decode_tensor_type(tensor_type)?,
            is_persistent: None,
        };
        symbols.insert(name.bytes, builder.add_parameter(parameter)?);
    }
    for constant in graph.iter_repeated(GRAPH_CONSTANT) {
        let constant = constant?;
        builder.count_node()?;
        let operand = match constant.find_field(CONTENT)? {
            // The exporter writes an empty value for a monad.
            Some(value) if value.bytes.is_empty() => Operand::Monad,
            Some(value) if MONAD_TYPE_CODES.contains(&value.get_field(VALUE_TYPE_CODE)?.number) => {
                Operand::Monad
            }
            Some(value) => builder.add_constant(format_value(value, 0)?.as_deref()),
            None => builder.add_constant(None),
        };
        symbols.insert(constant.get_field(NAME)?.bytes, operand);
    }
    for node in graph.iter_repeated(GRAPH_NODE) {
        let (name, node) = decode_node(node?, &symbols, &mut builder)?;
        symbols.insert(name, builder.add_node(node, FrameOrder::InnermostFirst)?);
    }
    for output in graph.iter_repeated(GRAPH_OUTPUT) {
        builder.add_result(resolve_reference(output?, &symbols)?)?;
    }
    builder.finish()
}

fn resolve_reference(
    reference: Field<'_>,
    symbols: &SymbolTable<'_>,
) -> Result<Operand, ReadError> {
    Ok(symbols.get(reference.get_field(NAME)?.bytes).copied().unwrap_or(Operand::UNKNOWN))
}

/// Decodes a `NodeProto`. Also returns the name by which other nodes refer to it.
fn decode_node<'a>(
    message: Field<'a>,
    symbols: &SymbolTable<'a>,
    builder: &mut GraphBuilder<'a>,
) -> Result<(&'a [u8], ParsedNode<'a>), ReadError> {
    let mut name: &[u8] = &[];
    let mut node = ParsedNode::default();
    for field in message.iter_fields() {
        let field = field?;
        match field.tag {
            // An input whose second field is set is a control edge.
            NODE_INPUT if field.get_field(CONTENT)?.number == 0 => {
                builder.count_operand()?;
                node.inputs.push(resolve_reference(field, symbols)?);
            }
            NODE_NAME => name = field.bytes,
            NODE_OP_TYPE => node.op_type = field.to_str()?,
            NODE_ATTRIBUTE => {
                builder.count_operand()?;
                let attribute_name = field.get_field(NAME)?.to_str()?;
                if let Some(value) = format_value(field.get_field(CONTENT)?, 0)? {
                    node.attributes.push((attribute_name, value));
                }
            }
            NODE_OUTPUT_TYPE => node.output = decode_tensor_type(field)?,
            NODE_FULL_NAME => node.full_name = field.to_str()?,
            // The trace has the encoding of the script, and the graph is usable without it.
            NODE_SOURCE_TRACE => node.trace = field.to_str().unwrap_or_default(),
            _ => {}
        }
    }
    Ok((name, node))
}

/// Decodes a `TypeProto`. The dtype and shape of anything but a tensor are unknown.
fn decode_tensor_type(message: Field<'_>) -> Result<TensorType, ReadError> {
    if message.get_field(TYPE_CODE)?.number != TENSOR_TYPE_CODE {
        return Ok(TensorType::default());
    }
    let tensor = message.get_field(TYPE_TENSOR)?;
    let mut shape = Some(Vec::new());
    for axis in tensor.get_field(TENSOR_SHAPE)?.iter_repeated(SHAPE_AXIS).take(MAX_LIST_ITEMS) {
        let length = axis?.get_field(AXIS_LENGTH)?.number;
        // A dynamic axis has a negative length.
        if length.cast_signed() < 0 {
            shape = None;
        } else if let Some(shape) = &mut shape {
            shape.push(length);
        }
    }
    Ok(TensorType { dtype: decode_dtype(tensor.get_field(TENSOR_DTYPE)?.number), shape })
}

fn decode_dtype(code: u64) -> Option<DType> {
    const DTYPE_NAMES: [&str; 12] = [
        "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
        "float16", "float32", "float64",
    ];
    match code {
        1..=12 => DType::parse(DTYPE_NAMES[code as usize - 1]),
        46 => Some(DType::BFloat16),
        _ => None,
    }
}

/// Formats a `ValueProto` that is a scalar, a dtype or a short list of those.
fn format_value(value: Field<'_>, depth: usize) -> Result<Option<String>, ReadError> {
    let mut items = Vec::new();
    let mut is_list = false;
    for field in value.iter_fields() {
        let field = field?;
        let Field { mut tag, number, bytes } = field;
        if VALUE_REPEATED_SCALARS.contains(&tag) {
            tag = tag - VALUE_REPEATED_SCALARS.start() + VALUE_BOOL;
        }
        let item = match tag {
            VALUE_TYPE_CODE => {
                is_list = SEQUENCE_TYPE_CODES.contains(&number);
                continue;
            }
            VALUE_BOOL => Some((number != 0).to_string()),
            VALUE_INT => Some(number.cast_signed().to_string()),
            VALUE_UINT => Some(number.to_string()),
            VALUE_FLOAT => Some(format!("{:?}", f32::from_bits(number as u32))),
            VALUE_DOUBLE => Some(format!("{:?}", f64::from_bits(number))),
            VALUE_STRING => Some(String::from_utf8_lossy(bytes).into_owned()),
            VALUE_ITEM if depth < MAX_LIST_DEPTH => format_value(field, depth + 1)?,
            VALUE_TYPE => {
                let type_code = field.get_field(TYPE_CODE)?.number;
                let element_code = field.get_field(TYPE_TENSOR)?.get_field(TENSOR_DTYPE)?.number;
                let code = if type_code == TENSOR_TYPE_CODE { element_code } else { type_code };
                decode_dtype(code).map(|dtype| dtype.name().into())
            }
            _ => None,
        };
        match item {
            Some(item) if items.len() < MAX_LIST_ITEMS => items.push(item),
            _ => return Ok(None),
        }
    }
    Ok(if is_list { Some(format_list(&items)) } else { items.pop() })
}
