//! Loads the files of one graph. They are parsed once for all iterations, and for all ranks whose
//! files have the same content.

use crate::directory::{MetadataPath, TensorDirectory, get_graph_paths};
use crate::disk::FileVersion;
use crate::hash::compute_hash;
use crate::memory_cache::{MemoryCaches, MemorySize};
use dump_core::graph::Graph;
use dump_core::{FileError, ReadError};
use dump_formats::graph::{self, MAX_FILE_BYTES};
use parking_lot::Mutex;
use std::cell::LazyCell;
use std::convert::Infallible;
use std::sync::Arc;
use xxhash_rust::xxh3::xxh3_128;

// Indices in the result of `get_graph_paths`.
const PB_INDEX: usize = 0;
const IR_INDEX: usize = 1;
const EXECUTION_ORDER_INDEX: usize = 2;

/// Many ranks request the same graph concurrently. With this lock, the first parses it and the
/// others find it in the cache, even on rayon workers, for which the cache does not wait.
static PARSE_LOCK: Mutex<()> = Mutex::new(());

/// The bytes of each graph file, or `None` if it does not exist.
type FileContents = [Option<Result<Vec<u8>, ReadError>>; 3];

/// A graph, merged from those of its files that are readable.
pub struct LoadedGraph {
    pub graph: Graph,
    /// A hash of the files' content. It is equal for ranks that compiled the same graph.
    pub content_hash: u64,
    /// Each error with the index of its file.
    errors: Vec<(usize, ReadError)>,
}

impl MemorySize for LoadedGraph {
    fn memory_bytes(&self) -> usize {
        self.graph.memory_bytes()
    }
}

/// The cached [`LoadedGraph::content_hash`] of one version of the files.
struct ContentHash(u64);

impl MemorySize for ContentHash {
    fn memory_bytes(&self) -> usize {
        size_of::<Self>()
    }
}

/// The files of a directory's graph, located but not read.
pub(super) struct GraphFiles<'a> {
    directory: &'a TensorDirectory,
    paths: [MetadataPath; 3],
    /// Changes when any of the files does.
    pub version: u64,
}

impl<'a> GraphFiles<'a> {
    /// Returns `None` if none of the files exists.
    pub fn find(directory: &'a TensorDirectory) -> Option<Self> {
        let (rank_path, graph_id) = directory.get_graph_location()?;
        let paths = get_graph_paths(rank_path, graph_id);
        let versions = paths.each_ref().map(|file| FileVersion::from_target(&file.to_path()));
        if paths.iter().all(|file| !FileVersion::from_path(&file.to_path()).is_accessible()) {
            return None;
        }
        Some(Self { directory, version: compute_hash((&paths, versions)), paths })
    }

    pub fn load(&self, caches: &MemoryCaches) -> (Arc<LoadedGraph>, Vec<FileError>) {
        let contents = LazyCell::new(|| self.read_files());
        let Ok(content_hash) = caches.get_or_compute(self.version, || {
            Ok::<_, Infallible>(ContentHash(compute_content_hash(&contents)))
        });
        let loaded: Arc<LoadedGraph> = caches.tables.get(content_hash.0).unwrap_or_else(|| {
            // After an eviction, the files are read again and may no longer have `content_hash`.
            let hash = compute_content_hash(&contents);
            let _guard = PARSE_LOCK.lock();
            let parse = || Ok::<_, Infallible>(parse_graph(&contents, hash));
            let Ok(loaded) = caches.tables.get_or_build(hash, parse);
            loaded
        });
        let mut errors = Vec::new();
        for (file_index, error) in &loaded.errors {
            errors.push(
                self.directory.record_metadata_error(&self.paths[*file_index], error.clone()),
            );
        }
        (loaded, errors)
    }

    fn read_files(&self) -> FileContents {
        self.paths.each_ref().map(|file| self.directory.read_metadata_file(file, MAX_FILE_BYTES))
    }
}

fn compute_content_hash(contents: &FileContents) -> u64 {
    let hash_file = |file_index: usize, hash_bytes: fn(&[u8]) -> u128| {
        let content = contents[file_index].as_ref()?;
        Some(content.as_deref().map(hash_bytes).map_err(ReadError::to_string))
    };
    compute_hash([
        hash_file(PB_INDEX, xxh3_128),
        hash_file(IR_INDEX, graph::hash_ir),
        hash_file(EXECUTION_ORDER_INDEX, xxh3_128),
    ])
}

fn parse_graph(contents: &FileContents, content_hash: u64) -> LoadedGraph {
    let mut errors = Vec::new();
    let mut parse_file = |file_index: usize, parse: fn(&[u8]) -> Result<Graph, ReadError>| {
        let content = contents[file_index].as_ref()?;
        match content.as_deref().map_err(ReadError::clone).and_then(parse) {
            Ok(graph) => Some(graph),
            Err(error) => {
                errors.push((file_index, error));
                None
            }
        }
    };
    let pb_graph = parse_file(PB_INDEX, graph::parse_pb);
    let ir_graph = parse_file(IR_INDEX, graph::parse_ir);
    let execution_order = parse_file(EXECUTION_ORDER_INDEX, graph::parse_execution_order);
    let merged = merge_graphs(pb_graph, ir_graph, graph::merge_ir);
    let merged = merge_graphs(merged, execution_order, graph::mark_unlisted_nodes);
    LoadedGraph { graph: merged.unwrap_or_default(), content_hash, errors }
}

/// Applies `merge` if both graphs exist, and otherwise returns the one that does.
fn merge_graphs(
    primary: Option<Graph>,
    secondary: Option<Graph>,
    merge: fn(&mut Graph, &Graph),
) -> Option<Graph> {
    let Some(mut primary) = primary else { return secondary };
    if let Some(secondary) = secondary {
        merge(&mut primary, &secondary);
    }
    Some(primary)
}
