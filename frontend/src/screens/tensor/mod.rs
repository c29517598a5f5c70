//! The Tensor screen: one tensor's statistics and values, and the call that it belongs to.

mod call;
mod change;
mod grid_layout;
mod histogram;
mod metadata;
mod ports;
mod value_grid;
mod values;
mod verification;

use crate::api_client::{ApiResource, TensorPath, endpoints, use_resource};
use crate::components::{
    Severity, render_call_name, render_copy_button, render_download_link, render_empty_card,
    render_file_errors, render_missing_value, render_model_link, render_non_finite_badges,
    render_notice, render_properties, render_resource, render_row_statistic,
};
use crate::format::{format_list, format_stat_name};
use crate::i18n::t;
use crate::router::{build_model_url, use_route};
use call::render_call_panels;
use change::render_change_panel;
use dump_api::{MAX_TWO_PASS_ELEMENTS, ModelColoring, TensorDetail, TensorRow};
use dump_core::Stat;
use dump_core::model::StatsFrom;
use histogram::render_histogram_panel;
use leptos::prelude::*;
use metadata::render_metadata_panel;
pub(super) use ports::render_ports_panel;
use values::render_values_panel;
use verification::render_verification_panel;

pub(super) fn render_tensor_screen() -> AnyView {
    let route = use_route();
    let path = Memo::new(move |_| route.read().tensor_path());
    let tensor = use_resource(move || Some(endpoints::get_tensor(&path.get()?)));
    let row = Memo::new(move |_| tensor.get().map(|tensor| tensor.row.clone()));
    let is_loaded = Memo::new(move |_| row.read().is_some());
    let has_no_values = Memo::new(move |_| {
        row.read().as_ref().is_some_and(|row| {
            !has_readable_values(row) || row.shape.as_ref().is_none_or(|shape| shape.contains(&0))
        })
    });
    // The panels are built before the tensor loads, so that their requests run concurrently.
    let panels = view! {
        <div class="tensor" class:no-values=has_no_values hidden=move || !is_loaded.get()>
            <div class="stack">{render_value_panels(tensor)}</div>
            <div class="stack">
                {render_call_panels(path, row)}
                {render_verification_panel(path)}
                {render_change_panel(path, row)}
                {render_metadata_panel(row)}
            </div>
        </div>
    };
    let placeholder_title =
        move || if is_loaded.get() { None } else { Some(view! { <h1>{t!("Tensor")}</h1> }) };
    (placeholder_title, render_resource(tensor, render_heading), panels).into_any()
}

fn has_readable_values(row: &TensorRow) -> bool {
    row.has_values && row.stats_from != StatsFrom::Unreadable
}

fn render_heading(TensorDetail { row, .. }: &TensorDetail) -> AnyView {
    let mut buttons = vec![
        render_model_link(build_model_url(&row.location, ModelColoring::NonFinite)),
        render_copy_button(t!("Copy name"), row.location.op_name.clone()),
    ];
    if has_readable_values(row) {
        let url = endpoints::build_tensor_npy_url(&TensorPath::from(&row.location));
        buttons.push(render_download_link(t!("Download .npy"), Signal::stored(Some(url))));
    }
    let overflow_notice = row.overflow.as_ref().map(|record| {
        render_notice(
            Severity::Inf,
            t!("The device recorded an overflow in this call: %{record}", record),
        )
    });
    let mut properties = vec![
        (t!("Dtype"), row.dtype.map_or_else(render_missing_value, |dtype| dtype.name().into_any())),
        (
            t!("Shape"),
            row.shape
                .as_deref()
                .map_or_else(render_missing_value, |shape| format_list(shape).into_any()),
        ),
    ];
    properties
        .extend(Stat::ALL.map(|stat| (format_stat_name(stat), render_row_statistic(row, stat))));
    view! {
        <div class="stack">
            <div class="heading no-wrap">
                <h1 class="tensor-name">
                    {render_call_name(&row.location)}
                    " "
                    <span class="port">{row.location.format_port()}</span>
                </h1>
                <span class="badges">{render_non_finite_badges(row.non_finite)}</span>
                <div class="toolbar">{buttons}</div>
            </div>
            {overflow_notice}
            <section class="card statistics" aria-label=t!("Statistics")>
                {render_properties(properties)}
            </section>
        </div>
    }
    .into_any()
}

/// Renders the histogram and the values, or the reason why there are none.
fn render_value_panels(tensor: ApiResource<TensorDetail>) -> AnyView {
    // These requests depend on the shape, so their path comes from the same response. The URL may
    // already name another tensor.
    let path = Memo::new(move |_| {
        let tensor = tensor.get()?;
        if has_readable_values(&tensor.row) {
            Some(TensorPath::from(&tensor.row.location))
        } else {
            None
        }
    });
    let shape =
        Memo::new(
            move |_| if path.read().is_some() { tensor.get()?.row.shape.clone() } else { None },
        );
    let distribution = use_resource(move || Some(endpoints::get_distribution(&path.get()?)));
    let sample = use_resource(move || {
        let element_count: u64 = shape.get()?.iter().product();
        if element_count <= MAX_TWO_PASS_ELEMENTS {
            return None;
        }
        Some(endpoints::get_distribution_sample(&path.get()?))
    });
    // Another tensor of the same shape reuses the panels, which preserves focus and images.
    let panels = move || {
        let Some(shape) = shape.get() else {
            return render_unavailable_values(&*tensor.get()?);
        };
        if shape.contains(&0) {
            return Some(render_empty_card(
                t!("This tensor has no elements"),
                t!("One of its axes has length 0."),
            ));
        }
        Some(untrack(|| {
            (
                render_histogram_panel(distribution, sample),
                render_values_panel(path, shape, distribution),
            )
                .into_any()
        }))
    };
    panels.into_any()
}

fn render_unavailable_values(tensor: &TensorDetail) -> Option<AnyView> {
    if tensor.file_error.is_some() {
        return render_file_errors(tensor.file_error.as_slice(), 1);
    }
    if tensor.row.has_values {
        return Some(render_empty_card(
            t!("Could not be read"),
            t!("The run's overview lists the cause."),
        ));
    }
    Some(render_empty_card(
        t!("The dump holds only this tensor's statistics"),
        t!(
            "To look inside it, dump again with saved_data set to tensor or full, or with msprobe's tensor task."
        ),
    ))
}
