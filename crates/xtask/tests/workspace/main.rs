//! Checks the rules in ARCHITECTURE.md that the compiler does not enforce.

mod crate_dependencies;
mod import_graph;
mod message_ids;
mod module_structure;
mod sources;
