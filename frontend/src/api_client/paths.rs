//! The path parameters of the API's routes.

use dump_api::{StepId, TensorLocation};
use dump_core::model::TensorKey;

/// The parameters of the routes under `runs/{run}/steps/{step}`.
#[derive(Clone, Debug, PartialEq)]
pub struct StepPath {
    pub run_id: String,
    pub step: StepId,
}

impl StepPath {
    pub fn with_tensor(self, tensor: TensorKey) -> TensorPath {
        TensorPath { run_id: self.run_id, step: self.step, tensor }
    }
}

/// The parameters of the routes for one tensor, or for one pair of compared tensors.
#[derive(Clone, Debug, PartialEq)]
pub struct TensorPath {
    pub run_id: String,
    pub step: StepId,
    pub tensor: TensorKey,
}

impl From<&TensorLocation> for TensorPath {
    fn from(location: &TensorLocation) -> Self {
        Self { run_id: location.run_id.clone(), step: location.step_id, tensor: location.tensor_id }
    }
}
