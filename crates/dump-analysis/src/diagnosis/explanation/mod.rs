//! The fourth stage: determines the cause at the origin, and collects the evidence for it.

mod amplifier;
mod dump_config;
mod elements;
mod evidence;
mod external_source;
mod finding;
mod fused_origin;
mod kernel_fault;
mod next_dump;
mod operator_causes;
mod origin_site;
mod path;
mod ranks;
mod value_range;

pub use finding::{Finding, explain_origin};
