//! A heat map's colour bar, and its legend of non-finite values.

use super::color_map::{ColorMap, to_css_color};
use super::non_finite::NonFiniteStyle;
use crate::components::chart::{AxisPlacement, Domain, Tick, render_standalone_axis};
use crate::format::{format_count, format_distinct_numbers};
use crate::i18n::t;
use dump_core::values::Tile;
use leptos::prelude::*;
use std::sync::Arc;

const MAX_COLOR_BAR_TICKS: usize = 7;
const MAX_SINGLE_ROW_COLOR_BAR_TICKS: usize = 3;

pub(super) fn render_color_bar(
    tile: Signal<Option<Arc<Tile>>>,
    color_map: Memo<Option<ColorMap>>,
) -> AnyView {
    let ticks = Signal::derive(move || match (tile.get(), color_map.get()) {
        (Some(tile), Some(color_map)) => compute_color_bar_ticks(&tile, color_map.domain),
        _ => Vec::new(),
    });
    let is_hidden =
        move || tile.get().is_none_or(|tile| !tile.values.iter().any(|value| value.is_finite()));
    let gradient = move || color_map.get().map(ColorMap::to_css_gradient).unwrap_or_default();
    view! {
        <div class="color-bar" role="img" aria-label=t!("Colour bar") hidden=is_hidden>
            <i style:background=gradient />
            {render_standalone_axis(AxisPlacement::Right, String::new(), ticks)}
        </div>
    }
    .into_any()
}

fn compute_color_bar_ticks(tile: &Tile, domain: Domain) -> Vec<Tick> {
    let max_count =
        if tile.row_count() == 1 { MAX_SINGLE_ROW_COLOR_BAR_TICKS } else { MAX_COLOR_BAR_TICKS };
    let values = domain.compute_ticks(max_count);
    let labels = format_distinct_numbers(&values);
    let offsets = values.into_iter().map(|value| 1.0 - domain.normalize(value));
    offsets.zip(labels).map(|(value, label)| Tick { value, label }).collect()
}

pub(super) fn render_non_finite_legend(tile: &Tile) -> AnyView {
    let is_downsampled = tile.step != [1, 1];
    let entries = NonFiniteStyle::ALL.map(|style| {
        let cells =
            (0..tile.values.len()).filter(|&index| style.is_present(tile.get_non_finite(index)));
        let (kind, count) = (style.label(), format_count(cells.count() as u64));
        let text = if is_downsampled {
            t!("Cells with %{kind}: %{count}", kind, count)
        } else {
            format!("{kind}: {count}")
        };
        let color = to_css_color(style.rgb());
        view! {
            <span>
                <i class="swatch" data-symbol=style.symbol() style:background=color />
                {text}
            </span>
        }
    });
    let mut note = None;
    if is_downsampled {
        let [rows, columns] = tile.step;
        let text = t!(
            "A cell shows the largest magnitude of %{rows} × %{columns} elements",
            rows,
            columns
        );
        note = Some(view! { <span>{text}</span> });
    }
    (entries, note).into_any()
}
