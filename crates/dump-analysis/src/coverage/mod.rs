//! What a run should hold, and what it lacks. Every verdict takes its "incomplete" from here.
//!
//! | Module | Finds | From |
//! |---|---|---|
//! | `missing_steps` | Absent iterations | Other ranks, the graphs' iteration lists, the config |
//! | `missing_ranks` | Absent ranks | Rank numbers, process groups, the config |
//! | `partial_steps` | Steps that lack tensors | Other iterations and ranks, and the graph files |
//! | `ambiguous_steps` | Steps of earlier executions that may belong to the job | Modification times |
//! | `statistics` | Statistics that can hide a NaN | The MindSpore version |
//! | `pairing` | What a comparison leaves out | The other side |
//!
//! Control flow, a dump of selected kernels and a longer reference are not gaps. The work is done
//! on directory summaries: a step is loaded only where these show a shortfall, and once for each
//! distinct graph size.

mod ambiguous_steps;
mod gap;
mod graph_nodes;
mod missing_ranks;
mod missing_steps;
mod pairing;
mod partial_steps;
mod run_coverage;
mod scope;
mod shortfall;
mod statistics;

pub use gap::{Gap, MAX_LISTED_ITEMS, format_ranges, prefix_reference, prefix_run_name};
pub use pairing::{ComparedRun, list_comparison_gaps};
pub use run_coverage::Coverage;
pub use scope::StepSelection;
