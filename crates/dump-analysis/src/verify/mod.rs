//! Verification: recomputes each call in float64 from its dumped inputs, with no reference run.
//!
//! | Stage | Does |
//! |---|---|
//! | `reading` | Wraps dumped tensors as lazy arrays |
//! | `recording`, `state`, `subgraph_arguments` | Collect a call's arguments, its old state and its peers' inputs |
//! | `replay`, `fusion` | Runs the reference kernel of dump-ops, and decides the call's verdict |
//! | `explanation` | Finds the cause and the extent of a mismatch |
//! | `pipeline`, `report` | Visit a run's calls, and sum up their verdicts |

mod explanation;
mod findings;
mod fusion;
mod messages;
mod pipeline;
mod reading;
mod recording;
mod replay;
mod report;
mod state;
mod steps;
mod subgraph_arguments;

pub use findings::{CallVerdict, CheckedResult, MismatchCause, WrongResult};
pub use messages::render_cause;
pub(crate) use pipeline::verify_step_calls;
pub use pipeline::{VerifyOptions, verify_run};
pub(crate) use replay::find_argument_name;
pub use replay::{recompute_tensor, verify_call};
pub use report::{RunVerification, build_call_report, build_report};
