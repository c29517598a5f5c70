//! Traces a difference back to its source: from the sinks of a step, and across ranks.

mod differing_input;
mod faded_errors;
mod links;
mod origin;
mod provenance;
mod ranks;
mod regions;
mod sends;
mod sinks;
mod step_trace;
mod variadic;

pub use differing_input::find_differing_input;
pub use links::{find_nearby_source, list_writers};
pub use provenance::{InputProvenance, trace_input};
pub use ranks::RankTracer;
pub use step_trace::trace_step;
pub use variadic::find_extra_operand;
