//! Typed path and query parameters, whose rejections are [`ApiError`]s.

use super::error::ApiError;
use axum::extract::FromRequestParts;
use dump_api::StepId;
use dump_core::model::TensorKey;
use dump_engine::{Result, RunCatalog, StepHandle, TaskContext, TensorHandle};
use serde::Deserialize;
use utoipa::IntoParams;

#[derive(FromRequestParts)]
#[from_request(via(axum::extract::Path), rejection(ApiError))]
pub struct Path<T>(pub T);

#[derive(FromRequestParts)]
#[from_request(via(axum::extract::Query), rejection(ApiError))]
pub struct Query<T>(pub T);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct RunPath {
    /// A run's id.
    pub run: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct StepPath {
    /// A run's id.
    pub run: String,
    pub step: StepId,
}

impl StepPath {
    pub fn open_step(&self, catalog: &RunCatalog, task: &TaskContext) -> Result<StepHandle> {
        catalog.get_run(&self.run)?.open_step(self.step, task)
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct TensorPath {
    /// A run's id.
    pub run: String,
    pub step: StepId,
    pub tensor: TensorKey,
}

impl TensorPath {
    pub fn open_tensor(&self, catalog: &RunCatalog, task: &TaskContext) -> Result<TensorHandle> {
        catalog.get_run(&self.run)?.open_step(self.step, task)?.open_tensor(self.tensor)
    }
}
