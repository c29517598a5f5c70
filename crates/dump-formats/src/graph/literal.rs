//! Parses the literals of an `.ir` file into the canonical text that both graph parsers produce.

use dump_core::DType;
use dump_core::graph::TensorType;

/// A list that exceeds one of these two limits is an unknown value.
pub(super) const MAX_LIST_DEPTH: usize = 4;
pub(super) const MAX_LIST_ITEMS: usize = 256;

pub(super) fn format_list(items: &[String]) -> String {
    format!("({})", items.join(", "))
}

/// Splits `text`, which follows an opening bracket, at its top-level commas up to the matching
/// closing bracket.
pub(super) fn split_items(text: &str) -> impl Iterator<Item = &str> {
    let mut remaining = Some(text);
    let take_item = move || {
        let text = remaining.take()?;
        let mut depth = 0usize;
        let mut is_quoted = false;
        for (offset, byte) in text.bytes().enumerate() {
            match byte {
                b'"' => is_quoted = !is_quoted,
                _ if is_quoted => {}
                b'(' | b'[' | b'{' => depth += 1,
                b')' | b']' | b'}' | b',' if depth == 0 => {
                    if byte == b',' {
                        remaining = Some(&text[offset + 1..]);
                    }
                    return Some(text[..offset].trim());
                }
                b')' | b']' | b'}' => depth -= 1,
                _ => {}
            }
        }
        Some(text.trim())
    };
    std::iter::from_fn(take_item).filter(|item| !item.is_empty())
}

/// Converts `I64(-1)`, `Bool(1)`, `F32(1e-05)` and `[x, y]` to `-1`, `true`, `1e-5` and `(x, y)`.
/// Returns `None` for a tensor of more than one element. `depth` counts the enclosing lists.
pub(super) fn normalize_literal(text: &str, depth: usize) -> Option<String> {
    if let Some(content) = text.strip_prefix(['(', '[']) {
        let mut items = Vec::new();
        for item in split_items(content) {
            if depth >= MAX_LIST_DEPTH || items.len() == MAX_LIST_ITEMS {
                return None;
            }
            items.push(normalize_literal(item, depth + 1)?);
        }
        return Some(format_list(&items));
    }
    let Some((type_name, content)) = text.strip_suffix(')').and_then(|text| text.split_once('('))
    else {
        let dtype_name = parse_short_dtype(text).map(DType::name);
        return Some(dtype_name.unwrap_or(text.trim_matches('"')).to_owned());
    };
    match type_name {
        "Tensor" => normalize_scalar_tensor(content),
        "Bool" => Some((content != "0").to_string()),
        "F32" | "F64" => content.parse::<f64>().ok().map(|float| format!("{float:?}")),
        _ if parse_short_dtype(type_name).is_some() => Some(content.to_owned()),
        _ => Some(text.to_owned()),
    }
}

/// `content` has the form `shape=[], dtype=Float32, value=1.5`.
fn normalize_scalar_tensor(content: &str) -> Option<String> {
    let value = content.split_once("value=")?.1.trim_matches(['[', ']', ' ']);
    if content.contains("Float")
        && let Ok(float) = value.parse::<f64>()
    {
        return Some(format!("{float:?}"));
    }
    if value.contains([' ', '\n']) || value == "..." { None } else { Some(value.to_lowercase()) }
}

/// Parses a dtype name such as `F32`, `I64` or `U8`.
fn parse_short_dtype(name: &str) -> Option<DType> {
    let (prefix, bits) = name.split_at_checked(name.find(|c: char| c.is_ascii_digit())?)?;
    let family = match prefix {
        "F" => "float",
        "BF" => "bfloat",
        "I" => "int",
        "U" => "uint",
        _ => return None,
    };
    DType::parse(&format!("{family}{bits}"))
}

/// Parses a leading `<Tensor[Float32], (12, 8)>` or `<Ref[Tensor[Float32]], (8), …>`.
pub(super) fn parse_tensor_type(text: &str) -> Option<TensorType> {
    let text = text.trim_start_matches(['(', '<', ' ']).trim_start_matches("Ref[");
    let (dtype, suffix) = text.strip_prefix("Tensor[")?.split_once(']')?;
    let lengths = split_items(suffix.split_once('(')?.1).take(MAX_LIST_ITEMS);
    let shape = lengths.map(|length| length.parse().ok()).collect();
    Some(TensorType { dtype: DType::parse(dtype), shape })
}
