//! One module for each file format, and the directory layouts.
//!
//! This crate turns bytes and names into the model of dump-core. It does not know the file system
//! or what an operator computes. To add a format, implement [`Reader`] and list it in `registry`.
//!
//! ```
//! use dump_core::{DType, Stat, model::RecordBatch, values::Cursor};
//! use dump_formats::{DumpFile, ReadContext, find_reader, npy};
//!
//! let name = "Exp.Default_Exp-op0.0.0.1700000000000000.output.0.ND.npy";
//! let mut bytes = npy::encode_header(DType::Float32, &[2]);
//! bytes.extend([3.0, f32::NAN].map(f32::to_le_bytes).as_flattened());
//!
//! let file = DumpFile { name, is_explicitly_selected: false };
//! let mut batch = RecordBatch::default();
//! let mut context = ReadContext::new(name, &mut batch);
//! find_reader(&file).unwrap().read(&file, &bytes, &mut context)?;
//! let (record, layout) = context.tensors.remove(0);
//! let stats = Cursor::new(&bytes, &layout).compute_moments(0..layout.element_count())?.to_stats();
//! assert_eq!(&batch.strings[record.op_type], "Exp");
//! assert_eq!((stats.get(Stat::Max), stats.get_count(Stat::Nan)), (Some(3.0), Some(1)));
//! # Ok::<(), dump_core::ReadError>(())
//! ```

pub mod archive;
mod ascend;
mod capture;
pub mod content;
mod csv;
mod device_layout;
pub mod directories;
mod extraction_metadata;
mod file_record;
pub mod graph;
mod hook_key;
mod members;
mod monitor;
pub mod msprobe;
pub mod npy;
mod npz;
mod raw;
mod read_context;
mod reader;
mod registry;
mod safetensors;
mod sglang;
mod statistic;
mod tensor_collection;
mod torch;
mod transformers;
mod zip_archive;

pub use capture::describe_capture;
pub use read_context::{ReadContext, ResumePoint};
pub use reader::{DumpFile, Reader};
pub use registry::find_reader;
pub use sglang::parse_file_rank;
pub use zip_archive::MemberReader;
