//! One step as the diagram that its author would draw: nested scopes, joined by dataflow edges.
//!
//! | Stage | Does | Runs for each |
//! |---|---|---|
//! | `structure` | Sorts the calls into a tree of scopes, folds repeats, and finds the edges | Step |
//! | `marks` | Gives each node the state of its worst call | Step and coloring |
//! | `diagram` | Lays out the open scopes, and marks the path of one call | Request |

mod diagram;
mod marks;
mod search;
mod structure;

pub use diagram::build_diagram;
pub use marks::ModelMarks;
pub use search::search_calls;
pub use structure::ModelTree;
