//! `.npy` files, as MindSpore and NumPy write them.
//!
//! An npy library does not fit: MindSpore writes bfloat16 descriptors that NumPy does not define,
//! and headers whose dtype or shape does not describe the data that follows.

mod descriptor;
mod header;
mod reader;
mod writer;

pub(crate) use header::Header;
pub(crate) use reader::NpyReader;
pub use writer::{encode_header, get_loadable_dtype, write_elements, write_tensor};
