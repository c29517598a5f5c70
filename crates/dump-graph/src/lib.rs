//! What a step means: its dataflow, phases, variables, masks and communication.
//!
//! [`StepGraph`] is the view of a step that every analysis uses. Each term has one definition:
//!
//! | Term | Definition |
//! |---|---|
//! | phase, scope, layer, micro-step | [`StepStructure`]; [`infer_phase`] for a call by itself |
//! | readable name | [`StepStructure::get_readable_name`] |
//! | source line | [`StepStructure::get_source`] |
//! | batch, state | [`Variable::is_batch`]; [`classify_variable_name`] where only a name is known |
//! | weight, gradient | [`classify_variable_name`], [`classify_slot`] |
//! | result of a step | [`OutputUse::Result`] |
//! | operator inside a fused kernel | [`FusedCall`] |
//! | mask | [`masks`] |
//! | loss | [`loss`] |
//! | loss scale | [`loss_scale`], [`GradientSeed`] |
//! | peer of a transfer or a collective | [`Communication`] |
//!
//! This crate does not know which format a step was read from, and makes no verdict.

mod call_traits;
mod communication;
mod dataflow;
mod fusion;
mod gain;
pub mod loss;
pub mod loss_scale;
pub mod masks;
mod scaled_gradients;
mod slot_role;
mod step_graph;
mod structure;
mod variable_names;

pub use call_traits::{CallRole, CallTraits, get_non_finite, identify_operator, look_up_operator};
pub use communication::{Communication, Peers, Transfer};
pub use dataflow::{
    Dataflow, InputLink, LinkBasis, LinkSource, OutputUse, Variable, VariableId,
    compute_fingerprint, confirm_link,
};
pub use fusion::{FusedCall, InnerOperator};
pub use gain::compute_gain;
pub use scaled_gradients::GradientSeed;
pub use slot_role::{SlotRole, classify_slot};
pub use step_graph::StepGraph;
pub use structure::{
    CallSource, GraphAnnotations, MatchedNode, StepStructure, infer_phase, list_node_attributes,
    may_be_dumped,
};
pub use variable_names::{
    VariableKind, classify_variable_name, find_optimized_weight_name, is_bias_or_scale_name,
    is_expert_name, is_weight_record_type,
};
