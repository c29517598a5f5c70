//! Where each call is in the model and in the training step, and which line of Python made it.

mod attributes;
mod call_source;
mod copied_stacks;
mod graph_annotations;
mod micro_steps;
mod node_mapping;
mod node_matching;
mod phases;
mod position;
mod position_builder;
mod step_structure;

pub use attributes::list_node_attributes;
pub use call_source::CallSource;
pub use graph_annotations::{GraphAnnotations, iter_producers};
pub use node_mapping::MatchedNode;
pub use node_matching::may_be_dumped;
pub use phases::infer_phase;
pub use step_structure::StepStructure;
