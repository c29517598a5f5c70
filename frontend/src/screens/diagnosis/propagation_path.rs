//! The chain of calls that leads to the origin and from it to the sink, with their magnitudes.

use crate::browser::to_css_percent;
use crate::components::{
    Card, Severity, list_non_finite_stats, render_badge, render_muted, render_number,
    render_optional_source_line, render_tensor_link,
};
use crate::format::{format_count, format_stat_name, format_step};
use crate::i18n::{t, translate_message};
use crate::router::build_trend_url;
use dump_api::{Diagnosis, Impact, PathNode, StepId, TensorLocation, TensorRow};
use itertools::Itertools;
use leptos::prelude::*;

/// A magnitude bar is empty at this power of ten.
const MIN_EXPONENT: f64 = -2.0;
/// A magnitude bar is full at this power of ten, unless a value before the origin is larger.
const DEFAULT_MAX_EXPONENT: f64 = 5.0;

pub(super) fn render_propagation_path(diagnosis: &Diagnosis) -> Option<AnyView> {
    let origin_step = diagnosis.verdict.origin.as_ref()?.location.step_id;
    if diagnosis.path.is_empty() {
        return None;
    }
    let upstream_nodes = diagnosis.get_preceding_nodes();
    let scale_nodes = if upstream_nodes.is_empty() { &diagnosis.path[..1] } else { upstream_nodes };
    let exponents = scale_nodes.iter().filter_map(PathNode::get_max_magnitude).map(f64::log10);
    let max_exponent = exponents.fold(DEFAULT_MAX_EXPONENT, f64::max);

    let mut items = Vec::new();
    for node in upstream_nodes {
        items.push(render_node(
            node,
            render_upstream_roles(diagnosis, node),
            origin_step,
            max_exponent,
        ));
    }
    for (node_index, node) in diagnosis.path.iter().enumerate() {
        items.push(render_node(
            node,
            render_path_roles(diagnosis, node_index),
            origin_step,
            max_exponent,
        ));
    }
    let amplifier_note = diagnosis.amplifier.as_ref().map(|amplifier| {
        view! {
            <p>
                {translate_message(&amplifier.reason.message)}" "
                <a href=build_trend_url(&amplifier.location)>{t!("See it over the iterations")}</a>
            </p>
        }
    });
    let card = view! {
        <Card title=t!("Propagation path")>
            {amplifier_note}
            <ol class="path">
                <li class="path-header muted" aria-hidden="true">
                    <span />
                    <span>{t!("Operator")}</span>
                    <span>{t!("Values")}</span>
                    <span>{t!("Largest finite magnitude")}</span>
                    <span>{t!("Line of Python")}</span>
                </li>
                {items}
            </ol>
        </Card>
    };
    Some(card.into_any())
}

fn is_at_location(node: &PathNode, location: &TensorLocation) -> bool {
    node.row.location.step_id == location.step_id
        && node.row.location.tensor_id == location.tensor_id
}

/// Renders the role badges of a node that precedes the origin.
fn render_upstream_roles(diagnosis: &Diagnosis, node: &PathNode) -> Vec<AnyView> {
    if diagnosis
        .amplifier
        .as_ref()
        .is_some_and(|amplifier| is_at_location(node, &amplifier.location))
    {
        return vec![render_badge(Severity::Warning, t!("Amplifier"))];
    }
    Vec::new()
}

/// Renders the role badges of `diagnosis.path[node_index]`.
fn render_path_roles(diagnosis: &Diagnosis, node_index: usize) -> Vec<AnyView> {
    let node = &diagnosis.path[node_index];
    let severity = if node.row.non_finite.nan { Severity::Nan } else { Severity::Inf };
    let mut badges = Vec::new();
    if node_index == 0 {
        badges.push(render_badge(severity, t!("Origin")));
    } else if diagnosis.first_nan.as_ref().is_some_and(|location| is_at_location(node, location)) {
        badges.push(render_badge(severity, t!("First %{kind}", kind = "NaN")));
    }
    if node_index + 1 == diagnosis.path.len()
        && let Some(impact) = diagnosis.impact
    {
        badges.push(render_badge(Severity::Neutral, format_impact(impact)));
    }
    badges
}

fn format_impact(impact: Impact) -> String {
    match impact {
        Impact::Result => t!("Result"),
        Impact::State => t!("Weight or state"),
        Impact::Unobserved => t!("The dump ends here"),
        Impact::Overflow => t!("Overflow"),
        Impact::Corruption => t!("Altered input"),
        Impact::WrongValue => t!("Finite but wrong"),
    }
}

fn render_node(
    node: &PathNode,
    role_badges: Vec<AnyView>,
    origin_step: StepId,
    max_exponent: f64,
) -> AnyView {
    let row = &node.row;
    let severity = if row.non_finite.nan {
        Severity::Nan
    } else if row.non_finite.has_inf() || row.overflow.is_some() {
        Severity::Inf
    } else {
        Severity::Neutral
    };
    let has_role = !role_badges.is_empty();
    let mut badges = role_badges;
    if row.location.step_id != origin_step {
        badges.push(render_badge(Severity::Neutral, format_step(row.location.step_id)));
    }
    if node.is_link_uncertain {
        badges.push(render_badge(Severity::Neutral, t!("A guess")));
    }
    let bar_fraction = node.get_max_magnitude().map_or(0.0, |magnitude| {
        ((magnitude.log10() - MIN_EXPONENT) / (max_exponent - MIN_EXPONENT)).clamp(0.0, 1.0)
    });
    view! {
        {render_omitted_calls(node.omitted_count)}
        <li class=severity.css_class() class:highlighted=has_role class:inferred=node.is_link_uncertain>
            <span class="connector dot" />
            <span class="operator">
                {render_tensor_link(&row.location)}
                <span class="badges">{badges}</span>
            </span>
            {render_non_finite_counts(row)}
            <span class="magnitude">
                <span class="meter"><span style:width=to_css_percent(bar_fraction) /></span>
                {render_number(node.get_max_magnitude())}
            </span>
            {render_optional_source_line(node.source.as_ref())}
        </li>
    }
    .into_any()
}

fn render_omitted_calls(call_count: u64) -> Option<AnyView> {
    if call_count == 0 {
        return None;
    }
    let text = render_muted(t!("Calls left out: %{count}", count = format_count(call_count)));
    Some(
        view! { <li class="inferred severity-neutral"><span class="connector" />{text}</li> }
            .into_any(),
    )
}

fn render_non_finite_counts(row: &TensorRow) -> AnyView {
    let stats = list_non_finite_stats(row.non_finite);
    if stats.is_empty() {
        return render_muted(t!("All finite"));
    }
    let format_stat = |stat| match row.stats.get(stat) {
        Some(count) => format!("{} {}", format_count(count as u64), format_stat_name(stat)),
        None => format_stat_name(stat),
    };
    view! { <span class="non-finite-counts">{stats.into_iter().map(format_stat).join(", ")}</span> }
        .into_any()
}
