//! The third stage: follows non-finite values backward from the sinks to their origin.
//!
//! [`traversal`] runs a breadth-first search. For each call that it reaches, [`calls`] finds the
//! predecessors: through [`inputs`], [`variables`] and other [`ranks`], and by [`guesses`] where
//! the dump has no link.

mod calls;
mod guesses;
mod inputs;
mod predecessors;
mod propagation_graph;
mod ranks;
mod search;
mod traversal;
mod variables;

pub use predecessors::{OriginCandidate, OriginKind};
pub use propagation_graph::{NodeId, PropagationGraph};
pub use traversal::trace_sinks;
