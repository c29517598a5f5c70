//! The displayed slice and the selected element, which are stored in the URL. A value that does
//! not fit the tensor's shape is replaced by a default, so any link opens on any tensor.

use super::plane::{Plane, parse_element_index};
use crate::components::heat_map::{HEAT_MAP_MAX_CELLS, SlicePosition};
use crate::i18n::{t, translate_message};
use crate::router::{QueryState, use_query_state};
use dump_api::TileQuery;
use itertools::Itertools;
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct SliceParameters {
    /// In NumPy syntax. If it is blank, the slice is one that contains the selected element.
    slice: String,
    #[serde(rename = "at")]
    selected_index: String,
    transposed: bool,
}

impl SliceParameters {
    /// Keeps the selected element if `selected_index` is `None`.
    fn update(&mut self, plane: &Plane, selected_index: Option<&[u64]>) {
        self.slice = plane.format_slice();
        self.transposed = plane.transposed;
        if let Some(index) = selected_index {
            self.selected_index = index.iter().join(",");
        }
    }
}

#[derive(Clone, Copy)]
pub struct SliceState {
    parameters: QueryState<SliceParameters>,
    pub plane: Memo<Plane>,
    /// The selected element, if the plane contains it.
    pub selected_position: Memo<Option<SlicePosition>>,
    /// By axis of the tensor: the indices before which the heat map draws a line.
    pub boundaries: StoredValue<Vec<Vec<u64>>>,
    /// Why the slice in the URL is invalid, if it is.
    pub(super) error: Memo<Option<String>>,
}

impl SliceState {
    /// `default_index` is the selected element while the URL has none.
    pub fn new(shape: Vec<u64>, default_index: Option<Vec<u64>>) -> Self {
        let parameters = use_query_state::<SliceParameters>();
        let shape = StoredValue::new(shape);
        let selected_index = Memo::new(move |_| {
            let index = parse_element_index(&parameters.get().selected_index, &shape.read_value());
            index.or_else(|| default_index.clone())
        });
        let parsed_plane =
            Memo::new(move |_| parse_requested_plane(&parameters.get().slice, &shape.read_value()));
        let plane = Memo::new(move |_| {
            let plane = parsed_plane.get().ok().flatten().unwrap_or_else(|| {
                let shape = shape.read_value();
                let index = selected_index.get().unwrap_or_else(|| vec![0; shape.len()]);
                Plane::from_element(&shape, &index)
            });
            Plane { transposed: parameters.get().transposed, ..plane }
        });
        let selected_position =
            Memo::new(move |_| plane.read().find_position(&selected_index.get()?));
        let error = Memo::new(move |_| parsed_plane.get().err());
        Self { parameters, plane, selected_position, boundaries: StoredValue::default(), error }
    }

    pub fn build_tile_query(self) -> TileQuery {
        let max_cells = Some(HEAT_MAP_MAX_CELLS);
        TileQuery { slice: self.plane.read().format_slice(), rows: max_cells, columns: max_cells }
    }

    /// Returns the index of the selected element, or else of the plane's central element.
    pub(super) fn compute_center_index(self) -> Vec<u64> {
        let plane = self.plane.get();
        let center = plane.extent().map(|length| length / 2);
        plane.compute_index(self.selected_position.get().unwrap_or(center))
    }

    /// Displays `plane` as a new history entry.
    pub(super) fn push_plane(self, plane: &Plane) {
        self.parameters.push(|parameters| parameters.update(plane, None));
    }

    /// Displays `plane` in the current history entry, and selects `position` if it is given.
    pub fn replace_plane(self, plane: &Plane, position: Option<SlicePosition>) {
        let index = position.map(|position| plane.compute_index(position));
        self.parameters.replace(|parameters| parameters.update(plane, index.as_deref()));
    }

    /// Selects the element at `index`, and changes the slice only if it does not contain it.
    pub fn select_element(self, index: &[u64]) {
        let mut plane = self.plane.get();
        if plane.find_position(index).is_none() {
            plane = plane.reset_zoom(index);
        }
        self.parameters.push(|parameters| parameters.update(&plane, Some(index)));
    }

    /// Returns the slice as the user entered it, or else the displayed slice.
    pub(super) fn get_slice_text(self) -> String {
        let text = self.parameters.get().slice;
        if text.is_empty() { self.plane.read().format_slice() } else { text }
    }

    pub(super) fn set_slice_text(self, text: String) {
        // A space keeps a cleared field from being refilled while the user is editing it.
        let text = if text.is_empty() { " ".to_owned() } else { text };
        self.parameters.replace(|parameters| parameters.slice = text);
    }
}

/// Returns `None` for a blank `text`, and a translated message for an invalid one.
fn parse_requested_plane(text: &str, shape: &[u64]) -> Result<Option<Plane>, String> {
    if text.trim().is_empty() {
        return Ok(None);
    }
    let plane =
        Plane::parse(text, shape).map_err(|error| translate_message(&error.to_message()))?;
    if plane.selection.element_count() == 0 {
        return Err(t!("The slice selects no element."));
    }
    Ok(Some(plane))
}
