//! Replays a recorded call: plans what each result should be, and checks the dumped values.

mod check;
mod deviation;
mod fusion;
mod plan;
mod screening;
#[cfg(test)]
mod tests;

pub use crate::array::node::{Array, Interrupted};
pub use crate::array::precision::Bounded;
pub use crate::array::region::Region;
pub use crate::reference::recorded_call::{Group, RecordedCall, Unsupported, Value};
pub use check::{Arithmetic, Check, check_result, probe_plan, recompute_result};
pub use deviation::{Deviation, Element};
pub use fusion::{FusedReplay, evaluate_element, store_element};
pub use plan::{Certainty, Expectation, Plan, find_setting_name};
