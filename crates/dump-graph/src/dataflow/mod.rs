//! Where each input of a step comes from, and what reads each output.
//!
//! The graph files link calls where they can. Elsewhere an input is linked to an earlier output
//! with the same fingerprint. No tensor file is read, except by [`confirm_link`].

mod casts;
mod confirmation;
mod fingerprint;
mod fingerprint_matcher;
mod graph_matcher;
mod link;
mod linker;
mod output_use;
mod queries;
mod variables;
mod wiring;

pub use confirmation::confirm_link;
pub use fingerprint::compute_fingerprint;
pub use link::{InputLink, LinkBasis, LinkSource, VariableId};
pub use output_use::OutputUse;
pub use queries::Dataflow;
pub use variables::Variable;
