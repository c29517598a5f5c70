//! The values and distribution of one tensor.

use crate::float::Float;
use crate::macros::{query, wire};
use crate::table::{Statistics, TensorRow};
use dump_core::values::{Histogram, Histograms, Scalar};
use dump_core::{DType, FileError};

/// The maximum number of elements in one request for exact values.
pub const MAX_VALUES: u64 = 1 << 20;
/// The maximum number of elements that one tile may aggregate.
pub const MAX_TILE_ELEMENTS: u64 = 1 << 28;
/// The maximum number of rows, and of columns, of cells in a tile.
pub const MAX_TILE_SIDE: u32 = 1024;
/// The maximum number of elements returned if no slice is requested.
pub const DEFAULT_SLICE_ELEMENTS: u64 = 10_000;
/// The distribution of a larger tensor is computed in one pass, and the dashboard shows a sample
/// meanwhile. As float32 this is 256 MiB, which a second pass finds in the page cache.
pub const MAX_TWO_PASS_ELEMENTS: u64 = 1 << 26;

wire! {
    pub struct TensorDetail {
        pub row: TensorRow,
        /// The error from reading the tensor's file, if any.
        #[serde(rename = "problem")]
        pub file_error: Option<FileError>,
    }

    /// The statistics and histograms computed from all values of a tensor.
    pub struct Distribution {
        pub stats: Statistics,
        pub histograms: Histograms,
        #[serde(rename = "landmarks")]
        pub first_indices: FirstElementIndices,
    }

    /// Histograms of a part of a tensor's values. Rare values, NaN among them, may be missing.
    pub struct DistributionSample {
        /// The number of values that were read, in blocks from all over the tensor.
        pub sampled_elements: u64,
        pub histograms: Histograms,
    }

    /// The index of the first element of each kind, in row-major order.
    #[derive(Default)]
    pub struct FirstElementIndices {
        pub nan: Option<Vec<u64>>,
        pub pos_inf: Option<Vec<u64>>,
        pub neg_inf: Option<Vec<u64>>,
        /// The smallest finite value.
        pub min: Option<Vec<u64>>,
        /// The largest finite value.
        pub max: Option<Vec<u64>>,
    }

    /// The exact value of one element, or a nested list of values.
    #[serde(untagged)]
    pub enum Value {
        Bool(bool),
        Int(i64),
        UInt(u64),
        Float(Float),
        #[cfg_attr(feature = "openapi", schema(no_recursion))]
        List(Vec<Value>),
        Complex { real: Float, imag: Float },
    }

    /// The exact values of a slice.
    pub struct SliceValues {
        /// The normalised slice, with a term for every axis.
        pub slice: String,
        /// Nested lists, in host layout.
        pub values: Value,
    }

    /// The output of `dumpscope show`.
    pub struct ShowReport {
        pub dtype: DType,
        pub declared_dtype: Option<DType>,
        /// Whether the shape, values and statistics are the device's, including padding.
        #[serde(rename = "padded")]
        pub is_padded: bool,
        pub shape: Vec<u64>,
        pub stats: Statistics,
        pub histogram: Histogram,
        pub log_histogram: Histogram,
        pub exponent_histogram: Histogram,
        /// The index of the first NaN, infinity, minimum and maximum.
        #[serde(rename = "first")]
        pub first_indices: FirstElementIndices,
        #[serde(flatten)]
        pub slice: SliceValues,
    }
}

query! {
    pub struct SliceQuery {
        /// A slice in NumPy's syntax, such as `0,:,2:5`.
        pub slice: Option<String>,
    }

    pub struct TileQuery {
        /// A slice that leaves at most two axes. With one, the tile is a single row.
        pub slice: String,
        /// The maximum number of cell rows: 256 by default, and at most 1024.
        pub rows: Option<u32>,
        /// The maximum number of cell columns: 256 by default, and at most 1024.
        pub columns: Option<u32>,
    }
}

impl From<Scalar> for Value {
    fn from(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Bool(value) => Self::Bool(value),
            Scalar::Int(value) => Self::Int(value),
            Scalar::UInt(value) => Self::UInt(value),
            Scalar::Float(value) => Self::Float(Float(value)),
            Scalar::Complex([real, imag]) => Self::Complex { real: Float(real), imag: Float(imag) },
        }
    }
}

impl Value {
    /// Nests row-major `scalars` into lists of `shape`.
    pub fn from_scalars(scalars: &[Scalar], shape: &[u64]) -> Self {
        let Some((&len, item_shape)) = shape.split_first() else { return scalars[0].into() };
        let item_size = scalars.len().checked_div(len as usize).unwrap_or(0);
        let item = |index: usize| {
            Self::from_scalars(&scalars[index * item_size..][..item_size], item_shape)
        };
        Self::List((0..len as usize).map(item).collect())
    }

    /// Formats the value for a table cell, using `format_float` for floats.
    pub fn format_cell(&self, format_float: fn(Float) -> String) -> String {
        match self {
            Self::Bool(value) => value.to_string(),
            Self::Int(value) => value.to_string(),
            Self::UInt(value) => value.to_string(),
            Self::Float(value) => format_float(*value),
            Self::Complex { real, imag } => {
                format!("{}+{}j", format_float(*real), format_float(*imag)).replace("+-", "-")
            }
            Self::List(items) => {
                let items: Vec<String> =
                    items.iter().map(|item| item.format_cell(format_float)).collect();
                format!("[{}]", items.join(", "))
            }
        }
    }
}

impl TileQuery {
    /// The maximum numbers of cell rows and columns.
    pub fn get_cell_limits(&self) -> [u32; 2] {
        [self.rows, self.columns].map(|side| side.unwrap_or(256))
    }
}
