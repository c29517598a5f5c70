//! The layout of tensor values, reading them, and the reductions over them.
//!
//! A format describes the location of values with a [`TensorLayout`]. A [`Cursor`] reads any
//! selection from a [`ByteSource`], in host order for every layout. The reductions consume one
//! block at a time, so no function needs a whole tensor in memory.

mod byte_source;
mod cursor;
mod decode;
mod difference;
mod difference_lanes;
mod file_order;
mod histogram;
mod layout;
mod magnitude_counts;
mod moments;
mod pair_totals;
mod rounding;
mod selection;
mod slab;
mod source_reader;
mod streaming_histogram;
mod tile;
mod tolerance;

pub use byte_source::ByteSource;
pub use cursor::{Cursor, READ_BLOCK_ELEMENTS, split_into_blocks};
pub use decode::{Real, Scalar};
pub use difference::{Deviation, Difference};
pub use file_order::FileRegion;
pub use histogram::{Histogram, HistogramBuilder, Histograms};
pub use layout::{
    AxisLayout, AxisMap, MAX_NDIM, TensorLayout, ZipMember, checked_element_count, unravel_index,
};
pub use moments::Moments;
pub use pair_totals::PairTotals;
pub use rounding::RoundingDetector;
pub use selection::{Axis, Selection, SliceError};
pub use source_reader::SourceReader;
pub use streaming_histogram::StreamingHistogram;
pub use tile::Tile;
pub use tolerance::Tolerance;
