//! Decodes the call that rebuilds a dense tensor in a parsed pickle.

use super::pickle::{Node, NodeId, Pickle};
use dump_core::values::{AxisLayout, MAX_NDIM, TensorLayout};
use dump_core::{DType, ReadError, message};

/// The number of wrappers, such as a subclass of a parameter, that can surround a tensor.
const MAX_WRAPPER_COUNT: usize = 8;
/// The keys of a tensor's metadata that change its values. torch_npu adds others, which describe a
/// device format although the storage is in host order.
const LAZY_VIEW_KEYS: [&str; 2] = ["conj", "neg"];
/// An archive member's key is a small number.
const MAX_STORAGE_KEY_BYTES: usize = 256;

/// Returns the name of the archive member that has the tensor's values, and their layout in it.
pub(super) fn decode_tensor(
    pickle: &Pickle<'_>,
    node: NodeId,
) -> Result<(String, TensorLayout), ReadError> {
    let Some((function, arguments)) = find_rebuild_call(pickle, node) else {
        return Err(ReadError::unsupported(message!(
            "format.torch.not_a_tensor",
            "not a dense PyTorch tensor, but for example a sparse tensor or a NumPy array"
        )));
    };
    let malformed = || {
        ReadError::corrupt(message!(
            "format.torch.invalid_arguments",
            "the pickle does not describe a tensor as torch.save does"
        ))
    };
    let [storage, storage_offset, shape, strides, _requires_grad, _hooks, extra @ ..] = arguments
    else {
        return Err(malformed());
    };
    let Node::Persistent(storage) = pickle[*storage] else { return Err(malformed()) };
    let Some([_, storage_class, storage_key, ..]) = pickle.get_tuple(storage) else {
        return Err(malformed());
    };
    // A dtype that has no storage class, such as float8, is an extra argument.
    let (dtype, metadata) = match extra {
        [dtype, metadata @ ..] if function.ends_with("v3") => (*dtype, metadata),
        metadata => (*storage_class, metadata),
    };
    // For `_rebuild_npu_tensor`, the extra argument is the device format, which has no items.
    if metadata.first().is_some_and(|&metadata| is_lazy_view(pickle, metadata)) {
        return Err(ReadError::unsupported(message!(
            "format.torch.lazy_view",
            "a lazily conjugated or negated view; save `.resolve_conj().resolve_neg()`"
        )));
    }
    let (Node::Global(dtype_name), Node::String(storage_key)) =
        (&pickle[dtype], &pickle[*storage_key])
    else {
        return Err(malformed());
    };
    let shape = decode_integers(pickle, *shape).ok_or_else(malformed)?;
    let strides = decode_integers(pickle, *strides).ok_or_else(malformed)?;
    if shape.len() != strides.len() || storage_key.len() > MAX_STORAGE_KEY_BYTES {
        return Err(malformed());
    }
    let storage_offset = pickle.get_unsigned(*storage_offset).ok_or_else(malformed)?;
    let dense = TensorLayout::row_major(0, parse_dtype(dtype_name)?, shape)?;
    // An axis of length 1 can have any stride, which could overflow the offset arithmetic.
    let strides = strides
        .iter()
        .zip(&dense.shape)
        .map(|(&stride, &length)| if length > 1 { stride } else { 1 });
    let layout = TensorLayout {
        element_offset: storage_offset,
        axis_layout: AxisLayout::strided(strides),
        ..dense
    };
    Ok((format!("data/{storage_key}"), layout))
}

fn is_lazy_view(pickle: &Pickle<'_>, metadata: NodeId) -> bool {
    pickle.get_items(metadata).iter().any(|&(key, value)| {
        matches!(key.map(|key| &pickle[key]), Some(Node::String(key)) if LAZY_VIEW_KEYS.contains(key))
            && !matches!(pickle[value], Node::Bool(false))
    })
}

/// Returns the function name and the arguments of the call that builds the tensor `node`,
/// unwrapping the calls that make it a parameter or a subclass, or that move it to a device.
fn find_rebuild_call<'a>(pickle: &'a Pickle<'_>, node: NodeId) -> Option<(&'a str, &'a [NodeId])> {
    let get_call = |id| match pickle[id] {
        Node::Call { function, arguments } => Some((function, arguments)),
        _ => None,
    };
    let (mut function, mut arguments) = get_call(node)?;
    for _ in 0..=MAX_WRAPPER_COUNT {
        let Node::Global(name) = pickle[function] else { return None };
        (function, arguments) = match (name, pickle.get_tuple(arguments)?) {
            ("_rebuild_tensor_v2" | "_rebuild_tensor_v3" | "_rebuild_npu_tensor", items) => {
                return Some((name, items));
            }
            (
                "_rebuild_parameter"
                | "_rebuild_parameter_with_state"
                | "_rebuild_device_tensor_from_cpu_tensor",
                [data, ..],
            ) => get_call(*data)?,
            ("_rebuild_from_type_v2", [function, _, arguments, _]) => (*function, *arguments),
            _ => return None,
        };
    }
    None
}

/// Decodes a shape or its strides. One dimension too many suffices for the error about the limit.
fn decode_integers(pickle: &Pickle<'_>, tuple: NodeId) -> Option<Vec<u64>> {
    let items = pickle.get_tuple(tuple)?.iter().take(MAX_NDIM + 1);
    items.map(|&item| pickle.get_unsigned(item)).collect()
}

/// Parses the name of a storage class or of a `torch.dtype`.
fn parse_dtype(name: &str) -> Result<DType, ReadError> {
    let dtype = match name.strip_suffix("Storage").unwrap_or(name) {
        "Byte" => Some(DType::UInt8),
        "Char" => Some(DType::Int8),
        "ComplexFloat" => Some(DType::Complex64),
        "ComplexDouble" => Some(DType::Complex128),
        // PyTorch stores one element of a sub-byte dtype per byte, whereas `DType` packs them.
        other => DType::parse(other).map(DType::to_unpacked),
    };
    dtype.ok_or_else(|| {
        ReadError::unsupported(message!(
            "format.torch.unknown_dtype",
            "unknown dtype '%{name}'",
            name = format!("{name:.64}")
        ))
    })
}
