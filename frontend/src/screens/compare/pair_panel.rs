//! The selected pair: its metrics, largest errors, difference heat map and histograms.

use super::context::CompareContext;
use super::pair_metrics::render_pair_metrics;
use super::parallel_layout::{list_shard_boundaries, render_shards_card};
use crate::api_client::{TensorPath, endpoints, use_resource};
use crate::components::{
    Card, Chart, ChartAxis, ChartColor, ColorScheme, Palette, Plot, Scale, Series, SeriesStyle,
    SliceState, render_empty_card, render_float, render_palette_controls, render_resource,
    render_slice_field, render_slice_heat_map, render_transpose_checkbox, render_zoom_buttons,
};
use crate::format::format_list;
use crate::i18n::t;
use crate::router::{build_element_url, use_query_state};
use dump_api::{Float, PairDetail, PairRow, TensorLocation, Value, WorstElement};
use leptos::prelude::*;

pub(super) fn render_pair_panel(context: CompareContext) -> AnyView {
    let detail = use_resource(move || {
        Some(endpoints::get_pair(&context.pair_path()?, &context.query.read_value()))
    });
    let empty_state = move || {
        if context.pair.read().is_some() {
            return None;
        }
        Some(render_empty_card(
            t!("No pair chosen"),
            t!("Choose a row of the table or a point of the plot."),
        ))
    };
    let cards = render_resource(detail, move |detail| untrack(|| render_cards(detail, context)));
    view! { <div class="pair">{empty_state}{cards}</div> }.into_any()
}

fn render_cards(detail: &PairDetail, context: CompareContext) -> AnyView {
    view! {
        <div class="stack">
            {render_pair_metrics(detail, context)}
            {render_shards_card(detail)}
            {render_worst_elements(&detail.pair, context)}
            {render_difference_map(detail, context)}
            {render_histograms(detail)}
        </div>
    }
    .into_any()
}

fn render_worst_elements(pair: &PairRow, context: CompareContext) -> Option<AnyView> {
    if pair.metrics.worst_elements.is_empty() {
        return None;
    }
    let rows = pair
        .metrics
        .worst_elements
        .iter()
        .map(|element| render_worst_element(element, pair, context))
        .collect_view();
    let headers = [t!("Index"), t!("Run"), t!("Reference"), t!("Absolute error")];
    let headers = headers.map(|header| view! { <th scope="col">{header}</th> });
    let card = view! {
        <Card title=t!("Worst elements")>
            <div class="element-table">
                <table><thead><tr>{headers}</tr></thead><tbody>{rows}</tbody></table>
            </div>
        </Card>
    };
    Some(card.into_any())
}

fn render_worst_element(
    element: &WorstElement,
    pair: &PairRow,
    context: CompareContext,
) -> AnyView {
    let (step, tensor, index) =
        (pair.location.step_id, pair.location.tensor_id, element.index.clone());
    let selection_url = move || context.build_element_url(step, Some(tensor), &index);
    // In a counterpart of another shape, the element has another index.
    let counterpart =
        if pair.shape == pair.reference_shape { pair.reference.as_ref() } else { None };
    let render_value = |value: &Value, location: Option<&TensorLocation>| {
        let url = location.map(|location| build_element_url(location, &element.index));
        view! { <td><a href=url>{value.format_cell(Float::format_shortest)}</a></td> }
    };
    view! {
        <tr>
            <th scope="row"><a href=selection_url>{format_list(&element.index)}</a></th>
            {render_value(&element.value, Some(&pair.location))}
            {render_value(&element.reference, counterpart)}
            <td>{render_float(Some(element.abs_error))}</td>
        </tr>
    }
    .into_any()
}

/// Renders the heat map of target minus reference, with the largest error selected by default.
fn render_difference_map(detail: &PairDetail, context: CompareContext) -> Option<AnyView> {
    let pair = &detail.pair;
    let (shape, worst_element) = (pair.shape.as_ref()?, pair.metrics.worst_elements.first()?);
    if shape.iter().all(|&length| length <= 1) {
        return None;
    }
    let slice = SliceState::new(shape.clone(), Some(worst_element.index.clone()));
    slice.boundaries.set_value(list_shard_boundaries(&detail.shards, shape.len()));
    let path = TensorPath::from(&pair.location);
    let tile = use_resource(move || {
        Some(endpoints::get_pair_tile(
            &path,
            &context.query.read_value(),
            &slice.build_tile_query(),
        ))
    });
    let palette = use_query_state::<Palette>();
    let heat_map = render_slice_heat_map(tile, slice, palette.select(center_automatic_palette));
    let card = view! {
        <Card title=t!("Run minus reference") class="values" toolbar=render_zoom_buttons(slice)>
            <div class="toolbar">
                {render_slice_field(slice)}
                {render_transpose_checkbox(slice)}
                {render_palette_controls(palette)}
            </div>
            {heat_map}
        </Card>
    };
    Some(card.into_any())
}

/// A difference is centred on zero even if all its values have the same sign.
fn center_automatic_palette(mut palette: Palette) -> Palette {
    if palette.scheme == ColorScheme::Auto && palette.scale != Scale::Log {
        palette.scheme = ColorScheme::BlueOrange;
    }
    palette
}

fn render_histograms(detail: &PairDetail) -> Option<AnyView> {
    let [target, reference] = detail.histograms.as_slice() else { return None };
    let reference_series =
        Series::from_histogram(t!("Reference"), ChartColor::Series(1), reference);
    let chart = Signal::stored(Chart {
        x_axis: ChartAxis::new(t!("Value"), Scale::Linear),
        y_axis: ChartAxis::new_integer(t!("Elements")),
        series: vec![
            Series::from_histogram(t!("Run"), ChartColor::Series(0), target),
            Series { style: SeriesStyle::OutlinedBars, ..reference_series },
        ],
        reference_lines: Vec::new(),
    });
    let card = view! {
        <Card title=t!("Histograms")>
            <Plot label=t!("Histograms of both tensors") chart height_px=160.0 />
        </Card>
    };
    Some(card.into_any())
}
