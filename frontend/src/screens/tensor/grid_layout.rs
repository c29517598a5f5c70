//! Lays out a plane as a scrolling grid of cells. A plane with one axis is wrapped into rows.

use crate::components::{Plane, SlicePosition, center_window};

const MAX_VISIBLE_ROWS: u64 = 8;

/// The row and column of a cell. It equals the element's [`SlicePosition`] unless the grid wraps.
pub(super) type GridCell = [u64; 2];

#[derive(Clone, PartialEq)]
pub(super) struct GridLayout {
    pub plane: Plane,
    pub max_visible_columns: u64,
}

impl GridLayout {
    pub fn is_wrapped(&self) -> bool {
        let [row_axis, _] = self.plane.axes();
        row_axis.is_none()
    }

    /// The number of rows and of columns.
    pub fn extent(&self) -> [u64; 2] {
        let [row_count, column_count] = self.plane.extent();
        if self.is_wrapped() {
            return [
                column_count.div_ceil(self.max_visible_columns),
                column_count.min(self.max_visible_columns),
            ];
        }
        [row_count, column_count]
    }

    /// The number of rows and of columns that are visible at once.
    pub fn visible_extent(&self) -> [u64; 2] {
        let [row_count, column_count] = self.extent();
        [row_count.min(MAX_VISIBLE_ROWS), column_count.min(self.max_visible_columns)]
    }

    pub fn compute_cell(&self, [row, column]: SlicePosition) -> GridCell {
        if self.is_wrapped() {
            return [column / self.max_visible_columns, column % self.max_visible_columns];
        }
        [row, column]
    }

    pub fn compute_position(&self, [row, column]: GridCell) -> SlicePosition {
        if self.is_wrapped() {
            let last_offset = self.plane.extent()[1] - 1;
            return [0, (row * self.max_visible_columns + column).min(last_offset)];
        }
        [row, column]
    }

    /// Returns the first visible cell. On each axis it stays at `previous_origin` while
    /// `selected_cell` is visible from there, and otherwise `selected_cell` is centred.
    pub fn compute_origin(
        &self,
        selected_cell: GridCell,
        previous_origin: Option<GridCell>,
    ) -> GridCell {
        [0, 1].map(|axis| {
            let (visible_length, length) = (self.visible_extent()[axis], self.extent()[axis]);
            if let Some(previous_origin) = previous_origin {
                let start = previous_origin[axis].min(length - visible_length);
                if (start..start + visible_length).contains(&selected_cell[axis]) {
                    return start;
                }
            }
            center_window(selected_cell[axis], visible_length, length).start
        })
    }

    /// Returns the part of the plane that is visible from `origin`.
    pub fn crop_visible_plane(&self, origin: GridCell) -> Plane {
        let last_cell = [0, 1].map(|axis| origin[axis] + self.visible_extent()[axis] - 1);
        self.plane.crop(self.compute_position(origin), self.compute_position(last_cell))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vector_wraps_and_scrolls_only_when_the_selection_leaves_the_window() {
        let layout =
            GridLayout { plane: Plane::from_element(&[205], &[0]), max_visible_columns: 10 };
        assert_eq!((layout.extent(), layout.compute_cell([0, 73])), ([21, 10], [7, 3]));
        assert_eq!(layout.compute_origin([7, 3], Some([0, 0])), [0, 0]);
        assert_eq!(layout.compute_origin([20, 3], Some([0, 0])), [13, 0]);
        assert_eq!(layout.crop_visible_plane([13, 0]).format_slice(), "130:205");
    }
}
