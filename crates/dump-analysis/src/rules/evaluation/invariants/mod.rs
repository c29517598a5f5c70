//! The invariants of a job that need no reference: tensors that must be copies of each other.
//!
//! | Module | Compares | From |
//! |---|---|---|
//! | `replicas` | A weight with its copies on other ranks | The series |
//! | `collectives` | The results of one collective on the members of its group | Each step's table |
//! | `transfers` | A received tensor with the sent one | Each step's table |
//! | `recomputation` | A recomputed output with the first | Each step's table |
//!
//! Each tensor is reduced to a `Signature` once, so no two ranks are ever loaded together.

mod collectives;
mod comparisons;
mod rank_similarity;
mod recomputation;
mod replicas;
mod signature;
mod step_scan;
mod step_signatures;
mod transfers;
mod weight_history;

pub use replicas::check_replicas;
pub use step_scan::check_step_invariants;
