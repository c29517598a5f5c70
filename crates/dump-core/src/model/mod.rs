//! The data model that every format is read into.
//!
//! A reader converts a file to a [`RecordBatch`], with one [`TensorRecord`] for each tensor.
//! [`CallTable::assemble`] joins the records of a directory, groups them into calls and sorts the
//! calls in execution order.

mod assembly;
mod batch;
mod builder;
mod capture;
mod extraction_metadata;
mod grouping;
mod id;
mod interner;
mod join;
mod key;
mod merge;
mod record;
mod segment;
mod segmentation;
mod shard_tree;
mod stack_frame;
mod step_id;
mod table;
mod table_data;
mod view;

pub use crate::call_attributes::{CallKind, Io, Phase};
pub use batch::{OverflowRecord, RecordBatch};
pub use builder::ReshapedRecord;
pub use capture::{CaptureInfo, CaptureLevel, Invocation, ModuleNesting, Pass};
pub use extraction_metadata::ExtractionMetadata;
pub use id::{CallId, TensorId};
pub use interner::{StringInterner, Symbol};
pub use key::{CallKey, TensorKey};
pub use record::{StatsFrom, TensorRecord};
pub use segment::{Segment, TensorCounts};
pub use shard_tree::{AxisSegment, MergedCall, ShardId, ShardTree};
pub use stack_frame::StackFrame;
pub use step_id::StepId;
pub use table::CallTable;
pub use view::{Call, Tensor};
