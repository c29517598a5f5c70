//! Opens the values of a tensor: finds it in its file, inflates it if it is compressed, and merges
//! it if it has shards.

mod inflation;
mod merging;
mod opener;
mod parsed_file;

pub use opener::TensorOpener;
