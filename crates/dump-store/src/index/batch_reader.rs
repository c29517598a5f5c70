//! Distributes the files of one directory over the reader threads.

use super::file_reader::{ReadRequest, read_part};
use super::part::Part;
use crate::directory::ListedFile;
use crate::disk::{DirectoryHandle, FileVersion};
use crate::error::Result;
use crate::reader_pool::ReaderPool;
use crate::task::TaskContext;
use rayon::prelude::*;
use std::time::{Duration, Instant};

/// The interval between saved parts, and thus the most work that a crash can lose.
const SAVE_INTERVAL: Duration = Duration::from_secs(5);
const INITIAL_BATCH_SIZE: usize = 64;
pub(super) const MAX_BATCH_SIZE: usize = 16_384;
/// The batch size grows while a batch takes less than this.
const TARGET_BATCH_DURATION: Duration = Duration::from_millis(500);
/// A batch is split into this many chunks, each of which one thread reads sequentially.
const CHUNKS_PER_BATCH: usize = 64;
const MAX_CHUNK_SIZE: usize = 128;
/// A directory is compacted when it has more small parts than this.
pub(super) const MAX_SMALL_PARTS: usize = 32;
/// With fewer files, `stat` runs on the calling thread.
const MIN_PARALLEL_STAT_COUNT: usize = 64;
const MIN_STATS_PER_THREAD: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct BatchReader<'a> {
    pub directory: &'a DirectoryHandle,
    pub pool: &'a ReaderPool,
    pub task: &'a TaskContext,
}

impl BatchReader<'_> {
    /// Returns the current version of each of `files`.
    pub fn read_versions(&self, files: &[ListedFile]) -> Vec<FileVersion> {
        let read_version =
            |file: &ListedFile| file.qualify_version(self.directory.read_file_version(&file.name));
        if files.len() < MIN_PARALLEL_STAT_COUNT {
            return files.iter().map(read_version).collect();
        }
        self.pool.run_in_pool(self.task, || {
            files.par_iter().with_min_len(MIN_STATS_PER_THREAD).map(read_version).collect()
        })
    }

    /// Reads the requested files, and passes each resulting part to `save_part`.
    pub fn read_parts(
        &self,
        mut requests: Vec<ReadRequest<'_>>,
        mut save_part: impl FnMut(Part),
    ) -> Result<()> {
        // An appendable file gets its own part, so that a change to it rewrites no other records.
        let appendable: Vec<_> =
            requests.extract_if(.., |request| request.file.reader.is_appendable()).collect();
        let read_chunk =
            |chunk: &[ReadRequest<'_>]| Ok([read_part(self.directory, chunk, self.task)?]);
        if appendable.len() < MAX_SMALL_PARTS {
            for request in &appendable {
                save_part(read_part(self.directory, std::slice::from_ref(request), self.task)?);
            }
        } else {
            read_in_batches(self.pool, self.task, &appendable, read_chunk, |[part]| {
                save_part(part)
            })?;
        }
        read_in_batches(self.pool, self.task, &requests, read_chunk, |[part]| save_part(part))
    }
}

/// Passes chunks of `requests` to `read_chunk` in parallel, which returns a part for each of `N`
/// directories. Passes their concatenations to `save_parts` at intervals.
pub(super) fn read_in_batches<T: Sync, const N: usize>(
    pool: &ReaderPool,
    task: &TaskContext,
    mut requests: &[T],
    read_chunk: impl Fn(&[T]) -> Result<[Part; N]> + Sync,
    mut save_parts: impl FnMut([Part; N]),
) -> Result<()> {
    let create_parts = || std::array::from_fn(|_| Part::default());
    let mut unsaved: [Part; N] = create_parts();
    let mut last_save_time = Instant::now();
    let mut batch_size = INITIAL_BATCH_SIZE;
    while !requests.is_empty() {
        let start_time = Instant::now();
        let (batch, remaining) = requests.split_at(batch_size.min(requests.len()));
        requests = remaining;
        let chunk_size = (batch_size / CHUNKS_PER_BATCH).min(MAX_CHUNK_SIZE);
        pool.run_in_pool(task, || {
            // A chunk fails only if it is cancelled.
            let chunks = batch.par_chunks(chunk_size).with_max_len(1);
            let results: Vec<_> = chunks.filter_map(|chunk| read_chunk(chunk).ok()).collect();
            append_parts(&mut unsaved, results);
        });
        // Encoding a part takes several times its memory, so its size is limited too.
        let is_save_due = last_save_time.elapsed() > SAVE_INTERVAL
            || unsaved.iter().any(|part| part.extents.len() >= MAX_BATCH_SIZE);
        if requests.is_empty() || is_save_due || task.is_cancelled() {
            save_parts(std::mem::replace(&mut unsaved, create_parts()));
            last_save_time = Instant::now();
        }
        task.check_cancelled()?;
        if start_time.elapsed() < TARGET_BATCH_DURATION {
            batch_size = MAX_BATCH_SIZE.min(batch_size * 4);
        }
    }
    Ok(())
}

/// Appends each directory's parts in `results` to its entry of `merged`, in parallel.
fn append_parts<const N: usize>(merged: &mut [Part; N], results: Vec<[Part; N]>) {
    let mut by_directory: [Vec<Part>; N] = std::array::from_fn(|_| Vec::new());
    for parts in results {
        by_directory.iter_mut().zip(parts).for_each(|(list, part)| list.push(part));
    }
    let lists = merged.par_iter_mut().zip(by_directory);
    lists.for_each(|(merged, parts)| parts.into_iter().for_each(|part| merged.append(part)));
}
