//! Decodes the names of MindSpore's tensor files.

use crate::call_attributes::{CallKind, Io, Phase};
use crate::dtype::DType;
use std::str::FromStr;

/// The operator type of a tensor that was saved by itself, and not as part of a call.
pub const STANDALONE_OP_TYPE: &str = "Tensor";

/// The minimum digit count of a Unix timestamp in microseconds. Every id is shorter.
const TIMESTAMP_DIGITS: usize = 13;
/// Newer CANN puts up to four ids after the timestamp.
const MAX_TRAILING_IDS: usize = 4;
/// The scope prefix of kernels that are marked for recomputation.
pub(crate) const RECOMPUTE_PREFIX: &str = "recompute_";
/// An array pattern is matched by a scalar loop, which is faster than `memchr` on short fields.
const DOT: [char; 1] = ['.'];

/// The fields of `op_type.op_name.task.stream.timestamp`, which identify one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallName<'a> {
    pub op_type: &'a str,
    pub op_name: &'a str,
    pub task: u32,
    /// Older CANN releases omit it.
    pub stream: Option<u32>,
    pub timestamp_us: u64,
}

impl<'a> CallName<'a> {
    /// Parses a name that ends with the call's fields, such as that of an Ascend container. A
    /// plausible timestamp is required, to reject other names that contain dots.
    pub fn parse(name: &'a str) -> Option<Self> {
        let mut rest = name;
        for _ in 0..=MAX_TRAILING_IDS {
            let (prefix, field) = rest.rsplit_once(DOT)?;
            if !is_number(field) {
                return None;
            }
            if field.len() >= TIMESTAMP_DIGITS {
                return Self::parse_until_timestamp(rest);
            }
            rest = prefix;
        }
        None
    }

    fn parse_until_timestamp(name: &'a str) -> Option<Self> {
        let (rest, timestamp_us) = split_trailing_number(name)?;
        let (rest, last_id) = split_trailing_number(rest)?;
        let (rest, task, stream) = match split_trailing_number(rest) {
            Some((rest, task)) if rest.contains('.') => (rest, task, Some(last_id)),
            _ => (rest, last_id, None),
        };
        let (mut op_type, mut op_name) = rest.split_once('.')?;
        // CANN puts the name of an aclnn operator before its type.
        if op_type.starts_with("aclnn") && op_name.bytes().all(|b| b.is_ascii_alphanumeric()) {
            (op_type, op_name) = (op_name, op_type);
        }
        Some(Self { op_type, op_name, task, stream, timestamp_us })
    }
}

/// A call's name and then `io.slot`, followed by any of a shape, a format and a type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorName<'a> {
    pub call: CallName<'a>,
    pub io: Io,
    pub slot: u32,
    pub format: Option<&'a str>,
    /// The declared type, which may differ from the stored type.
    pub dtype: Option<DType>,
    /// Only CANN's converter puts it in the name.
    pub shape: Option<Vec<u64>>,
}

impl<'a> TensorName<'a> {
    /// Parses a name without its extension, from the right because operator names contain dots.
    ///
    /// ```
    /// use dump_core::names::TensorName;
    /// let name = TensorName::parse("Parameter.fc1.weight.0.0.1623124369613540.output.0.ND");
    /// assert_eq!(name.unwrap().call.op_name, "fc1.weight");
    /// ```
    pub fn parse(stem: &'a str) -> Option<Self> {
        let mut tail = [""; 5];
        let mut fields = stem.rsplit(DOT).enumerate().take(tail.len());
        let (trailing_count, io) = fields.find_map(|(index, field)| {
            tail[index] = field;
            Some((index, parse_io(field)?))
        })?;
        let head = stem.rsplitn(trailing_count + 2, DOT).nth(trailing_count + 1)?;
        let call = CallName::parse(head).or_else(|| CallName::parse_until_timestamp(head))?;
        tail[..trailing_count].reverse();
        let (slot, details) = tail[..trailing_count].split_first()?;
        let (shape, format, dtype) = match *details {
            [shape, dtype, format] => (parse_dims(shape, '_'), Some(format), DType::parse(dtype)),
            [format, dtype] => (None, Some(format), DType::parse(dtype)),
            [field] => match parse_dims(field, 'x') {
                None => (None, Some(field), None),
                shape => (shape, None, None),
            },
            _ => (None, None, None),
        };
        Some(Self { call, io, slot: slot.parse().ok()?, format, dtype, shape })
    }
}

/// The fields of `{op_name}_{io}_{slot}_shape_{d0}_{d1}_{dtype}_{format}`, as releases up to 1.2
/// name their raw files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LegacyTensorName<'a> {
    pub op_type: &'a str,
    /// The full name, with `--` for each `/`.
    pub op_name: &'a str,
    pub io: Io,
    pub slot: u32,
    /// A scalar is written as `[0]`, like an empty vector.
    pub shape: Vec<u64>,
    /// `None` for a type that dumpscope does not know.
    pub dtype: Option<DType>,
    pub format: &'a str,
}

impl<'a> LegacyTensorName<'a> {
    /// Parses a name without its extension.
    pub fn parse(stem: &'a str) -> Option<Self> {
        let (head, mut tail) = stem.rsplit_once("_shape_")?;
        let (head, slot) = head.rsplit_once('_')?;
        let (op_name, io) = head.rsplit_once('_')?;
        let mut shape = Vec::new();
        while let Some((len, rest)) = tail.split_once('_')
            && is_number(len)
        {
            shape.push(len.parse().ok()?);
            tail = rest;
        }
        let (dtype, format) = tail.split_once('_')?;
        let op_type = parse_numbered_operator(op_name).map_or("Parameter", |operator| operator.0);
        let (io, slot, dtype) = (parse_io(io)?, slot.parse().ok()?, DType::parse(dtype));
        Some(Self { op_type, op_name, io, slot, shape, dtype, format })
    }
}

