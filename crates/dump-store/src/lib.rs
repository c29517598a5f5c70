//! File system access: discovers runs, maintains their index, and reads tensors within a memory
//! budget.
//!
//! A [`Volume`] lists [`Run`]s. A [`Store`] holds the components that index them, load a [`Step`]
//! (one iteration of one rank) and open a [`TensorReader`]. A [`RunRegistry`] keeps the runs up to
//! date for a server. This crate never modifies a dump, and does not know wire types or what a
//! value means.
//!
//! ```
//! use dump_store::{Store, TaskContext, Volume};
//! # let (dumps, index_directory) = (dump_testkit::unpack_demo_dumps(), tempfile::tempdir()?);
//! let store = Store::new(index_directory.path(), 256 << 20)?;
//! let volume = Volume::scan(&dumps.join("nan"))?;
//! let task = TaskContext::default();
//! store.indexer.index_runs(volume.runs(), &task)?;
//! let run = &volume.runs()[0];
//! let step = store.steps.load_step(run, "r0-i2".parse().unwrap(), &task)?;
//! let tensor = step.table.tensors().find(|tensor| tensor.infer_non_finite().nan).unwrap();
//! assert_eq!(tensor.call().op_type(), "Div");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A module imports only from the rows above its own:
//!
//! | Modules | Responsibility |
//! |---|---|
//! | `error`, `hash`, `clock`, `io_failures` | Utilities |
//! | `task`, `retry`, `memory_cache` | Progress and cancellation; retries; the memory budget |
//! | `disk`, `reader_pool`, `tensor_reader` | Every system call on a dump; parallel reads |
//! | `directory`, `writer` | One directory of tensors; the files of a new dump |
//! | `index` | The index files, and the indexing of one directory |
//! | `run` | The directories of one dump root, grouped into steps |
//! | `discovery`, `run_indexer`, `step` | Finding runs, indexing them, and loading their steps |
//! | `series`, `tensor_opener` | Statistics across steps; the values of one tensor |
//! | `store` | Constructs the components and shares the caches and threads among them |
//! | `metadata`, `extract`, `registry` | Graphs and stacks; copying; watching for changes |

mod archive_cache;
mod clock;
mod directory;
mod discovery;
mod disk;
mod error;
pub mod extract;
mod hash;
mod index;
mod io_failures;
mod memory_cache;
mod metadata;
mod private_directory;
mod reader_pool;
mod registry;
mod retry;
mod run;
mod run_indexer;
mod series;
mod step;
mod store;
mod task;
mod tensor_opener;
mod tensor_reader;
#[cfg(test)]
mod tests;
pub mod writer;

pub use directory::TensorDirectory;
pub use discovery::Volume;
pub use error::{Error, Result};
pub use hash::{compute_hash, compute_stable_hash};
pub use index::Shard;
pub use memory_cache::{MemoryCaches, MemorySize};
pub use metadata::{
    CallMetadata, LoadedGraph, MetadataFiles, ModuleTrees, find_kernel_argument_error,
    get_capture_info,
};
pub use reader_pool::{ReaderPool, get_reader_count};
pub use registry::RunRegistry;
pub use run::{ExecutionAmbiguity, IndexState, Run, StepInfo, StoredConfig};
pub use run_indexer::RunIndexer;
pub use series::{
    CatalogEntry, Plane, SeriesLoader, SeriesTensor, StatisticsGrid, StatisticsSeries,
    TensorCatalog,
};
pub use step::{Step, StepLoader};
pub use store::Store;
pub use task::{Counter, Progress, TaskContext};
pub use tensor_opener::TensorOpener;
pub use tensor_reader::{CHUNK_ELEMENT_COUNT, TensorReader, map_chunks};
