//! Reads the files of two directories side by side. A comparison needs the statistics of both
//! tensors of a pair and their difference, and this computes all three from one read.

use super::difference_table::{DifferenceTable, TensorPosition};
use super::file_reader::{FileReader, ReadRequest};
use super::part::Part;
use super::tensor_statistics::FoundTensor;
use crate::directory::ListedFile;
use crate::disk::{DirectoryHandle, FileHandle};
use crate::error::Result;
use crate::hash::compute_hash;
use crate::task::TaskContext;
use crate::tensor_reader::map_chunks;
use dump_core::names::{self, CallName, TensorName};
use dump_core::values::{Cursor, Difference, FileRegion, PairTotals};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

/// A file of the target and the file of the reference that probably holds its counterparts.
pub(super) struct FilePair<'a> {
    files: [&'a ListedFile; 2],
    /// Whether the index lacks the file.
    is_requested: [bool; 2],
}

/// Pairs the files in `listings` that have the same name but for task, timestamp and dtype, if
/// either is in `requests`. Removes them from `requests`.
pub(super) fn take_file_pairs<'a>(
    listings: [&'a [ListedFile]; 2],
    requests: [&mut Vec<ReadRequest<'a>>; 2],
) -> Vec<FilePair<'a>> {
    if requests.iter().all(|requests| requests.is_empty()) {
        return Vec::new();
    }
    let [targets, references] = listings.map(|files| {
        let tensor_files = files.par_iter().filter(|file| !file.reader.is_appendable());
        tensor_files.map(|file| (compute_pairing_key(file), file)).collect::<Vec<_>>()
    });
    let get_address = |file: &ListedFile| std::ptr::from_ref(file).addr();
    let all_requests = requests.iter().flat_map(|requests| requests.iter());
    let mut unpaired: HashSet<usize> =
        all_requests.map(|request| get_address(request.file)).collect();
    let mut references: HashMap<u64, &ListedFile> = references.into_iter().collect();
    let mut pairs = Vec::new();
    for (key, target) in targets {
        let Some(reference) = references.remove(&key) else { continue };
        let files = [target, reference];
        let is_requested = files.map(|file| unpaired.remove(&get_address(file)));
        if is_requested.contains(&true) {
            pairs.push(FilePair { files, is_requested });
        }
    }
    for requests in requests {
        requests.retain(|request| unpaired.contains(&get_address(request.file)));
    }
    pairs
}

fn compute_pairing_key(file: &ListedFile) -> u64 {
    let name = file.as_dump_file().name;
    if let Some(tensor) = names::strip_extension(name, "npy").and_then(TensorName::parse) {
        return compute_hash((tensor.call.op_name, tensor.io, tensor.slot));
    }
    compute_hash(CallName::parse(name).map_or(name, |call| call.op_name))
}

pub(super) struct PairReader<'a> {
    pub directories: [&'a DirectoryHandle; 2],
    pub differences: &'a DifferenceTable,
    pub task: &'a TaskContext,
}

impl PairReader<'_> {
    /// Reads `pairs` sequentially into one part for each side, and records their differences.
    pub fn read_parts(&self, pairs: &[FilePair<'_>]) -> Result<[Part; 2]> {
        let mut parts = [Part::default(), Part::default()];
        let mut discarded = Part::default();
        for FilePair { files, is_requested } in pairs {
            let [target_part, reference_part] = &mut parts;
            let (target_part, reference_part) = match is_requested {
                [false, _] => (&mut discarded, reference_part),
                [_, false] => (target_part, &mut discarded),
                _ => (target_part, reference_part),
            };
            let parse = |side: usize, part| {
                let request = ReadRequest { file: files[side], previous_extent: None };
                FileReader::parse(self.directories[side], request, part)
            };
            let mut readers = [parse(0, target_part), parse(1, reference_part)];
            self.measure_files(*files, &mut readers);
            for (reader, &is_requested) in readers.into_iter().zip(is_requested) {
                if is_requested {
                    reader.finish(self.task);
                }
            }
            self.task.check_cancelled()?;
        }
        Ok(parts)
    }

    /// Measures the tensors at equal positions in `files`, and sets their moments.
    fn measure_files(&self, files: [&ListedFile; 2], readers: &mut [FileReader<'_>; 2]) {
        let [target, reference] = readers;
        let (Some(target_handle), Some(reference_handle)) = (&target.handle, &reference.handle)
        else {
            return;
        };
        let are_single = target.tensors.len() == 1 && reference.tensors.len() == 1;
        let measure = |tensors: [&mut FoundTensor; 2]| {
            let handles = [target_handle, reference_handle];
            let Some(totals) = self.measure_tensors(handles, [tensors[0], tensors[1]]) else {
                return;
            };
            let positions = [0, 1].map(|side| {
                TensorPosition::new(&files[side].name, &tensors[side].record, are_single)
            });
            self.differences.insert(positions, totals.difference);
            for (tensor, moments) in tensors.into_iter().zip(totals.moments) {
                tensor.moments = Some(moments);
            }
        };
        if are_single {
            measure([&mut target.tensors[0], &mut reference.tensors[0]]);
        } else {
            let pairs = target.tensors.par_iter_mut().zip(&mut reference.tensors);
            pairs.for_each(|pair| measure(pair.into()));
        }
    }

    /// Returns `None` if the tensors cannot be read in one pass. Each is then read by itself,
    /// which also reports any error.
    fn measure_tensors(
        &self,
        handles: [&FileHandle; 2],
        tensors: [&FoundTensor; 2],
    ) -> Option<PairTotals> {
        let layouts = tensors.map(|tensor| &tensor.layout);
        let element_count = layouts[0].element_count();
        // Each side's statistics are summed in the order of its file.
        let is_supported = layouts.iter().all(|layout| {
            layout.element_count() == element_count
                && layout.has_same_order(layouts[0])
                && layout.deflated_member.is_none()
                && PairTotals::supports_dtype(layout.dtype)
        });
        if !is_supported {
            return None;
        }
        let initial = PairTotals::new(Difference::new(self.differences.tolerance, 1));
        let bits_per_element = layouts[0].dtype.bit_width() + layouts[1].dtype.bit_width();
        let mut merged = initial.clone();
        for region in FileRegion::split(layouts) {
            let create_cursors =
                || [0, 1].map(|side| Cursor::new(handles[side], &region.layouts[side]));
            let chunks = map_chunks(region.element_count(), create_cursors, |cursors, chunk| {
                self.task.check_cancelled().map_err(drop)?;
                self.task.progress.byte_count.add((chunk.end - chunk.start) * bits_per_element / 8);
                let mut totals = initial.clone();
                totals.add_from_cursors(cursors, chunk).map_err(drop)?;
                totals.difference.relocate_deviations(&region);
                Ok::<_, ()>(totals)
            });
            merged = chunks.ok()?.into_iter().fold(merged, PairTotals::merge);
        }
        Some(merged)
    }
}
