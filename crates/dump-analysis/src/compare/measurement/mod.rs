//! Measures the difference between a tensor and its counterpart: by values, else by statistics,
//! else by checksums.

mod axis_order;
mod difference;
mod measure;
mod metrics;
mod reading;
mod relative_error;
mod signature;

pub use difference::TensorDifference;
pub use measure::{
    compute_relative_error, estimate_error_from_stats, measure_difference,
    measure_permuted_difference,
};
pub use metrics::{build_metrics, get_reported_error};
pub use reading::{accumulate_difference, load_signature, open_tensors};
pub use relative_error::RelativeError;
pub use signature::TensorSignature;
