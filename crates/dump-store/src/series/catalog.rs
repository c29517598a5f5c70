//! The names and properties of the tensors in a series.

use crate::hash::compute_stable_hash;
use dump_core::DType;
use dump_core::model::{
    CallKind, CaptureInfo, Io, Phase, StringInterner, Symbol, Tensor, TensorKey,
};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::ops::Deref;

// Indices in `CatalogEntry::names`.
const OP_TYPE_INDEX: usize = 0;
const OP_NAME_INDEX: usize = 1;
const ARGUMENT_INDEX: usize = 2;
const ITEM_INDEX: usize = 3;

/// The properties of a tensor in the first step that has it.
///
/// The serialized field names are part of the index format.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct CatalogEntry {
    pub key: TensorKey,
    /// The tensor's index in that step's execution order.
    #[serde(rename = "order")]
    pub execution_index: u32,
    /// In the catalog of a block, the index of that step among the block's steps.
    pub(super) step_index: u32,
    pub kind: CallKind,
    pub phase: Option<Phase>,
    pub graph: Option<u32>,
    pub occurrence: u32,
    pub slot: u32,
    /// The dtype that the operator computes in.
    pub dtype: Option<DType>,
    pub ndim: Option<u8>,
    pub has_values: bool,
    /// Equal for tensors of one shape.
    pub shape_hash: u64,
    /// The operator's type and name, the argument and the item.
    names: [Option<Symbol>; 4],
}

/// Tensors sorted by key.
#[derive(Default, Serialize, Deserialize)]
pub struct TensorCatalog {
    #[serde(rename = "text")]
    strings: StringInterner,
    entries: Vec<CatalogEntry>,
}

/// One tensor of a [`TensorCatalog`].
#[derive(Clone, Copy)]
pub struct SeriesTensor<'a> {
    catalog: &'a TensorCatalog,
    pub index: usize,
}

impl TensorCatalog {
    pub fn get(&self, index: usize) -> SeriesTensor<'_> {
        SeriesTensor { catalog: self, index }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = SeriesTensor<'_>> + Clone {
        (0..self.entries.len()).map(|index| self.get(index))
    }

    pub fn find(&self, key: TensorKey) -> Option<SeriesTensor<'_>> {
        self.entries.binary_search_by_key(&key, |entry| entry.key).ok().map(|index| self.get(index))
    }

    /// Appends `tensor` and returns its index. Call `sort_entries` before any lookup.
    pub(super) fn push_tensor(
        &mut self,
        tensor: Tensor<'_>,
        step_index: usize,
        execution_index: usize,
    ) -> u32 {
        let (call, shape) = (tensor.call(), tensor.shape());
        let names = [Some(call.op_type()), Some(call.op_name()), tensor.arg(), tensor.item()];
        self.entries.push(CatalogEntry {
            key: tensor.key(),
            execution_index: execution_index as u32,
            step_index: step_index as u32,
            kind: call.kind(),
            phase: call.phase(),
            graph: call.graph(),
            occurrence: call.occurrence(),
            slot: tensor.slot,
            dtype: tensor.declared_dtype.or(tensor.dtype),
            ndim: shape.as_ref().map(|shape| shape.len() as u8),
            has_values: tensor.has_values(),
            shape_hash: compute_stable_hash(shape.as_deref()),
            names: names.map(|name| Some(self.strings.intern(name?))),
        });
        self.entries.len() as u32 - 1
    }

    /// Sorts the entries by key, and returns the previous index of each.
    pub(super) fn sort_entries(&mut self) -> Vec<u32> {
        let mut previous_indices: Vec<u32> = (0..self.entries.len() as u32).collect();
        previous_indices.sort_unstable_by_key(|&index| self.entries[index as usize].key);
        self.entries = previous_indices.iter().map(|&index| self.entries[index as usize]).collect();
        previous_indices
    }

    /// Takes each tensor from the catalog in which it has the earliest step. Each catalog comes
    /// with the position of each of its steps in the series.
    pub(super) fn merge<P: Ord>(sources: &[(&Self, Vec<P>)]) -> Self {
        let candidates = sources.iter().map(|(catalog, positions)| {
            catalog.iter().map(|tensor| (tensor, &positions[tensor.step_index as usize]))
        });
        let sorted = candidates.kmerge_by(|a, b| (a.0.key, a.1) < (b.0.key, b.1));
        let mut merged = Self::default();
        for (tensor, _) in sorted.dedup_by(|a, b| a.0.key == b.0.key) {
            let strings = &tensor.catalog.strings;
            let names = tensor.names.map(|name| Some(merged.strings.intern(&strings[name?])));
            merged.entries.push(CatalogEntry { names, ..*tensor });
        }
        merged
    }

    /// Returns the indices of the steps that the properties of a tensor were taken from.
    pub(super) fn list_source_steps(&self) -> Vec<u32> {
        self.entries.iter().map(|entry| entry.step_index).sorted_unstable().dedup().collect()
    }

    /// Returns an id that is equal only for equal catalogs, which then share one file.
    pub(super) fn compute_id(&self) -> u64 {
        let get_id_fields = |tensor: SeriesTensor<'_>| {
            let origin = (tensor.step_index, tensor.execution_index);
            let layout = (tensor.dtype, tensor.shape_hash, tensor.has_values);
            let role = (tensor.kind as u8, tensor.phase.map(|phase| phase as u8), tensor.arg());
            compute_stable_hash((tensor.key, origin, layout, role))
        };
        compute_stable_hash(self.iter().map(get_id_fields).collect_vec().as_slice())
    }

    pub(super) fn memory_bytes(&self) -> usize {
        let string_bytes: usize = self.strings.iter().map(|name| name.len() + 16).sum();
        string_bytes + size_of_val(&self.entries[..])
    }
}

impl Deref for SeriesTensor<'_> {
    type Target = CatalogEntry;

    fn deref(&self) -> &CatalogEntry {
        &self.catalog.entries[self.index]
    }
}

impl<'a> SeriesTensor<'a> {
    fn get_name(self, name_index: usize) -> Option<&'a str> {
        self.names[name_index].map(|symbol| &self.catalog.strings[symbol])
    }

    pub fn get_capture_info(self) -> CaptureInfo<'a> {
        dump_formats::describe_capture(self.kind, self.op_name(), self.phase)
    }

    /// Iterates over the tensors of this tensor's call, itself included.
    pub fn iter_call_tensors(self) -> impl Iterator<Item = Self> + Clone {
        let (entries, call) = (&self.catalog.entries, self.key.call);
        let start = entries.partition_point(|entry| entry.key.call < call);
        let end = entries.partition_point(|entry| entry.key.call <= call);
        (start..end).map(|index| self.catalog.get(index))
    }

    pub fn io(self) -> Io {
        self.key.io
    }

    pub fn op_type(self) -> &'a str {
        self.get_name(OP_TYPE_INDEX).unwrap_or_default()
    }

    pub fn op_name(self) -> &'a str {
        self.get_name(OP_NAME_INDEX).unwrap_or_default()
    }

    pub fn arg(self) -> Option<&'a str> {
        self.get_name(ARGUMENT_INDEX)
    }

    pub fn item(self) -> Option<&'a str> {
        self.get_name(ITEM_INDEX)
    }
}
