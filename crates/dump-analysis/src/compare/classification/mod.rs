//! Decides for each tensor of the target whether it agrees with the reference.
//!
//! Calls are classified in execution order. The rounding errors of a call's inputs give a bound on
//! the error of its results. A result that meets one of the `criteria`, or that has no counterpart,
//! differs. So do the results that depend on it, until their `convergence`. Whether a difference
//! matters is left to tracing.

mod accumulated_error;
mod amplification;
mod arbitration;
mod classifier;
mod context;
mod convergence;
mod criteria;
mod difference_graph;
mod error_bound;
mod input_errors;
mod inputs;
mod matched_step;
mod operand;
mod pair_classification;
mod result_bounds;
mod results;
mod sensitivity;
mod undumped_error;
mod undumped_inputs;

pub use accumulated_error::AccumulatedError;
pub use classifier::{ClassifiedStep, classify_step};
pub use context::RerunErrors;
pub use difference_graph::{DifferingTensor, DivergenceCriterion};
pub use error_bound::GROWTH_FACTOR;
pub use matched_step::MatchedStep;
pub use pair_classification::PairClassification;
pub use undumped_error::may_hide_dtypes;
