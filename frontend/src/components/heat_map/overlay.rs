//! The elements that are positioned over a heat map's canvas, each by its centre.

use super::cells::{SlicePosition, count_cells, has_large_cells};
use super::non_finite::NonFiniteStyle;
use crate::browser::to_css_percent;
use dump_core::values::Tile;
use leptos::prelude::*;

/// Up to this many small non-finite cells get a ring, so that an isolated one is noticed.
const MAX_RINGS: usize = 48;
/// More lines than this across one axis would hide the cells.
const MAX_BOUNDARIES: usize = 64;

/// Renders a line before each of the rows and columns in `offsets`.
pub(super) fn render_boundaries(tile: &Tile, offsets: &[Vec<u64>; 2]) -> Vec<AnyView> {
    let mut lines = Vec::new();
    for axis in (0..2).filter(|&axis| offsets[axis].len() <= MAX_BOUNDARIES) {
        let length = (count_cells(tile, axis) * tile.step[axis]) as f64;
        let class = ["row-boundary", "column-boundary"][axis];
        lines.extend(offsets[axis].iter().map(|&offset| {
            let position = to_css_percent(offset as f64 / length);
            view! { <i class=class style=("--offset", position) /> }.into_any()
        }));
    }
    lines
}

/// Renders a rectangle around the cells between the corners `start` and `end`.
pub(super) fn render_cell_outline(
    tile: &Tile,
    class: &'static str,
    start: SlicePosition,
    end: SlicePosition,
) -> AnyView {
    let [(top, height), (left, width)] = [0, 1].map(|axis| {
        let [start_cell, end_cell] =
            [start, end].map(|position| (position[axis] / tile.step[axis]) as f64);
        let cell_count = count_cells(tile, axis) as f64;
        let center = (start_cell + end_cell + 1.0) / 2.0;
        let length = (start_cell - end_cell).abs() + 1.0;
        (to_css_percent(center / cell_count), to_css_percent(length / cell_count))
    });
    view! { <i class=class style:top=top style:left=left style:height=height style:width=width /> }
        .into_any()
}

/// Renders a symbol in each non-finite cell or, if cells are small, a ring around each of a few.
pub(super) fn render_non_finite_markers(tile: &Tile) -> Vec<AnyView> {
    let has_symbols = has_large_cells(tile);
    let cells = (0..tile.values.len())
        .filter_map(|cell_index| Some((cell_index, NonFiniteStyle::from_cell(tile, cell_index)?)));
    if !has_symbols && cells.clone().nth(MAX_RINGS).is_some() {
        return Vec::new();
    }
    let format_center =
        |index: usize, count: usize| to_css_percent((index as f64 + 0.5) / count as f64);
    let render_marker = |(cell_index, style): (usize, NonFiniteStyle)| {
        let top = format_center(cell_index / tile.column_count(), tile.row_count());
        let left = format_center(cell_index % tile.column_count(), tile.column_count());
        let (class, symbol) = if has_symbols { ("symbol", style.symbol()) } else { ("ring", "") };
        view! { <i class=class data-symbol=symbol style:top=top style:left=left /> }.into_any()
    };
    cells.map(render_marker).collect()
}
