//! A run: the directories under one dump root, grouped into steps.

mod attempts;
mod dump_run;
mod executions;
mod graph_iterations;
mod metadata_version;
mod restarts;
mod run_version;
mod segment_ref;
mod step_info;
mod stored_config;

pub use dump_run::{IndexState, Run};
pub(crate) use segment_ref::SegmentRef;
pub use step_info::{ExecutionAmbiguity, StepInfo};
pub use stored_config::StoredConfig;