/// Parses the operator type and number from a name such as `Default--net--Conv2D-op12`.
pub fn parse_numbered_operator(op_name: &str) -> Option<(&str, u32)> {
    let (op_type, number) = op_name.rsplit("--").next()?.rsplit_once("-op")?;
    Some((op_type, number.split('_').next()?.parse().ok()?))
}

fn split_trailing_number<T: FromStr>(name: &str) -> Option<(&str, T)> {
    let (rest, field) = name.rsplit_once(DOT)?;
    Some((rest, field.parse().ok()?))
}

fn parse_dims(text: &str, separator: char) -> Option<Vec<u64>> {
    text.split_terminator(separator).map(|len| len.parse().ok()).collect()
}

pub fn parse_io(text: &str) -> Option<Io> {
    [Io::Input, Io::Output].into_iter().find(|io| io.name().eq_ignore_ascii_case(text))
}

/// Classifies a call by its name. Constants also have the type `Parameter`.
pub fn infer_call_kind(op_type: &str, op_name: &str) -> CallKind {
    let is_numbered = |prefix: &&str| op_name.strip_prefix(prefix).is_some_and(is_number);
    match op_type {
        "Parameter" if ["cst", "data-", "Default_data-"].iter().any(is_numbered) => {
            CallKind::Constant
        }
        "Parameter" => CallKind::Parameter,
        _ => CallKind::Operator,
    }
}

/// Infers the phase from the scope in a kernel's name.
pub fn infer_phase_from_name(op_name: &str) -> Option<Phase> {
    if op_name.starts_with(RECOMPUTE_PREFIX) {
        Some(Phase::Recomputed)
    } else if op_name.starts_with("Gradients") {
        Some(Phase::Backward)
    } else if op_name.contains("optimizer-") {
        Some(Phase::Optimizer)
    } else if op_name.starts_with("Default") {
        Some(Phase::Forward)
    } else {
        None
    }
}

/// Converts a node's full name to the form used in file names.
pub fn mangle_name(full_name: &str) -> String {
    full_name.replace(['/', '\\', '.', ' '], "_")
}

/// Whether a `Parameter` with this name is a batch input, which MindSpore saves as a parameter.
pub fn is_graph_input(name: &str) -> bool {
    name.strip_prefix("inputs").is_some_and(is_number)
}

/// Whether `text` is one or more decimal digits.
pub fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// `name` without the extension `.{extension}`, in any letter case.
pub fn strip_extension<'a>(name: &'a str, extension: &str) -> Option<&'a str> {
    let (stem, suffix) = name.split_at_checked(name.len().checked_sub(extension.len())?)?;
    if suffix.eq_ignore_ascii_case(extension) { stem.strip_suffix('.') } else { None }
}

/// Compares names so that numbers sort by value: `layer_2` precedes `layer_10`.
pub fn compare_naturally(a: &str, b: &str) -> std::cmp::Ordering {
    // A number's key is its length without leading zeros and then its digits, which cannot overflow.
    fn iter_keys(name: &str) -> impl Iterator<Item = (u8, usize, &[u8])> {
        let tokens = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
        tokens.map(|token| {
            let digits = &token[token.iter().take_while(|&&byte| byte == b'0').count()..];
            (if token[0].is_ascii_digit() { b'0' } else { token[0] }, digits.len(), digits)
        })
    }
    iter_keys(a).cmp(iter_keys(b)).then_with(|| a.cmp(b))
}

/// A directory's `mapping.csv`: the original names of files that were renamed for their length.
#[derive(Clone, Debug, Default)]
pub struct FileNameMapping(foldhash::HashMap<String, String>);

impl FileNameMapping {
    pub const FILE_NAME: &'static str = "mapping.csv";

    /// Parses lines of the form `short,original` and skips other lines. Neither name is opened as a
    /// path.
    pub fn parse(bytes: &[u8]) -> Self {
        let text = encoding_rs::UTF_8.decode(bytes).0;
        Self(text.split(['\n', '\r']).filter_map(parse_mapping_line).collect())
    }

    /// Returns the original name of the file `name`, if it is mapped.
    pub fn find_original_name(&self, name: &str) -> Option<String> {
        // Converting a mapped container appends each tensor's fields to the short name.
        let find_converted_name = || {
            let (short, fields) = name.split_once('.')?;
            Some(format!("{}.{fields}", self.0.get(short)?))
        };
        self.0.get(name).cloned().or_else(find_converted_name)
    }
}

/// Parses the short and the original name from `line`. A spreadsheet may have added cells.
fn parse_mapping_line(line: &str) -> Option<(String, String)> {
    fn unquote_cell(cell: &str) -> &str {
        cell.trim().trim_matches('"')
    }
    let split_cells = || line.split([',', ';', '\t', '|']).map(unquote_cell);
    let is_hash =
        |stem: &str| stem.len() == 32 && stem.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_short_name =
        |cell: &&str| cell.split('.').next().is_some_and(|stem| is_number(stem) || is_hash(stem));
    let short = split_cells().filter(is_short_name).max_by_key(|cell| cell.len())?;
    // MindSpore does not quote cells, so a name that contains a comma extends to the end of the
    // line.
    let rest = line.strip_prefix(short).and_then(|rest| rest.strip_prefix(',')).map(unquote_cell);
    let is_original_name = |name: &&str| match short.rsplit_once('.') {
        Some((_, extension)) => *name != short && strip_extension(name, extension).is_some(),
        None => CallName::parse(name).is_some(),
    };
    let original = rest.into_iter().chain(split_cells()).find(is_original_name)?;
    Some((short.to_owned(), original.to_owned()))
}
