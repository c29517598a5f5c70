//! The state that all panels of the Trend screen share.

use crate::api_client::{
    ApiResource, StepPath, TensorPath, endpoints, use_current_run, use_resource,
};
use crate::query_string::{encode_query, replace_query_pairs};
use crate::router::{QueryState, Route, navigate_to, use_query_state, use_route};
use dump_api::{CheckReport, ReferenceQuery, SpanQuery, StatQuery, StepId};
use dump_core::model::TensorKey;
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

/// The parameters of `SpanQuery` and `TrendMapQuery` that a zoom changes, in one struct so that a
/// zoom is one history entry.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct ZoomParameters {
    pub from: Option<u32>,
    pub to: Option<u32>,
    pub top: Option<u32>,
    pub bottom: Option<u32>,
}

#[derive(Clone, Copy)]
pub(super) struct TrendContext {
    pub route: Memo<Route>,
    pub change_points: ApiResource<CheckReport>,
    /// The step in the URL, or else that of the first change point, or else the run's first.
    pub step: Memo<Option<StepId>>,
    /// The tensor in the URL, or else that of the first change point.
    pub tensor: Memo<Option<TensorKey>>,
    pub span: QueryState<SpanQuery>,
    pub zoom: QueryState<ZoomParameters>,
    pub stat: QueryState<StatQuery>,
    pub reference: QueryState<ReferenceQuery>,
}

impl TrendContext {
    pub fn new() -> Self {
        let (route, run) = (use_route(), use_current_run());
        let reference = use_query_state::<ReferenceQuery>();
        let change_points = use_resource(move || {
            Some(endpoints::list_change_points(&route.read().run_id, &reference.get()))
        });
        let first_location =
            Memo::new(move |_| Some(change_points.get()?.violations.first()?.location.clone()));
        let step = Memo::new(move |_| {
            if let Some(step) = route.read().step {
                return Some(step);
            }
            if let Some(location) = first_location.get() {
                return Some(location.step_id);
            }
            // An earlier fallback would load the map of a rank that the response then replaces.
            let is_complete =
                change_points.get().is_some() || change_points.loader().error().is_some();
            if is_complete { run.get()?.first_step } else { None }
        });
        let tensor = Memo::new(move |_| {
            route.read().tensor.or_else(|| Some(first_location.get()?.tensor_id))
        });
        Self {
            route,
            change_points,
            step,
            tensor,
            span: use_query_state(),
            zoom: use_query_state(),
            stat: use_query_state(),
            reference,
        }
    }

    pub fn step_path(self) -> Option<StepPath> {
        Some(StepPath { run_id: self.route.read().run_id.clone(), step: self.step.get()? })
    }

    /// The path for routes that cover all iterations of the rank. Its iteration is always 0, so
    /// that selecting another iteration sends no request.
    pub fn rank_path(self) -> Option<StepPath> {
        let mut path = self.step_path()?;
        path.step.iteration = Some(0);
        Some(path)
    }

    /// The selected tensor under [`rank_path`](Self::rank_path).
    pub fn series_path(self) -> Option<TensorPath> {
        Some(self.rank_path()?.with_tensor(self.tensor.get()?))
    }

    /// Returns the current URL with another step and tensor, and without a zoom that hides the step.
    pub fn build_url(self, step: StepId, tensor: Option<TensorKey>) -> String {
        let mut route = self.route.get();
        if step.iteration.is_some_and(|iteration| !self.span.get().contains(iteration)) {
            route.query = replace_query_pairs(&route.query, &encode_query(&self.zoom.get()), "");
        }
        Route { step: Some(step), tensor, ..route }.to_url()
    }

    /// Selects `iteration` of the current rank, and `tensor`.
    pub fn open_iteration(self, iteration: Option<u32>, tensor: Option<TensorKey>) {
        let step = StepId { iteration, ..self.step.get().unwrap_or_default() };
        navigate_to(&self.build_url(step, tensor));
    }
}
