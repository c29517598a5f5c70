//! The last stage: decides what an iteration's finding, or the lack of one, means for the run.
//!
//! A finding that reaches persistent state is reported at once. Any other may be a step that a
//! loss scaler skipped, or have an impact that the dump does not show, so later iterations count.

mod assessor;
mod benign_values;
mod disposition;
mod evidence;
mod loss_scaler;
mod pattern_states;
mod reachability;
mod recovery;
mod roots;

pub use assessor::ExecutionAssessor;
pub use benign_values::BenignValues;
pub use evidence::IterationEvidence;
