//! Keeps the runs of several volumes up to date while jobs write to them.

mod background_indexer;
mod change_notifier;
mod file_verifier;
mod index_queue;
mod published_runs;
mod refresh_policy;
mod run_registry;
mod volume_labels;
mod volume_watcher;

pub use run_registry::RunRegistry;
