//! Dumps for tests and benchmarks.
//!
//! This crate does not depend on dump-core: it writes each format from its specification, so that
//! a reader and its fixtures cannot share a bug.

pub mod ascend;
mod dump;
mod encoding;
mod files;
mod recorded;
pub mod script;

pub use dump::Dump;
pub use encoding::{encode_f16, encode_f32, encode_npy};
pub use files::{copy_dump, is_graph_file, list_files};
pub use recorded::{
    get_shared_path, unpack_demo_dumps, unpack_fault_dumps, unpack_fused_dumps, unpack_llama_dump,
    unpack_loss_scale_dumps, unpack_operator_dump, unpack_sharded_dumps,
};
