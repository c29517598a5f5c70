//! The change of a tensor since the previous iteration.

use crate::api_client::{TensorPath, endpoints, use_resource};
use crate::components::{
    Card, render_float, render_muted, render_number, render_properties, render_resource,
    render_statistic,
};
use crate::format::{format_count_of_total, format_number, format_stat_name};
use crate::i18n::t;
use crate::router::{build_tensor_url, build_trend_url};
use dump_api::{TensorChange, TensorRow};
use dump_core::Stat;
use leptos::prelude::*;

const COMPARED_STATS: [Stat; 5] = [Stat::L2, Stat::Mean, Stat::Min, Stat::Max, Stat::Nan];
/// A larger ratio is displayed as a factor instead of a percentage.
const MAX_PERCENTAGE_RATIO: f64 = 10.0;

/// The panel is hidden for a constant, which has no iteration.
pub(super) fn render_change_panel(
    path: Memo<Option<TensorPath>>,
    row: Memo<Option<TensorRow>>,
) -> AnyView {
    let change = use_resource(move || {
        let path = path.get()?;
        if path.step.iteration.is_some() { Some(endpoints::get_tensor_change(&path)) } else { None }
    });
    let is_hidden = move || row.read().as_ref().is_none_or(|row| row.location.iteration.is_none());
    let trend_url = move || row.read().as_ref().map(|row| build_trend_url(&row.location));
    let toolbar = view! { <a href=trend_url>{t!("Over all iterations")}</a> }.into_any();
    let body = render_resource(change, |change| match change {
        Some(change) => render_change(change),
        None => {
            render_muted(t!("The previous iteration was not dumped, or does not have this tensor."))
        }
    });
    view! {
        <div hidden=is_hidden>
            <Card title=t!("Since the previous iteration") class="change" toolbar>{body}</Card>
        </div>
    }
    .into_any()
}

fn render_change(change: &TensorChange) -> AnyView {
    let TensorChange { previous, before, after, .. } = change;
    let render_row = |stat| {
        let difference = render_difference(stat, before.get(stat)?, after.get(stat)?);
        Some(view! {
            <tr>
                <th scope="row">{format_stat_name(stat)}</th>
                <td>{render_statistic(before, stat)}</td>
                <td>{render_statistic(after, stat)}</td>
                <td>{difference}</td>
            </tr>
        })
    };
    let previous_label =
        t!("Iteration %{iteration}", iteration = previous.iteration.unwrap_or_default());
    view! {
        <table>
            <thead>
                <tr>
                    <td></td>
                    <th scope="col"><a href=build_tensor_url(previous)>{previous_label}</a></th>
                    <th scope="col">{t!("Now")}</th>
                    <th scope="col">{t!("Change")}</th>
                </tr>
            </thead>
            <tbody>{COMPARED_STATS.into_iter().filter_map(render_row).collect_view()}</tbody>
        </table>
        {render_element_changes(change)}
    }
    .into_any()
}

fn render_difference(stat: Stat, before: f64, after: f64) -> AnyView {
    let difference = after - before;
    if difference == 0.0 {
        return render_muted("0".to_owned());
    }
    if stat.is_count() || !(difference / before).is_finite() {
        return render_number(Some(difference));
    }
    if (after / before).abs() > MAX_PERCENTAGE_RATIO {
        return format!("×{}", format_number(after / before)).into_any();
    }
    let sign = if difference > 0.0 { "+" } else { "" };
    format!("{sign}{}%", format_number(100.0 * difference / before.abs())).into_any()
}

fn render_element_changes(change: &TensorChange) -> Option<AnyView> {
    let elements = change.elements?;
    if elements.compared_count == 0 {
        return None;
    }
    Some(render_properties(vec![
        (
            t!("Elements changed"),
            format_count_of_total(elements.changed_count, elements.compared_count).into_any(),
        ),
        (t!("Update ratio"), render_float(Some(elements.l2_ratio))),
        (t!("Largest change"), render_float(Some(elements.max_abs_change))),
    ]))
}
