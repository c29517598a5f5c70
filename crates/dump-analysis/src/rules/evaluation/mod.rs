//! Applies the enabled rules to a run.
//!
//! `dispatch` runs the rules about calls, and then the rules about tensors in parallel batches. A
//! condition on one step is evaluated on bounds from the statistics. If the bounds do not decide
//! it, `value_reads` measures it from the values.

mod altered_inputs;
mod context;
mod dispatch;
mod divergence_search;
mod invariants;
mod non_finite_origins;
mod overflow_records;
mod quantity_bounds;
mod rank_rules;
mod reference_rows;
mod step_conditions;
mod tensor_check;
mod timeline_rules;
mod value_reads;
mod verdicts;

pub use context::CheckContext;
pub use dispatch::evaluate_rules;
