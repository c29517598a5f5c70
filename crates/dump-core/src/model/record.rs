//! The record that a reader produces for each tensor that a file stores or reports.

use super::interner::Symbol;
use crate::call_attributes::{CallKind, Io, Phase};
use crate::dtype::DType;
use crate::stats::Stats;
use serde::{Deserialize, Serialize};

/// The source of a tensor's statistics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum StatsFrom {
    /// Computed by dumpscope from the values.
    Computed,
    /// Reported by the tool that wrote the dump.
    Reported,
    /// Only the file name has been parsed so far.
    Pending,
    /// The file could not be read. A file error gives the reason.
    Unreadable,
}

impl StatsFrom {
    /// The name in JSON, CSV and Parquet.
    pub fn name(self) -> &'static str {
        match self {
            Self::Computed => "computed",
            Self::Reported => "reported",
            Self::Pending => "pending",
            Self::Unreadable => "unreadable",
        }
    }
}

/// One tensor, with the attributes of its call that its file records.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TensorRecord {
    /// The file that produced this record, relative to its directory.
    pub source: Symbol,
    /// The file that stores the values, relative to the directory. A reported record may name a
    /// file for which another reader produces a record; assembly joins the two.
    pub file: Option<Symbol>,
    pub kind: CallKind,
    pub op_type: Symbol,
    pub op_name: Symbol,
    /// `None` unless the file holds several iterations. The directory then determines it.
    pub iteration: Option<u32>,
    pub task: Option<u32>,
    pub stream: Option<u32>,
    pub timestamp_us: Option<u64>,
    /// Orders records whose timestamps are equal or absent. Without a timestamp, records with the
    /// same name and sequence number form one call.
    pub sequence: u32,
    /// The tensor's position in a file that has several named tensors, and otherwise 0.
    pub member_index: u32,
    pub phase: Option<Phase>,
    pub micro_step: Option<u32>,
    /// The call's non-tensor arguments, as a JSON object. Only one record of the call needs it.
    pub arguments: Option<Symbol>,
    pub io: Io,
    pub slot: u32,
    /// The name of a keyword argument or parameter. Its `slot` must still be unique.
    pub arg: Option<Symbol>,
    /// The path to the tensor inside a slot that holds several, such as `1.0`.
    pub item: Option<Symbol>,
    /// The type of the stored values.
    pub dtype: Option<DType>,
    /// The type that the operator declared, if the values are stored as another.
    pub declared_dtype: Option<DType>,
    /// A narrower float type than `dtype`, if the values have only its precision.
    pub rounded_dtype: Option<DType>,
    /// The host shape, from [`StringInterner::intern_shape`](super::StringInterner::intern_shape).
    pub shape: Option<Symbol>,
    /// The format that the dump records, even if the values are converted to host order.
    pub format: Option<Symbol>,
    /// The host shape is unknown, so the shape and values are the device's, including padding.
    pub is_padded: bool,
    /// The dump records that autograd tracks the tensor.
    pub requires_grad: bool,
    /// The size of the values in bytes, or 0 if it is unknown.
    pub byte_count: u64,
    /// The writer's checksum, as `kind:hex`, where the kind is `md5`, `sha1`, `crc32` or `xor`.
    pub checksum: Option<Symbol>,
    pub stats_from: StatsFrom,
    pub stats: Stats,
}

impl TensorRecord {
    /// Creates a record for output 0 of an operator, with every optional field unset.
    #[inline]
    pub fn new(source: Symbol, op_type: Symbol, op_name: Symbol) -> Self {
        Self {
            source,
            file: None,
            kind: CallKind::Operator,
            op_type,
            op_name,
            iteration: None,
            task: None,
            stream: None,
            timestamp_us: None,
            sequence: 0,
            member_index: 0,
            phase: None,
            micro_step: None,
            arguments: None,
            io: Io::Output,
            slot: 0,
            arg: None,
            item: None,
            dtype: None,
            declared_dtype: None,
            rounded_dtype: None,
            shape: None,
            format: None,
            is_padded: false,
            requires_grad: false,
            byte_count: 0,
            checksum: None,
            stats_from: StatsFrom::Pending,
            stats: Stats::default(),
        }
    }

    /// Replaces each symbol of the record with `map_symbol(symbol)`.
    pub(super) fn map_symbols(&mut self, mut map_symbol: impl FnMut(Symbol) -> Symbol) {
        let Self { source, op_type, op_name, file, arguments, arg, item, .. } = self;
        let Self { shape, format, checksum, .. } = self;
        let optional_symbols = [file, arguments, arg, item, shape, format, checksum];
        for symbol in optional_symbols.into_iter().flatten().chain([source, op_type, op_name]) {
            *symbol = map_symbol(*symbol);
        }
    }
}
