//! The diagram of the open scopes.
//!
//! | Module | Does |
//! |---|---|
//! | `expansion` | Decides which nodes are open, and which member each repeat shows |
//! | `path` | Follows the values of one call to their origin and their consequence |
//! | `labels` | Gives a node its text and its size |
//! | `contents` | Lists the nodes and edges directly inside one open node |
//! | `layout` | Positions those nodes and routes those edges |
//! | `builder` | Does so for each open node, innermost first |

mod builder;
mod contents;
mod expansion;
mod labels;
mod layout;
mod path;

pub use builder::build_diagram;
