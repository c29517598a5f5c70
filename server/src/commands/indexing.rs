//! The first stage of each command that needs an index.

use crate::terminal::progress::run_with_progress;
use anyhow::Result;
use dump_engine::{Engine, IndexedVolume};
use std::path::Path;

pub fn open_volume(engine: &Engine, path: &Path) -> Result<IndexedVolume> {
    Ok(run_with_progress("Indexing", |task| engine.open_volume(path, task))?)
}

pub fn open_reference(engine: &Engine, path: Option<&Path>) -> Result<Option<IndexedVolume>> {
    path.map(|path| open_volume(engine, path)).transpose()
}
