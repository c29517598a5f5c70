//! Parsers of the three files that describe a graph that MindSpore compiled.

mod builder;
mod execution_order;
mod ir;
mod literal;
mod merge;
mod pb;
mod protobuf;
mod stack_trace;

pub use execution_order::{mark_unlisted_nodes, parse_execution_order, parse_iteration_list};
pub use ir::{hash_ir, parse_ir};
pub use merge::merge_ir;
pub use pb::parse_pb;

/// The size limit of a graph file.
pub const MAX_FILE_BYTES: u64 = 1 << 30;
