//! The tree of a step's scopes, and the edges between its nodes.
//!
//! | Stage | Does |
//! |---|---|
//! | `call_graph` | Orders the calls, links them, and assigns their phases |
//! | `attribution` | Finds the cell of each call, where the compiler recorded another or none |
//! | `invocations` | Separates the invocations of a cell that ran several times |
//! | `nesting`, `folding` | Build the tree, with repeats folded and wide scopes split |
//! | `tree`, `edges`, `rearrangements` | Index the nodes, and lift each link to the scopes that it crosses |

mod attribution;
mod call_graph;
mod cells;
mod edges;
mod folding;
mod invocations;
mod nesting;
mod rearrangements;
mod scope;
mod tree;

pub(super) use edges::{Edge, EdgeSource};
pub use tree::ModelTree;
pub(super) use tree::{Node, NodeIndex, ROOT_INDEX, find_first_result, iter_results};
