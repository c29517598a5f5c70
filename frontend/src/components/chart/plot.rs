//! The interactive view of a chart: resizing, tooltip, selection and legend.

use crate::browser::{PixelSize, consume_arrow_key, offset_index, to_css_pixels, use_element_size};
use dump_chart::{
    Chart, ChartDrawing, MarkerGroup, MarkerLayer, Pixel, PointId, Series, draw_chart,
};
use leptos::html::Div;
use leptos::prelude::*;
use web_sys::{KeyboardEvent, MouseEvent};

/// The weight of vertical distance for bars, so that a bar is hovered anywhere in its column.
const BAR_VERTICAL_WEIGHT: f64 = 0.001;

#[component]
pub fn Plot(
    /// The accessible name.
    label: String,
    #[prop(into)] chart: Signal<Chart>,
    height_px: f64,
    /// Called on a click and on Enter.
    #[prop(optional)]
    on_select: Option<Callback<PointId>>,
) -> impl IntoView {
    let node = NodeRef::<Div>::new();
    let size = use_element_size(node);
    let drawing = Memo::new_with_compare(
        move |_| {
            let width = size.get().width;
            if width == 0.0 {
                return ChartDrawing::default();
            }
            draw_chart(&chart.read(), PixelSize { width, height: height_px })
        },
        |_, _| true,
    );
    let hovered_point = RwSignal::new(None::<PointId>);
    let find_pointer_target = move |event: &MouseEvent| {
        let bounds = node.get()?.get_bounding_client_rect();
        let x = f64::from(event.client_x()) - bounds.left();
        let y = f64::from(event.client_y()) - bounds.top();
        find_nearest_point(&chart.read(), &drawing.read(), x, y)
    };
    let select_point = move |point: Option<PointId>| {
        if let (Some(on_select), Some(point)) = (on_select, point) {
            on_select.run(point);
        }
    };
    let on_keydown = move |event: KeyboardEvent| {
        if let Some(delta) = consume_arrow_key(&event) {
            hovered_point.set(find_adjacent_point(&chart.read(), hovered_point.get(), delta));
        } else if event.key() == "Enter" {
            select_point(hovered_point.get());
        }
    };
    let tooltip = move || {
        let id = hovered_point.get()?;
        let pixel = *drawing.read().point_pixels.get(id.series_index)?.get(id.point_index)?;
        Some(render_tooltip(chart.read().format_tooltip(id)?, pixel, size.get().width))
    };
    view! {
        <div
            node_ref=node
            class="plot"
            class:selectable=on_select.is_some()
            style:height=to_css_pixels(height_px)
            role="group"
            tabindex="0"
            aria-label=label
            on:mousemove=move |event| hovered_point.set(find_pointer_target(&event))
            on:mouseleave=move |_| _ = hovered_point.try_set(None)
            on:blur=move |_| _ = hovered_point.try_set(None)
            on:click=move |event| select_point(find_pointer_target(&event))
            on:keydown=on_keydown
        >
            <div
                class="plotters"
                aria-hidden="true"
                inner_html=move || drawing.read().svg.clone()
            />
            {move || render_markers(&drawing.read().markers)}
            <div aria-live="polite">{tooltip}</div>
        </div>
        <div class="legend">{move || render_series_legend(&chart.read())}</div>
    }
    .into_any()
}

/// Renders an SVG element that overlays the one from plotters, unless there are no markers.
fn render_markers(markers: &MarkerLayer) -> Option<AnyView> {
    if markers.groups.is_empty() {
        return None;
    }
    let render_group = |group: &MarkerGroup| {
        let (class, color) = (group.get_css_class(), group.color.to_css());
        view! { <path class=class color=color d=group.format_path_data() /> }.into_any()
    };
    let paths = markers.groups.iter().map(render_group).collect_view();
    Some(view! { <svg class="markers" aria-hidden="true">{paths}</svg> }.into_any())
}

fn render_tooltip(text: String, (x, y): Pixel, plot_width: f64) -> AnyView {
    let is_flipped = f64::from(x) > plot_width / 2.0;
    let (left, top) = (to_css_pixels(x.into()), to_css_pixels(y.into()));
    view! {
        <div class="tooltip" class:flipped=is_flipped style:left=left style:top=top>
            <span>{text}</span>
        </div>
    }
    .into_any()
}

fn render_series_legend(chart: &Chart) -> Vec<AnyView> {
    let render_entry = |series: &Series| {
        let (symbol, color) = (series.style.legend_symbol(), series.color.to_css());
        view! {
            <span>
                <i class="legend-symbol" data-symbol=symbol aria-hidden="true" style:color=color />
                {series.name.clone()}
            </span>
        }
        .into_any()
    };
    chart.iter_legend_entries().map(render_entry).collect()
}

fn find_nearest_point(chart: &Chart, drawing: &ChartDrawing, x: f64, y: f64) -> Option<PointId> {
    let (mut nearest_point, mut min_distance) = (None, f64::INFINITY);
    for (series_index, (series, pixels)) in
        chart.series.iter().zip(&drawing.point_pixels).enumerate()
    {
        let vertical_weight = if series.style.is_bars() { BAR_VERTICAL_WEIGHT } else { 1.0 };
        for (point_index, &(point_x, point_y)) in pixels.iter().enumerate() {
            let distance =
                (f64::from(point_x) - x).hypot((f64::from(point_y) - y) * vertical_weight);
            if distance < min_distance {
                nearest_point = Some(PointId { series_index, point_index });
                min_distance = distance;
            }
        }
    }
    nearest_point
}

/// Up and down change the series, and left and right the point. Without a `current` point, the
/// result is the chart's first.
fn find_adjacent_point(
    chart: &Chart,
    current: Option<PointId>,
    [series_delta, point_delta]: [i64; 2],
) -> Option<PointId> {
    let Some(current) = current else {
        let series_index = chart.series.iter().position(|series| !series.points.is_empty())?;
        return Some(PointId { series_index, point_index: 0 });
    };
    let series_count = chart.series.len() as u64;
    let series_index =
        offset_index(current.series_index as u64, series_delta, series_count) as usize;
    let point_count = chart.series.get(series_index)?.points.len() as u64;
    let point_index = offset_index(current.point_index as u64, point_delta, point_count) as usize;
    Some(PointId { series_index, point_index })
}
