//! The differences that were measured while two directories were indexed together.

use crate::directory::{DirectorySummary, TensorDirectory};
use crate::hash::compute_hash;
use crate::memory_cache::MemorySize;
use dump_core::model::{Io, Tensor, TensorRecord};
use dump_core::values::{Deviation, Difference, Tolerance};
use foldhash::HashMap;
use parking_lot::RwLock;

/// Identifies a tensor in its directory.
#[derive(Hash)]
pub(super) struct TensorPosition<'a> {
    file_name: &'a str,
    /// `None` for a file's only tensor, whose port in a table can come from another file.
    member: Option<(u32, Io, u32)>,
}

impl<'a> TensorPosition<'a> {
    pub fn new(file_name: &'a str, record: &TensorRecord, is_single: bool) -> Self {
        let member = (record.member_index, record.io, record.slot);
        Self { file_name, member: if is_single { None } else { Some(member) } }
    }
}

/// A cache: a pair that it lacks is read again. Each difference retains one deviation.
pub(crate) struct DifferenceTable {
    pub tolerance: Tolerance,
    differences: RwLock<HashMap<u64, Box<Difference>>>,
}

impl DifferenceTable {
    pub fn new(tolerance: Tolerance) -> Self {
        Self { tolerance, differences: RwLock::default() }
    }

    /// Returns the cache key of the table for the indexed versions of two directories.
    pub fn compute_key(
        directories: [(&TensorDirectory, &DirectorySummary); 2],
        tolerance: Tolerance,
    ) -> u64 {
        let table_keys =
            directories.map(|(directory, summary)| directory.compute_table_key(summary));
        compute_hash((table_keys, tolerance.absolute.to_bits(), tolerance.relative.to_bits()))
    }

    pub(super) fn insert(&self, positions: [TensorPosition<'_>; 2], difference: Difference) {
        let (key, difference) = (compute_hash(positions), Box::new(difference));
        self.differences.write().insert(key, difference);
    }

    pub fn is_empty(&self) -> bool {
        self.differences.read().is_empty()
    }

    pub fn find(&self, tensors: [Tensor<'_>; 2]) -> Option<Difference> {
        let differences = self.differences.read();
        let found = [true, false].into_iter().find_map(|is_single| {
            let positions = tensors
                .each_ref()
                .map(|tensor| TensorPosition::new(tensor.file(), tensor, is_single));
            differences.get(&compute_hash(positions))
        });
        found.map(|difference| Difference::clone(difference))
    }
}

impl MemorySize for DifferenceTable {
    fn memory_bytes(&self) -> usize {
        let entry_bytes = size_of::<(u64, usize, Difference, Deviation)>();
        self.differences.read().len() * entry_bytes
    }
}
