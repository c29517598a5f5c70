//! Determines the cause of a divergence, and renders it as text.

mod cause;
mod changes;
mod divergence;
mod input_cause;
mod operator_cause;
mod region_cause;
mod relation;
mod text;
mod update_cause;

pub use changes::{find_first_argument_change, find_first_dtype_change};
pub use divergence::explain_divergence;
pub use region_cause::describe_region;
