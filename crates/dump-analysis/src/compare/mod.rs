//! Finds the first call at which a run, the *target*, diverges from a reference.
//!
//! The `plan` gives each step of the target a counterpart in the reference. Each pair of steps
//! then passes through these stages:
//!
//! | Stage | Result |
//! |---|---|
//! | `matching` | The counterpart of each call and tensor, by name and by value |
//! | `measurement` | The difference between each tensor and its counterpart |
//! | `classification` | Whether rounding explains each difference |
//! | `tracing` | The sinks that differ, and the call and the rank at which their difference began |
//! | `explanation` | The cause of a divergence, as data and as text |
//!
//! If the runs divide the model differently, `layout` first merges the ranks of each iteration.
//! The `report` aggregates the steps, and `inspection` answers queries on the pairs of one step.

mod arguments;
mod calls;
mod classification;
mod compared_step;
mod comparer;
mod counterparts;
mod explanation;
mod finding;
mod inspection;
mod layout;
mod links;
mod loss_scales;
mod matching;
mod measurement;
mod name_map;
mod options;
mod pair_table;
mod plan;
mod precision;
mod report;
mod sides;
mod step_pipeline;
mod step_ref;
mod subject;
mod tracing;

pub use compared_step::ComparedStep;
pub use comparer::Comparer;
pub use options::CompareOptions;
pub use report::Report;
pub use sides::Sides;
pub use subject::RunSelection;

pub(crate) use counterparts::match_tensor_keys;
