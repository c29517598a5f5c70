//! The JSON object with which `dump.json` describes one tensor.

use super::json_value::{as_items, as_str, as_u64, get_member, iter_members, to_f64};
use crate::directories::TENSOR_SUBDIRECTORY;
use dump_core::model::{StringInterner, TensorRecord};
use dump_core::values::checked_element_count;
use dump_core::{DType, ReadError, Stat, message};
use jiter::JsonValue;

/// Returns the Python type of an object. An object that has none is a container.
pub(super) fn get_type_name<'a>(value: &'a JsonValue<'_>) -> Option<&'a str> {
    as_str(get_member(value, "type")?)
}

/// Tensors have many type names, but no other value has a shape.
pub(super) fn is_tensor(value: &JsonValue<'_>) -> bool {
    get_type_name(value).is_some() && get_member(value, "shape").is_some()
}

/// Copies every valid field of `tensor` into `record`, and returns the first error.
pub(super) fn read_tensor_fields(
    tensor: &JsonValue<'_>,
    record: &mut TensorRecord,
    strings: &mut StringInterner,
) -> Result<(), ReadError> {
    let mut result = Ok(());
    for (name, value) in iter_members(tensor) {
        match (name, as_str(value)) {
            ("Max", _) => set_statistic(Stat::Max, value, record),
            ("Min", _) => set_statistic(Stat::Min, value, record),
            ("Mean", _) => set_statistic(Stat::Mean, value, record),
            ("Norm", _) => set_statistic(Stat::L2, value, record),
            ("requires_grad", _) => record.requires_grad = matches!(value, JsonValue::Bool(true)),
            ("dtype", Some(dtype)) => record.dtype = DType::parse(dtype),
            ("shape", _) => result = result.and(set_shape(value, record, strings)),
            ("data_name", Some(name)) => result = result.and(set_file(name, record, strings)),
            ("md5", Some(digest)) if !digest.is_empty() => {
                let algorithm = infer_checksum_algorithm(digest, tensor);
                record.checksum = Some(strings.intern(&[algorithm, ":", digest].concat()));
            }
            _ => {}
        }
    }
    result
}

fn set_statistic(stat: Stat, value: &JsonValue<'_>, record: &mut TensorRecord) {
    if let Some(number) = to_f64(value) {
        record.stats.set(stat, number);
    }
}

fn set_shape(
    value: &JsonValue<'_>,
    record: &mut TensorRecord,
    strings: &mut StringInterner,
) -> Result<(), ReadError> {
    // A dynamic shape, which contains -1 or a symbol, remains unknown.
    if let Some(shape) = as_items(value).iter().map(as_u64).collect::<Option<Vec<u64>>>() {
        record.stats.set(Stat::Count, checked_element_count(&shape)? as f64);
        record.shape = Some(strings.intern_shape(&shape));
    }
    Ok(())
}

fn set_file(
    name: &str,
    record: &mut TensorRecord,
    strings: &mut StringInterner,
) -> Result<(), ReadError> {
    if name.contains(['/', '\\']) {
        return Err(ReadError::corrupt(message!(
            "format.msprobe.data_name_is_path",
            "data_name %{name} is a path; expected a file name",
            name = format!("{name:?}")
        )));
    }
    // msprobe writes -1 for a tensor that it did not save.
    if name != "-1" {
        record.file = Some(strings.intern(&[TENSOR_SUBDIRECTORY, "/", name].concat()));
    }
    Ok(())
}

/// Every algorithm uses the key `md5`. Only the XOR mode omits the statistics.
fn infer_checksum_algorithm(digest: &str, tensor: &JsonValue<'_>) -> &'static str {
    match (digest.len(), get_member(tensor, "Max")) {
        (32, _) => "md5",
        (8, Some(_)) => "crc32",
        _ => "xor",
    }
}
