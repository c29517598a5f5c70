//! Constructs the components that read dumps.

use crate::archive_cache::ArchiveCache;
use crate::discovery::Volume;
use crate::error::Result;
use crate::index::{DirectoryIndexer, IndexRoot};
use crate::memory_cache::MemoryCaches;
use crate::reader_pool::ReaderPool;
use crate::run_indexer::RunIndexer;
use crate::series::SeriesLoader;
use crate::step::{StepLoader, TableLoader};
use crate::tensor_opener::TensorOpener;
use dump_core::FileError;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::path::Path;
use std::sync::Arc;

/// The components that read dumps. They share one index, memory budget and thread pool.
pub struct Store {
    pub indexer: RunIndexer,
    pub steps: StepLoader,
    pub tensors: TensorOpener,
    pub series: SeriesLoader,
    pub caches: Arc<MemoryCaches>,
    pub readers: Arc<ReaderPool>,
    pub(crate) directory_indexer: Arc<DirectoryIndexer>,
    archives: ArchiveCache,
}

impl Store {
    /// Creates a store that keeps its index under `index_directory` and caches at most
    /// `memory_bytes`.
    pub fn new(index_directory: &Path, memory_bytes: u64) -> Result<Arc<Self>> {
        raise_open_file_limit();
        let caches = Arc::new(MemoryCaches::new(memory_bytes));
        let readers = Arc::new(ReaderPool::new()?);
        let index = Arc::new(IndexRoot::new(index_directory));
        let directory_indexer =
            Arc::new(DirectoryIndexer::new(index.clone(), caches.clone(), readers.clone()));
        let tables =
            Arc::new(TableLoader::new(index.clone(), directory_indexer.clone(), caches.clone()));
        Ok(Arc::new(Self {
            indexer: RunIndexer::new(index.clone(), directory_indexer.clone(), memory_bytes),
            steps: StepLoader::new(directory_indexer.clone(), tables.clone()),
            tensors: TensorOpener::new(caches.clone(), index_directory),
            series: SeriesLoader::new(index, tables, caches.clone()),
            caches,
            readers,
            directory_indexer,
            archives: ArchiveCache::new(index_directory),
        }))
    }

    /// Like [`Volume::scan`], and first unpacks `path` into the index directory if it is an archive.
    pub fn scan_volume(&self, path: &Path) -> Result<Volume> {
        self.open_volume(path, None)?.ensure_found(path)
    }

    /// Like [`Volume::open`], and first unpacks `path` into the index directory if it is an archive.
    pub fn open_volume(&self, path: &Path, label: Option<String>) -> Result<Volume> {
        let prune_index = |directory: &Path| self.indexer.prune_index(directory, &[]);
        match self.archives.open_archive(path, prune_index) {
            Ok(Some(archive)) => Volume::from_archive(archive, label),
            Ok(None) => Volume::open(path, label),
            Err(error) => Err(FileError::new(path.to_string_lossy(), error).into()),
        }
    }
}

/// Each thread that reads a merged tensor has a file open for each rank, which can exceed the
/// usual soft limit of 1,024.
fn raise_open_file_limit() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::debug!(%error, "cannot raise the limit on open files");
    }
}
