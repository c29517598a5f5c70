//! Caches query results within the store's memory budget.
//!
//! An entry is never invalidated, so its key must identify every input of the result. Results of
//! different types never share an entry.

use dump_api::{
    CheckReport, Comparison, ParameterRow, Profile, SourceListing, TrainingCurves, Verification,
};
use dump_store::{MemorySize, Run, Store, compute_hash};
use std::hash::Hash;
use std::ops::Deref;
use std::sync::Arc;

/// An upper bound on the rows in the lists of examples of a [`Comparison`].
const COMPARISON_EXAMPLE_ROWS: usize = 150;
const PAIR_ROW_BYTES: usize = 2048;
const CHECK_ROW_BYTES: usize = 1024;
const MISMATCH_BYTES: usize = 4096;
const SOURCE_LINE_BYTES: usize = 512;
const PARAMETER_ROW_BYTES: usize = 512;

/// A result whose size in memory can be estimated. Unlike [`MemorySize`], this crate can
/// implement it for the wire types.
pub(crate) trait Cacheable: Send + Sync + 'static {
    fn estimate_bytes(&self) -> usize;
}

pub(crate) struct Cached<T>(T);

impl<T> Deref for Cached<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Cacheable> MemorySize for Cached<T> {
    fn memory_bytes(&self) -> usize {
        self.0.estimate_bytes()
    }
}

/// Returns the result for `key`, and calls `compute` if it is not cached. Errors are not cached.
pub(crate) fn get_or_compute<T: Cacheable, E>(
    store: &Store,
    key: impl Hash,
    compute: impl FnOnce() -> Result<T, E>,
) -> Result<Arc<Cached<T>>, E> {
    store.caches.get_or_compute(key, || compute().map(Cached))
}

/// Returns the key of a result that depends on the whole of `runs`, in this order, and on
/// `parameters`. Every run-wide result takes its key from here.
pub(crate) fn compute_run_key<'a>(
    runs: impl IntoIterator<Item = &'a Arc<Run>>,
    parameters: impl Hash,
) -> u64 {
    let run_versions: Vec<_> = runs
        .into_iter()
        .map(|run| (&run.root, &run.id, run.get_version(), run.compute_metadata_version()))
        .collect();
    compute_hash((run_versions, parameters))
}

impl Cacheable for Comparison {
    fn estimate_bytes(&self) -> usize {
        let row_count = COMPARISON_EXAMPLE_ROWS + self.ranks.len() + self.file_errors.len();
        row_count * PAIR_ROW_BYTES + size_of_val(&*self.steps)
    }
}

impl Cacheable for CheckReport {
    fn estimate_bytes(&self) -> usize {
        (self.violations.len() + self.skipped_rules.len() + self.file_errors.len())
            * CHECK_ROW_BYTES
    }
}

impl Cacheable for Verification {
    fn estimate_bytes(&self) -> usize {
        let row_count = self.unsupported.len() + self.ranks.len() + self.file_errors.len();
        self.mismatches.len() * MISMATCH_BYTES + (row_count + self.summary.len()) * CHECK_ROW_BYTES
    }
}

impl Cacheable for Profile {
    fn estimate_bytes(&self) -> usize {
        self.points.iter().map(|point| size_of_val(point) + point.op_name.len()).sum()
    }
}

impl Cacheable for SourceListing {
    fn estimate_bytes(&self) -> usize {
        let line_count: usize = self.files.iter().map(|file| file.lines.len()).sum();
        (line_count + self.file_errors.len()) * SOURCE_LINE_BYTES
    }
}

impl Cacheable for TrainingCurves {
    fn estimate_bytes(&self) -> usize {
        let lines = self.loss.iter().chain(&self.gradient_norm);
        lines.map(|line| size_of_val(&*line.points) + size_of_val(&*line.non_finite)).sum()
    }
}

impl Cacheable for Vec<ParameterRow> {
    fn estimate_bytes(&self) -> usize {
        self.len() * PARAMETER_ROW_BYTES
    }
}

impl Cacheable for Vec<String> {
    fn estimate_bytes(&self) -> usize {
        self.iter().map(|text| size_of::<String>() + text.len()).sum()
    }
}
