//! Finds the counterpart of each call and tensor of a step.
//!
//! Each pass matches what the earlier ones left over:
//!
//! | Pass | Evidence |
//! |---|---|
//! | `by_name` | The scope, the operator and the order. This covers two runs of one graph. |
//! | `by_value` | A result equals some tensor of the reference. This also corrects the first pass. |
//! | `by_dataflow` | The calls read counterparts of each other. This covers results that differ. |
//! | `by_position` | A tensor without a call lies between two that are matched. |

mod alignment;
mod by_dataflow;
mod by_name;
mod by_position;
mod by_value;
mod call_pair;
mod context;
mod labels;
mod matcher;
mod pair_meter;
mod tensors;
mod value_index;

pub use by_name::STEP_PROGRESS_UNITS;
pub use call_pair::{CallPair, CounterpartKeys, MatchBasis, TensorPair, collect_counterpart_keys};
pub use context::MatchContext;
pub use matcher::{MatchHistory, match_calls, match_merged_calls, match_single_files};
