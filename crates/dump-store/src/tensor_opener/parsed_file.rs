//! The tensors that one file currently contains.

use crate::directory::ListedFile;
use crate::memory_cache::MemorySize;
use dump_core::model::{Io, RecordBatch, StatsFrom, StringInterner, Tensor, TensorRecord};
use dump_core::values::{AxisMap, ByteSource, TensorLayout};
use dump_core::{ReadError, names};
use dump_formats::ReadContext;
use itertools::Itertools;

/// A tensor that a file declares.
pub(super) struct FileTensor {
    pub record: TensorRecord,
    pub layout: Result<TensorLayout, ReadError>,
}

pub(super) struct ParsedFile {
    strings: StringInterner,
    /// Sorted by member index.
    pub tensors: Vec<FileTensor>,
    /// An error that may have hidden further tensors.
    pub file_error: Option<ReadError>,
}

impl ParsedFile {
    /// Parses the headers of `file`, whose content is `source`.
    pub fn parse(file: &ListedFile, source: &dyn ByteSource) -> Self {
        let mut batch = RecordBatch::default();
        let mut context = ReadContext::new(&file.name, &mut batch);
        let fatal_error = file.reader.read(&file.as_dump_file(), source, &mut context).err();
        let readable = context.tensors.into_iter().map(|(record, layout)| (record, Ok(layout)));
        // A reader reports one error for each unreadable record, in the same order.
        let mut errors = batch.errors.into_iter().map(|(_, error)| error);
        let unreadable = (batch.records.into_iter())
            .filter(|record| record.stats_from == StatsFrom::Unreadable)
            .zip(errors.by_ref().map(Err));
        let tensors = (readable.chain(unreadable))
            .map(|(record, layout)| FileTensor { record, layout })
            .sorted_by_key(|tensor| tensor.record.member_index)
            .collect();
        Self { strings: batch.strings, tensors, file_error: fatal_error.or(errors.next()) }
    }

    /// Finds a tensor of the index in the file's current content.
    pub fn find_indexed(&self, tensor: Tensor<'_>) -> Option<&FileTensor> {
        match &self.tensors[..] {
            tensors if self.has_named_members() => {
                let member = tensors.get(tensor.member_index as usize)?;
                let name = &self.strings[member.record.op_name];
                if name == tensor.call().op_name() { Some(member) } else { None }
            }
            // The slot of `tensor` can come from a `dump.json` and differ from the file name's.
            [only] if tensor.member_index == 0 => Some(only),
            [_] => None,
            _ => self.find_port((tensor.io, tensor.slot)),
        }
    }

    /// Finds the tensor with the name or the port `selector`. The default is the file's only
    /// tensor, or else the first output of its call.
    pub fn find_selected(&self, selector: Option<&str>) -> Option<&FileTensor> {
        let mut tensors = self.tensors.iter();
        let Some(selector) = selector else {
            if self.has_named_members() {
                return None;
            }
            return tensors
                .min_by_key(|tensor| (tensor.record.io == Io::Input, tensor.record.slot));
        };
        let named = tensors.find(|tensor| &self.strings[tensor.record.op_name] == selector);
        if named.is_some() || self.has_named_members() {
            return named;
        }
        let (io, slot) = selector.split_once('.')?;
        self.find_port((names::parse_io(io)?, slot.parse().ok()?))
    }

    /// Returns the selector of each tensor.
    pub fn iter_selectors(&self) -> impl Iterator<Item = String> {
        self.tensors.iter().map(|FileTensor { record, .. }| {
            if self.has_named_members() {
                self.strings[record.op_name].to_owned()
            } else {
                format!("{}.{}", record.io.name(), record.slot)
            }
        })
    }

    /// Whether the file has several tensors that differ by name, and not by port.
    fn has_named_members(&self) -> bool {
        matches!(&self.tensors[..], [_, second, ..] if second.record.member_index > 0)
    }

    fn find_port(&self, port: (Io, u32)) -> Option<&FileTensor> {
        let mut tensors = self.tensors.iter();
        tensors.find(|FileTensor { record, .. }| (record.io, record.slot) == port)
    }
}

impl MemorySize for ParsedFile {
    fn memory_bytes(&self) -> usize {
        let layouts = self.tensors.iter().flat_map(|tensor| &tensor.layout);
        let axis_count: usize = layouts.map(|layout| layout.shape.len()).sum();
        self.strings.memory_bytes()
            + self.tensors.capacity() * size_of::<FileTensor>()
            + axis_count * size_of::<(u64, AxisMap)>()
    }
}
