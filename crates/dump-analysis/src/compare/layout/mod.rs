//! Compares runs that divide one model among ranks and micro-batches in different ways.
//!
//! The steps of each side's iteration become one merged step. The two merged steps have the same
//! calls and tensors in the same order, and pass through the stages of an ordinary comparison.
//!
//! | Module | Result |
//! |---|---|
//! | `detection` | Whether two runs have different layouts |
//! | `topology` | One side's pipeline stages, device mesh and micro-batches |
//! | `sharded_calls`, `scopes` | The calls that are one call of the model, and their names |
//! | `placement`, `shards` | The ways in which shards make up a tensor, and their error |
//! | `search` | The placement under which two tensors agree |
//! | `pairing` | The counterpart of each call, with the placements of its tensors |
//! | `selection` | The calls that are compared, without the rank-local intermediate results |
//! | `merger` | The merged steps |
//! | `attribution`, `faults` | The ranks that hold an error, and the parallel fault behind it |
//! | `description` | The layouts, for the report |

mod attribution;
mod description;
mod detection;
mod faults;
mod merger;
mod pairing;
mod placement;
mod scopes;
mod search;
mod selection;
mod sharded_calls;
mod shards;
mod topology;

pub use attribution::list_shards;
pub use description::LayoutSummary;
pub use detection::have_different_layouts;
pub use faults::explain_parallel_fault;
pub use merger::{MergedIteration, merge_iteration};
pub use search::LayoutHistory;
