//! The output of tracing one step.

use super::classification::DivergenceCriterion;
use super::links::StepLinks;
use super::sides::Sides;
use dump_core::model::{CallId, TensorId};
use std::sync::Arc;

/// Each tensor is the target's.
#[derive(Default)]
pub struct StepTrace {
    pub finding: Option<Finding>,
    /// The regions before the finding whose results agree again.
    pub restructured: Vec<Region>,
    /// The first index or mask that differs because rounding decided a near tie.
    pub tie: Option<TensorId>,
    /// A divergence, unless calls outside the dump compute in a 16-bit type on one side.
    pub possible_rounding: Option<TensorId>,
}

/// The first divergence of a step.
pub struct Finding {
    pub tensor: TensorId,
    pub criterion: DivergenceCriterion,
    /// False if the dump does not show whether the difference has an effect.
    pub is_decided: bool,
    /// Set if the call has no counterpart of its operator. It ends in the first measured difference.
    pub region: Option<Region>,
    pub links: Sides<Arc<StepLinks>>,
}

/// The operators with which each side computes a tensor from the last ones that agree.
pub struct Region {
    /// In execution order.
    pub calls: Sides<Vec<CallId>>,
    /// The target's tensor.
    pub result: TensorId,
}
