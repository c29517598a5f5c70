//! The facade over dumpscope: every query, analysis and export, and the caching of their results.
//!
//! [`Engine`] answers the questions about a whole volume, and opens the handles for the rest:
//!
//! | Handle | Subject |
//! |---|---|
//! | [`IndexedVolume`] | The runs under a path, indexed once |
//! | [`RunCatalog`] | The runs under several paths, indexed and watched in the background |
//! | [`RunHandle`], [`StepHandle`], [`TensorHandle`] | One run, one step, one tensor |
//! | [`StepModel`] | One step as a diagram |
//! | [`TensorValues`] | The elements of one tensor |
//! | [`TensorQuery`] | The rows of statistics of a volume, as a stream |
//! | [`RunTrends`] | One run over its iterations |
//! | [`RunComparison`], [`StepComparison`] | A run, or one of its steps, against a reference |
//!
//! A long operation takes a [`TaskContext`], through which another thread reads its progress or
//! cancels it. This crate does not know HTTP, terminals or command-line arguments.
//!
//! ```
//! use dump_engine::{Engine, Status, TaskContext};
//! # let (dumps, index_directory) = (dump_testkit::unpack_demo_dumps(), tempfile::tempdir()?);
//! let engine = Engine::new(index_directory.path(), 256 << 20)?;
//! let task = TaskContext::default();
//! let volume = engine.open_volume(&dumps.join("nan"), &task)?;
//! let diagnosis = engine.diagnose_runs(&volume, &task)?;
//! assert_eq!(diagnosis.status, Status::Finding);
//! assert_eq!(diagnosis.report.merged.verdict.origin.unwrap().location.op_type, "Exp");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cache;
mod comparison_progress;
mod config;
mod data_source;
mod engine;
pub mod export;
mod extraction;
mod follow;
pub mod formatting;
mod handles;
mod metadata_errors;
mod reports;
mod rule_set;
mod status;
mod step_filter;
mod step_queries;
mod tensor_lookup;
mod volume;

pub use config::report::ConfigCheck;
pub use dump_analysis::rules::RuleFileError;
pub use dump_store::{Error, Result, Shard, TaskContext, compute_stable_hash};
pub use engine::Engine;
pub use extraction::plan::{ExtractionConfig, ExtractionPlan};
pub use follow::FollowPolicy;
pub use handles::catalog::RunCatalog;
pub use handles::comparison::{RunComparison, StepComparison};
pub use handles::model::StepModel;
pub use handles::run::RunHandle;
pub use handles::step::StepHandle;
pub use handles::tensor::TensorHandle;
pub use handles::tensor_query::{RowChunk, RowExportFormat, TensorQuery};
pub use handles::trends::RunTrends;
pub use handles::values::{SliceRequest, TensorSlice, TensorValues};
pub use reports::comparison::{CompareRequest, VolumeComparison};
pub use reports::diagnosis::{RunDiagnosis, VolumeDiagnosis};
pub use reports::parameters::{FlaggedWeight, ParameterRecord, ParameterSummary, StepParameters};
pub use rule_set::RuleSet;
pub use status::{Assessed, Status};
pub use step_filter::StepFilter;
pub use tensor_lookup::TensorLookup;
pub use volume::IndexedVolume;
