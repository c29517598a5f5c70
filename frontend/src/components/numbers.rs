//! Numbers and tensor statistics. An element with the class `number` has the exact value as its
//! `title`, which the layout also puts on the clipboard when the element is copied.

use super::severity::list_non_finite_stats;
use super::text::render_missing_value;
use crate::format::{format_compact_count, format_count, format_number};
use crate::i18n::t;
use dump_api::{Float, Statistics, TensorRow};
use dump_core::Stat;
use leptos::prelude::*;
use std::num::FpCategory;

pub fn render_number(value: Option<f64>) -> AnyView {
    let Some(value) = value else { return render_missing_value() };
    render_abbreviated(format_number(value), Float(value).to_string(), get_number_class(value))
}

pub fn render_float(value: Option<Float>) -> AnyView {
    render_number(value.map(|Float(value)| value))
}

/// Returns the CSS class that distinguishes NaN, Inf and zero from other values.
pub fn get_number_class(value: f64) -> &'static str {
    match value.classify() {
        FpCategory::Nan => "nan",
        FpCategory::Infinite => "inf",
        FpCategory::Zero => "muted",
        FpCategory::Subnormal | FpCategory::Normal => "",
    }
}

pub fn render_count(count: u64) -> AnyView {
    render_highlighted_count(count, "")
}

/// Renders `count` with the CSS class `non_zero_class`, or muted if it is zero.
pub fn render_highlighted_count(count: u64, non_zero_class: &'static str) -> AnyView {
    let class = if count == 0 { "muted" } else { non_zero_class };
    view! { <span class=class>{format_count(count)}</span> }.into_any()
}

pub fn render_statistic(statistics: &Statistics, stat: Stat) -> AnyView {
    let Some(value) = statistics.get(stat) else { return render_missing_value() };
    if !stat.is_count() {
        return render_number(Some(value));
    }
    let count = value as u64;
    let class = if count == 0 { "muted" } else { get_stat_class(stat) };
    render_abbreviated(format_compact_count(count), count.to_string(), class)
}

/// Like [`render_statistic`], but renders "≥ 1" for a non-finite count that the dump lacks and
/// that the other statistics imply.
pub fn render_row_statistic(row: &TensorRow, stat: Stat) -> AnyView {
    if row.stats.get(stat).is_none() && list_non_finite_stats(row.non_finite).contains(&stat) {
        let title = t!("Present, but not counted");
        return view! { <span class=get_stat_class(stat) title=title>"≥ 1"</span> }.into_any();
    }
    render_statistic(&row.stats, stat)
}

/// Returns the CSS class that highlights a count of non-finite values.
pub fn get_stat_class(stat: Stat) -> &'static str {
    match stat {
        Stat::Nan => "nan",
        Stat::PosInf | Stat::NegInf => "inf",
        _ => "",
    }
}

fn render_abbreviated(text: String, exact_text: String, class: &str) -> AnyView {
    view! { <span class=format!("number {class}") title=exact_text>{text}</span> }.into_any()
}
