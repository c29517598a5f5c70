//! A tensor's histograms, and whether its values fit the range of narrower dtypes.

use crate::api_client::ApiResource;
use crate::components::{
    Card, Chart, ChartAxis, ChartColor, Plot, ReferenceLine, Scale, Series, Severity, render_badge,
    render_checkbox, render_properties, render_segmented_control, render_statistic,
    render_with_load_state,
};
use crate::format::{format_count, format_stat_name};
use crate::i18n::t;
use crate::router::use_query_state;
use dump_api::{Distribution, DistributionSample};
use dump_core::values::{Histogram, Histograms};
use dump_core::{DType, Stat};
use leptos::prelude::*;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

const NARROW_DTYPES: [(&str, DType); 4] = [
    ("bf16", DType::BFloat16),
    ("f16", DType::Float16),
    ("f8 e5m2", DType::Float8E5M2),
    ("f8 e4m3", DType::Float8E4M3),
];
/// A dtype limit that is further than this factor from the data is not drawn, because it would
/// compress the bars.
const MAX_LIMIT_DISTANCE_FACTOR: f64 = 1e15;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Binning {
    #[default]
    Linear,
    Log,
    Exponent,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct HistogramParameters {
    #[serde(rename = "bins")]
    binning: Binning,
    log_counts: bool,
}

/// Shows `sample`, if there is one, until `distribution` has loaded.
pub(super) fn render_histogram_panel(
    distribution: ApiResource<Distribution>,
    sample: ApiResource<DistributionSample>,
) -> AnyView {
    let parameters = use_query_state::<HistogramParameters>();
    let binning = parameters.select(|parameters| parameters.binning);
    let controls = vec![
        render_checkbox(
            t!("Log counts"),
            parameters.select(|parameters| parameters.log_counts),
            move |checked| {
                parameters.push(|parameters| parameters.log_counts = checked);
            },
        ),
        render_segmented_control(
            t!("Bins"),
            vec![
                (Binning::Linear, t!("Linear")),
                (Binning::Log, t!("Log")),
                (Binning::Exponent, t!("Exponent")),
            ],
            binning,
            move |binning| parameters.push(|parameters| parameters.binning = binning),
        ),
    ];
    let chart = Memo::new(move |_| {
        distribution
            .get()
            .map(|distribution| build_chart(&distribution.histograms, parameters.get()))
            .unwrap_or_default()
    });
    let is_empty = move || chart.read().iter_points().next().is_none();
    let empty_reason = move || match binning.get() {
        Binning::Linear => t!("There is no finite value to count"),
        Binning::Log | Binning::Exponent => t!("There is no finite value other than zero to count"),
    };
    let footer = move || {
        let distribution = distribution.get()?;
        Some((
            render_excluded_counts(&distribution, binning.get()),
            render_dtype_ranges(&distribution, binning.get()),
        ))
    };
    let body = view! {
        <div hidden=is_empty>
            <Plot label=t!("Histogram of the values") chart height_px=170.0 />
        </div>
        <p class="panel-state muted" hidden=move || !is_empty()>{empty_reason}</p>
        {footer}
    };
    let body = render_with_load_state(distribution, body.into_any());
    let is_sample_shown = Memo::new(move |_| {
        distribution.loader().is_loading()
            && !sample.loader().is_loading()
            && sample.get().is_some()
    });
    let preview = move || {
        if is_sample_shown.get() {
            Some(render_sample(sample.get()?, parameters.get()))
        } else {
            None
        }
    };
    let body = view! { {preview} <div hidden=is_sample_shown>{body}</div> };
    view! {
        <Card title=t!("Histogram") class="histogram" toolbar=controls.into_any()>{body}</Card>
    }
    .into_any()
}

fn render_sample(sample: Arc<DistributionSample>, parameters: HistogramParameters) -> AnyView {
    let note = t!(
        "A sample of %{count} elements, which may lack rare values. Reading the whole tensor…",
        count = format_count(sample.sampled_elements)
    );
    let chart = Memo::new(move |_| build_chart(&sample.histograms, parameters));
    view! {
        <Plot label=t!("Histogram of a sample of the values") chart height_px=170.0 />
        <div class="legend" role="status">{note}</div>
    }
    .into_any()
}

fn build_chart(histograms: &Histograms, parameters: HistogramParameters) -> Chart {
    let magnitude_axis = ChartAxis::new(t!("Magnitude"), Scale::Log);
    let (histogram, x_axis, reference_lines) = match parameters.binning {
        Binning::Linear => {
            (&histograms.linear, ChartAxis::new(t!("Value"), Scale::Linear), Vec::new())
        }
        Binning::Log => (&histograms.log, magnitude_axis, Vec::new()),
        Binning::Exponent => {
            (&histograms.exponent, magnitude_axis, build_limit_lines(&histograms.exponent))
        }
    };
    let scale = if parameters.log_counts { Scale::Log } else { Scale::Linear };
    Chart {
        x_axis,
        y_axis: ChartAxis { scale, ..ChartAxis::new_integer(t!("Elements")) },
        series: vec![Series::from_histogram(String::new(), ChartColor::Series(0), histogram)],
        reference_lines,
    }
}

/// Returns the smallest normal and the largest value of each narrow dtype, in ascending order.
fn build_limit_lines(histogram: &Histogram) -> Vec<ReferenceLine> {
    let (Some(min), Some(max)) = (histogram.edges.first(), histogram.edges.last()) else {
        return Vec::new();
    };
    let create_line = |x, label| ReferenceLine { x, label, color: ChartColor::Muted };
    let mut lines = Vec::new();
    for (name, dtype) in NARROW_DTYPES.into_iter().rev() {
        // The lines of e5m2 would coincide with those of f16.
        if dtype != DType::Float8E5M2
            && let Some(limits) = dtype.get_float_limits()
        {
            lines.insert(0, create_line(limits.min_normal, t!("%{dtype} min", dtype = name)));
            lines.push(create_line(limits.max, t!("%{dtype} max", dtype = name)));
        }
    }
    let drawn_range = min / MAX_LIMIT_DISTANCE_FACTOR..max * MAX_LIMIT_DISTANCE_FACTOR;
    lines.retain(|line| drawn_range.contains(&line.x));
    lines
}

/// Renders the counts of the values that no bin contains.
fn render_excluded_counts(distribution: &Distribution, binning: Binning) -> AnyView {
    let mut stats = vec![Stat::Nan, Stat::PosInf, Stat::NegInf];
    if binning != Binning::Linear {
        stats.push(Stat::Zero);
    }
    let render_entry = |stat| {
        view! {
            <span>{format_stat_name(stat)}": "{render_statistic(&distribution.stats, stat)}</span>
        }
    };
    let entries = stats.into_iter().map(render_entry).collect_view();
    view! { <div class="legend"><span>{t!("Not in the bars")}</span>{entries}</div> }.into_any()
}

/// With bins by exponent, renders whether the values overflow or underflow each narrow dtype.
fn render_dtype_ranges(
    Distribution { stats, histograms, .. }: &Distribution,
    binning: Binning,
) -> Option<AnyView> {
    if binning != Binning::Exponent || histograms.exponent.counts.is_empty() {
        return None;
    }
    let bounds = [Stat::Min, Stat::Max].into_iter().filter_map(|stat| stats.get(stat));
    let max_magnitude = bounds.map(f64::abs).fold(0.0, f64::max);
    let mut properties = Vec::new();
    for (name, dtype) in NARROW_DTYPES {
        let Some(limits) = dtype.get_float_limits() else { continue };
        let mut badges = Vec::new();
        if max_magnitude > limits.max {
            badges.push(render_badge(Severity::Inf, t!("Overflows")));
        }
        let underflow_count = count_values_below(&histograms.exponent, limits.min_normal);
        if underflow_count > 0 {
            let text = t!("%{count} below the normal range", count = format_count(underflow_count));
            badges.push(render_badge(Severity::Warning, text));
        }
        if badges.is_empty() {
            badges.push(render_badge(Severity::Success, t!("In range")));
        }
        properties.push((t!("As %{dtype}", dtype = name), badges.into_any()));
    }
    Some(render_properties(properties))
}

/// The count is exact, because `limit` is a power of two and therefore a bin edge.
fn count_values_below(exponent_histogram: &Histogram, limit: f64) -> u64 {
    let bins = exponent_histogram.edges.iter().zip(&exponent_histogram.counts);
    bins.take_while(|(lower_edge, _)| **lower_edge < limit).map(|(_, count)| count).sum()
}
