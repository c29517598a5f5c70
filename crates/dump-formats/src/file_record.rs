//! The record that the name of a file implies, before the file is read.

use crate::hook_key::HookKey;
use dump_core::DType;
use dump_core::model::{CallKind, StringInterner, Symbol, TensorRecord};
use dump_core::names::STANDALONE_OP_TYPE;
use dump_core::names::{self, CallName, LegacyTensorName, TensorName, parse_numbered_operator};

/// A parsed file name that identifies a tensor.
pub(crate) trait ToRecord {
    /// Builds the record of the tensor in the file `source`.
    fn to_record(&self, source: Symbol, strings: &mut StringInterner) -> TensorRecord;
}

impl ToRecord for CallName<'_> {
    /// Builds the record of the call's first output.
    fn to_record(&self, source: Symbol, strings: &mut StringInterner) -> TensorRecord {
        TensorRecord {
            kind: classify_call(self.op_type, self.op_name),
            task: Some(self.task),
            stream: self.stream,
            timestamp_us: Some(self.timestamp_us),
            ..TensorRecord::new(source, strings.intern(self.op_type), strings.intern(self.op_name))
        }
    }
}

impl ToRecord for TensorName<'_> {
    fn to_record(&self, source: Symbol, strings: &mut StringInterner) -> TensorRecord {
        TensorRecord {
            file: Some(source),
            io: self.io,
            slot: self.slot,
            dtype: self.dtype,
            format: self.format.map(|format| strings.intern(format)),
            ..self.call.to_record(source, strings)
        }
    }
}

impl ToRecord for LegacyTensorName<'_> {
    fn to_record(&self, source: Symbol, strings: &mut StringInterner) -> TensorRecord {
        let kind = classify_call(self.op_type, self.op_name);
        // The name has no timestamp, so the compiler's operator number approximates the order.
        let sequence = match parse_numbered_operator(self.op_name) {
            Some((_, number)) => number,
            None if kind == CallKind::Constant => 0,
            None => u32::MAX,
        };
        TensorRecord {
            file: Some(source),
            kind,
            sequence,
            io: self.io,
            slot: self.slot,
            dtype: self.dtype,
            format: Some(strings.intern(self.format)),
            ..TensorRecord::new(source, strings.intern(self.op_type), strings.intern(self.op_name))
        }
    }
}

/// `{name}_{dtype}_{counter}`, the stem of a file from the `TensorDump` operator.
pub(crate) struct TensorDumpName<'a> {
    stem: &'a str,
    dtype: DType,
    /// The order of execution.
    counter: u32,
}

impl<'a> TensorDumpName<'a> {
    pub fn parse(stem: &'a str) -> Option<Self> {
        let (prefix, counter) = stem.rsplit_once('_')?;
        let (_, dtype) = prefix.rsplit_once('_')?;
        Some(Self { stem, dtype: DType::parse(dtype)?, counter: counter.parse().ok()? })
    }
}

impl ToRecord for TensorDumpName<'_> {
    fn to_record(&self, source: Symbol, strings: &mut StringInterner) -> TensorRecord {
        let record = build_standalone_record(self.stem, source, strings);
        TensorRecord { dtype: Some(self.dtype), sequence: self.counter, ..record }
    }
}

/// Builds the record of a tensor file whose `stem` matches no naming scheme.
pub(crate) fn build_standalone_record(
    stem: &str,
    source: Symbol,
    strings: &mut StringInterner,
) -> TensorRecord {
    let record =
        TensorRecord::new(source, strings.intern(STANDALONE_OP_TYPE), strings.intern(stem));
    TensorRecord { file: Some(source), kind: CallKind::Standalone, ..record }
}

/// Classifies a call. In an extracted dump, `op_name` can be an msprobe key, and `op_type` that of
/// a standalone tensor.
pub(crate) fn classify_call(op_type: &str, op_name: &str) -> CallKind {
    match names::infer_call_kind(op_type, op_name) {
        CallKind::Operator if op_type == STANDALONE_OP_TYPE => CallKind::Standalone,
        CallKind::Operator if op_name.starts_with("Module.") || op_name.starts_with("Cell.") => {
            HookKey::parse(op_name).map_or(CallKind::Operator, |key| key.kind())
        }
        kind => kind,
    }
}
