//! One tensor's histograms over the iterations, as a heat map of bins by iterations.

use super::context::TrendContext;
use crate::api_client::{endpoints, use_resource};
use crate::components::{
    Card, HEAT_MAP_MAX_CELLS, HeatMap, Palette, Scale, SlicePosition, render_empty_state,
    render_muted_paragraph, render_segmented_control, render_with_load_state,
};
use crate::format::format_number;
use crate::i18n::t;
use crate::router::use_query_state;
use dump_api::{HistogramLayer, HistogramStack};
use dump_core::values::Tile;
use itertools::Itertools;
use leptos::prelude::*;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct BinParameters {
    by_exponent: bool,
}

struct HistogramTile {
    /// The counts, with the highest bin in the first row.
    tile: Arc<Tile>,
    /// The lower edge of each row's bin.
    bin_edges: Vec<f64>,
}

pub(super) fn render_histograms_panel(context: TrendContext) -> AnyView {
    let parameters = use_query_state::<BinParameters>();
    let by_exponent = parameters.select(|parameters| parameters.by_exponent);
    let stack = use_resource(move || {
        Some(endpoints::get_histogram_stack(&context.series_path()?, context.span.get()))
    });
    let histogram_tile = Memo::new_with_compare(
        move |_| Some(build_histogram_tile(&*stack.get()?, by_exponent.get())),
        |_, _| true,
    );
    let tile = Signal::derive(move || Some(histogram_tile.read().as_ref()?.tile.clone()));
    let get_bin_edge =
        move |row: u64| histogram_tile.read().as_ref()?.bin_edges.get(row as usize).copied();
    let get_iteration =
        move |column: u64| Some(stack.get()?.layers.get(column as usize)?.iteration);
    let format_offset = Callback::new(move |(axis, offset): (usize, u64)| {
        let label = if axis == 0 {
            get_bin_edge(offset).map(format_number)
        } else {
            get_iteration(offset).map(|iteration| iteration.to_string())
        };
        label.unwrap_or_default()
    });
    let on_select = Callback::new(move |[_, column]: SlicePosition| {
        context.open_iteration(get_iteration(column), context.tensor.get());
    });
    let palette = Signal::stored(Palette { scale: Scale::Log, ..Palette::default() });
    let empty_state = render_empty_state(
        t!("The dump has no values of this tensor"),
        t!("Histograms need a dump of tensors, not only of statistics."),
    );
    let body = view! {
        <div hidden=move || tile.get().is_none_or(|tile| tile.values.is_empty())>
            <HeatMap
                label=t!("Elements in each bin, by iteration")
                tile
                palette
                format_offset
                on_select
            />
        </div>
        <div hidden=move || stack.get().is_none_or(|stack| !stack.layers.is_empty())>
            {empty_state}
        </div>
        {move || stack.get().map(|stack| render_notes(&stack))}
    };
    let body = render_with_load_state(stack, body.into_any());
    let toolbar = render_segmented_control(
        t!("Bins"),
        vec![(false, t!("Linear")), (true, t!("Exponent"))],
        by_exponent,
        move |by_exponent| parameters.push(|parameters| parameters.by_exponent = by_exponent),
    );
    view! {
        <Card title=t!("Histograms over iterations") class="histogram-map" toolbar>{body}</Card>
    }
    .into_any()
}

fn build_histogram_tile(stack: &HistogramStack, by_exponent: bool) -> HistogramTile {
    let histograms = stack
        .layers
        .iter()
        .map(|layer| if by_exponent { &layer.exponent } else { &layer.linear })
        .collect_vec();
    let lower_edges =
        histograms.iter().flat_map(|histogram| histogram.edges.iter().take(histogram.counts.len()));
    let bin_edges =
        lower_edges.copied().sorted_by(|left, right| right.total_cmp(left)).dedup().collect_vec();
    let extent = [bin_edges.len() as u64, histograms.len() as u64];
    let mut tile = Tile::new(extent, [HEAT_MAP_MAX_CELLS.into(); 2]);
    for (column, histogram) in histograms.iter().enumerate() {
        for (edge, &count) in histogram.edges.iter().zip(&histogram.counts) {
            if count > 0 {
                let row = bin_edges.partition_point(|other| other > edge);
                tile.add((row * histograms.len() + column) as u64, &[count as f64]);
            }
        }
    }
    HistogramTile { tile: Arc::new(tile), bin_edges }
}

fn render_notes(stack: &HistogramStack) -> Vec<AnyView> {
    let format_iterations = |is_listed: fn(&HistogramLayer) -> bool| {
        stack.layers.iter().filter(|layer| is_listed(layer)).map(|layer| layer.iteration).join(", ")
    };
    let mut notes = Vec::new();
    let nan_iterations = format_iterations(|layer| layer.non_finite.nan);
    if !nan_iterations.is_empty() {
        notes.push(t!("NaN, which no bin counts, in iterations %{list}.", list = nan_iterations));
    }
    let inf_iterations = format_iterations(|layer| layer.non_finite.has_inf());
    if !inf_iterations.is_empty() {
        notes.push(t!("Inf, which no bin counts, in iterations %{list}.", list = inf_iterations));
    }
    let (shown, total) = (stack.layers.len(), stack.iteration_count as usize);
    if shown < total {
        notes.push(t!("%{shown} of %{total} iterations, evenly spaced.", shown, total));
    }
    notes.extend(stack.layers.iter().filter_map(|layer| layer.error.clone()));
    notes.into_iter().map(render_muted_paragraph).collect()
}
