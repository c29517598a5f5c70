//! The cells and the legend of the health map.

use crate::browser::to_css_percent;
use crate::i18n::t;
use dump_api::{HealthMap, StepState};
use itertools::Itertools;
use leptos::prelude::*;
use std::fmt::Write;

/// With more rows or columns, cells are too small for gaps, and several share one symbol.
const MAX_SPACED_SHAPE: [usize; 2] = [32, 48];

/// In the order of the legend.
const STEP_STATES: [StepState; 9] = [
    StepState::Origin,
    StepState::Nan,
    StepState::Inf,
    StepState::Skipped,
    StepState::Benign,
    StepState::Finite,
    StepState::Incomplete,
    StepState::Pending,
    StepState::NoData,
];

/// The row and column of a cell.
pub(super) type CellIndex = [usize; 2];

/// Distinguishes a state without colour.
struct StateSymbol {
    /// SVG path data in a box of 48 by 24.
    path_data: &'static str,
    text: &'static str,
}

fn get_state_symbol(state: StepState) -> Option<StateSymbol> {
    let (path_data, text) = match state {
        StepState::Nan => ("M18 6l10 10m0 -10l-10 10", "×"),
        StepState::Inf => ("M28 6l-10 10", "/"),
        StepState::Skipped => ("M17 11h12", "–"),
        StepState::Incomplete => ("M23 5v8m0 2v2", "!"),
        _ => return None,
    };
    Some(StateSymbol { path_data, text })
}

fn get_state_class(state: StepState) -> &'static str {
    match state {
        StepState::Origin => "origin",
        StepState::Nan => "has-nan",
        StepState::Inf => "has-inf",
        StepState::Skipped => "skipped",
        StepState::Benign => "benign",
        StepState::Finite => "finite",
        StepState::Incomplete => "incomplete",
        StepState::Pending => "pending",
        StepState::NoData => "no-data",
    }
}

pub(super) fn format_step_state(state: StepState) -> String {
    match state {
        StepState::Origin => t!("Origin"),
        StepState::Nan => "NaN".to_owned(),
        StepState::Inf => "Inf".to_owned(),
        StepState::Skipped => t!("Skipped by the loss scaler"),
        StepState::Benign => t!("Benign"),
        StepState::Finite => t!("All finite"),
        StepState::Incomplete => t!("Incomplete"),
        StepState::Pending => t!("Being indexed"),
        StepState::NoData => t!("No data"),
    }
}

/// Returns the number of rows and of columns.
pub(super) fn get_map_shape(map: &HealthMap) -> [usize; 2] {
    [map.ranks.len(), map.columns.len()]
}

fn find_cells(map: &HealthMap, state: StepState) -> impl Iterator<Item = CellIndex> {
    map.cells.iter().enumerate().flat_map(move |(row, cells)| {
        let columns = cells
            .iter()
            .positions(move |cell| cell.is_some_and(|(cell_state, _)| cell_state == state));
        columns.map(move |column| [row, column])
    })
}

/// Renders one path for each state, so that a large map has few elements.
pub(super) fn render_health_cells(map: &HealthMap) -> AnyView {
    let shape = get_map_shape(map);
    let cells_per_symbol = [0, 1].map(|axis| shape[axis].div_ceil(MAX_SPACED_SHAPE[axis]).max(1));
    let paths = STEP_STATES.map(|state| render_state_path(map, state, cells_per_symbol));
    // An origin also gets a fixed-size marker, because one cell of a large map is barely visible.
    let origins = find_cells(map, StepState::Origin);
    let origin_markers =
        origins.map(|cell| render_cell_overlay(cell, shape, "origin-marker")).collect_view();
    let view_box = format!("0 0 {} {}", shape[1], shape[0]);
    view! {
        <svg viewBox=view_box preserveAspectRatio="none" aria-hidden="true">{paths}</svg>
        {origin_markers}
    }
    .into_any()
}

fn render_state_path(
    map: &HealthMap,
    state: StepState,
    cells_per_symbol: [usize; 2],
) -> Option<AnyView> {
    let path_data = build_path_data(map, state, cells_per_symbol == [1, 1]);
    if path_data.is_empty() {
        return None;
    }
    let class = get_state_class(state);
    let symbols = get_state_symbol(state).map(|symbol| {
        view! {
            <pattern
                id=class
                patternUnits="userSpaceOnUse"
                height=cells_per_symbol[0]
                width=cells_per_symbol[1]
                viewBox="0 0 48 24"
                preserveAspectRatio="none"
            >
                <path class="state-symbol" d=symbol.path_data />
            </pattern>
            <path fill=format!("url(#{class})") d=path_data.clone() />
        }
    });
    Some(view! { <path class=format!("state-area {class}") d=path_data />{symbols} }.into_any())
}

/// Returns SVG path data for the cells in `state`. Without gaps, adjacent cells of a row are
/// merged into one rectangle.
fn build_path_data(map: &HealthMap, state: StepState, has_gaps: bool) -> String {
    let mut rectangles: Vec<(CellIndex, usize)> = Vec::new();
    for cell in find_cells(map, state) {
        match rectangles.last_mut() {
            Some(([row, column], length)) if !has_gaps && cell == [*row, *column + *length] => {
                *length += 1
            }
            _ => rectangles.push((cell, 1)),
        }
    }
    let (horizontal_gap, height) = if has_gaps { (0.05, 0.9) } else { (0.0, 1.0) };
    let mut path_data = String::new();
    for ([row, column], length) in rectangles {
        let width = length as f64 - horizontal_gap;
        _ = write!(path_data, "M{column} {row}h{width}v{height}h-{width}z");
    }
    path_data
}

/// Renders an element that covers one cell.
pub(super) fn render_cell_overlay(
    [row, column]: CellIndex,
    [row_count, column_count]: [usize; 2],
    class: &'static str,
) -> AnyView {
    let format_fraction =
        |cells: usize, total: usize| to_css_percent(cells as f64 / total.max(1) as f64);
    view! {
        <span
            class=class
            style:top=format_fraction(row, row_count)
            style:left=format_fraction(column, column_count)
            style:height=format_fraction(1, row_count)
            style:width=format_fraction(1, column_count)
        />
    }
    .into_any()
}

/// Renders an entry for each state that occurs in `map`.
pub(super) fn render_health_legend(map: &HealthMap) -> Vec<AnyView> {
    let render_entry = |state| {
        let symbol = get_state_symbol(state).map_or("", |symbol| symbol.text);
        view! {
            <span>
                <i class=get_state_class(state) data-symbol=symbol />
                {format_step_state(state)}
            </span>
        }
        .into_any()
    };
    let states = STEP_STATES.into_iter().filter(|&state| find_cells(map, state).next().is_some());
    states.map(render_entry).collect()
}
