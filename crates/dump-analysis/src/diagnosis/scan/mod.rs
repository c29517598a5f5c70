//! The first stage: selects the steps to examine.

mod selection;

pub use selection::{ScannedIteration, scan_iteration, select_steps};
