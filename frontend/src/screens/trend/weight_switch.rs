//! The control that switches the selected tensor between a weight and its gradient.

use super::context::TrendContext;
use crate::api_client::{ApiResource, endpoints, select_first_rows, use_resource};
use crate::components::render_segmented_control;
use crate::i18n::t;
use crate::router::navigate_to;
use dump_api::{MAX_PAGE_SIZE, ParametersQuery, ReferenceQuery, TensorRole, Trend};
use leptos::prelude::*;

/// Renders nothing unless the step has both a weight and a gradient for the selected tensor.
pub(super) fn render_weight_switch(context: TrendContext, trend: ApiResource<Trend>) -> AnyView {
    let parameters = use_resource(move || {
        if !matches!(trend.get()?.tensor.role?, TensorRole::Weight | TensorRole::Gradient) {
            return None;
        }
        let (reference, filter) = (ReferenceQuery::default(), ParametersQuery::default());
        let rows = endpoints::list_parameters(&context.step_path()?, &reference, &filter);
        Some(rows.with_page(select_first_rows(MAX_PAGE_SIZE)))
    });
    let tensor_ids = Memo::new(move |_| {
        let (page, trend) = (parameters.get()?, trend.get()?);
        let row = page.items.iter().find(|row| row.name == trend.tensor.name)?;
        Some((row.weight_id?, row.gradient_id?))
    });
    let on_change = move |tensor| {
        navigate_to(&context.build_url(context.step.get().unwrap_or_default(), tensor));
    };
    let control = move || {
        let (weight, gradient) = tensor_ids.get()?;
        let options = vec![(Some(weight), t!("Weight")), (Some(gradient), t!("Gradient"))];
        Some(render_segmented_control(t!("Kind"), options, context.tensor.into(), on_change))
    };
    control.into_any()
}
