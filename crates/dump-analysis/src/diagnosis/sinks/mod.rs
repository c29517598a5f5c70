//! The second stage: finds the non-finite tensors that have an impact.

mod collection;
mod exemptions;
mod impact;
mod sends;
mod sink;
mod state;
mod wrong_values;

pub use collection::find_sinks;
pub use sink::Sink;
