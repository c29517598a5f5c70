//! Finds the origin of the first NaN or Inf that reaches a result or persistent state.
//!
//! `pipeline` runs these stages on each iteration of an execution, in order:
//!
//! | Stage | Output |
//! |---|---|
//! | `scan` | One loaded step for each new pattern of non-finite tensors |
//! | `sinks` | The non-finite tensors that have an impact, such as a loss or a weight |
//! | `tracing` | The calls that propagated values to the sinks, and the origin |
//! | `explanation` | The origin's cause, and the evidence for it |
//! | `verdict` | Whether to report that finding, to defer it or to dismiss it |
//!
//! All stages read the dump through `steps`. Their conclusions are the enums in `findings`,
//! which only `messages` turns into text. Each decision emits a debug event whose field
//! `criterion` names the reason.

mod examination;
mod explanation;
mod findings;
mod health_map;
mod messages;
mod pipeline;
mod scan;
mod sinks;
mod steps;
mod tracing;
mod verdict;

pub use examination::RunAssessment;
pub use pipeline::diagnose_run;
pub(crate) use steps::graph_queries::is_result_tensor;
