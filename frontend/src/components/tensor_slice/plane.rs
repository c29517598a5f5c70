//! A slice of a tensor with at most two axes.

use crate::components::heat_map::SlicePosition;
use dump_core::values::{Axis, Selection, SliceError};
use itertools::Itertools;

/// Unless the user enters a larger slice, a plane is limited to a window of this many elements.
const MAX_WINDOW_ELEMENTS: u64 = 1 << 26;

#[derive(Clone, Debug, PartialEq)]
pub struct Plane {
    /// The shape of the tensor.
    pub shape: Vec<u64>,
    pub selection: Selection,
    /// If set, the later of two axes is the rows and the earlier is the columns.
    pub transposed: bool,
}

/// Parses `text` as the index of an element in a tensor of `shape`.
pub fn parse_element_index(text: &str, shape: &[u64]) -> Option<Vec<u64>> {
    let Selection(axes) = Selection::parse(text, shape).ok()?;
    if axes.iter().any(|axis| axis.is_kept) {
        return None;
    }
    Some(axes.iter().map(|axis| axis.start).collect())
}

/// Returns a range of `length` within `0..axis_length` that is centred on `center` if possible.
pub fn center_window(center: u64, length: u64, axis_length: u64) -> Axis {
    let length = length.clamp(1, axis_length);
    Axis::range(center.saturating_sub(length / 2).min(axis_length - length), length)
}

impl Plane {
    /// Returns the plane that contains `index` and spans the last two axes longer than 1.
    pub fn from_element(shape: &[u64], index: &[u64]) -> Self {
        let mut axes = shape.iter().positions(|&length| length > 1).tail(2).collect_vec();
        if axes.is_empty() {
            axes.extend(shape.len().checked_sub(1));
        }
        Self::from_axes(shape, &axes, index)
    }

    /// Returns the plane that contains `index` and spans `axes`, of which the last is the columns.
    pub fn from_axes(shape: &[u64], axes: &[usize], index: &[u64]) -> Self {
        let sorted_axes = axes.iter().copied().sorted().collect_vec();
        let axis_lengths = sorted_axes.iter().map(|&axis| shape[axis]).collect_vec();
        let window_shape =
            Selection::select_leading_block(&axis_lengths, MAX_WINDOW_ELEMENTS).shape();
        let mut selection = Selection(index.iter().copied().map(Axis::index).collect());
        for (&axis, length) in sorted_axes.iter().zip(window_shape) {
            selection.0[axis] = center_window(index[axis], length, shape[axis]);
        }
        Self { shape: shape.to_vec(), selection, transposed: !axes.is_sorted() }
    }

    /// Parses NumPy slice syntax. Each range before the last two is reduced to its first index.
    pub fn parse(text: &str, shape: &[u64]) -> Result<Self, SliceError> {
        let mut selection = Selection::parse(text, shape)?;
        for axis in selection.0.iter_mut().filter(|axis| axis.is_kept && axis.len > 0).rev().skip(2)
        {
            *axis = Axis::index(axis.start);
        }
        Ok(Self { shape: shape.to_vec(), selection, transposed: false })
    }

    /// Parses `text` as another slice of the same tensor, with the same orientation.
    pub fn with_slice(&self, text: &str) -> Option<Self> {
        Some(Self { transposed: self.transposed, ..Self::parse(text, &self.shape).ok()? })
    }

    /// Returns the tensor's axes that are longer than 1.
    pub fn list_non_singleton_axes(&self) -> Vec<usize> {
        self.shape.iter().positions(|&length| length > 1).collect()
    }

    /// The tensor's axes for the rows and for the columns. A single axis is the columns.
    pub fn axes(&self) -> [Option<usize>; 2] {
        let mut range_axes = self.selection.0.iter().positions(|axis| axis.is_kept).rev();
        let (later, earlier) = (range_axes.next(), range_axes.next());
        if self.transposed && earlier.is_some() { [later, earlier] } else { [earlier, later] }
    }

    /// Whether the display is the transpose of the server's data, whose rows are the earlier axis.
    pub fn is_column_major(&self) -> bool {
        let [row_axis, column_axis] = self.axes();
        row_axis > column_axis
    }

    /// Reorders `elements` from the server's order to the displayed rows.
    pub fn to_display_order<T: Clone>(&self, elements: Vec<T>) -> Vec<T> {
        if !self.is_column_major() {
            return elements;
        }
        let row_count = self.extent()[0] as usize;
        (0..row_count)
            .flat_map(|row| elements.iter().skip(row).step_by(row_count).cloned())
            .collect()
    }

    /// The number of rows and of columns.
    pub fn extent(&self) -> [u64; 2] {
        self.axes().map(|axis| axis.map_or(1, |axis| self.selection.0[axis].len))
    }

    /// Returns the tensor index of the element at `position`.
    pub fn compute_index(&self, position: SlicePosition) -> Vec<u64> {
        self.crop(position, position).selection.0.iter().map(|axis| axis.start).collect()
    }

    /// Returns the position of the element at `index`, if the plane contains it.
    pub fn find_position(&self, index: &[u64]) -> Option<SlicePosition> {
        let compute_offset = |axis: usize| {
            let range = self.selection.0[axis];
            (index[axis].abs_diff(range.start) / range.step.unsigned_abs()).min(range.len - 1)
        };
        let position = self.axes().map(|axis| axis.map_or(0, compute_offset));
        if self.compute_index(position) == index { Some(position) } else { None }
    }

    /// Returns the rectangle from `first` to `last`, inclusive.
    pub fn crop(&self, first: SlicePosition, last: SlicePosition) -> Self {
        let mut cropped = self.clone();
        for (dimension, axis) in self.axes().into_iter().enumerate() {
            let Some(axis) = axis else { continue };
            let range = &mut cropped.selection.0[axis];
            range.start = range.get_index(first[dimension]);
            range.len = last[dimension] - first[dimension] + 1;
        }
        cropped
    }

    /// Returns the uncropped plane that spans the same axes and contains `index`.
    pub fn reset_zoom(&self, index: &[u64]) -> Self {
        Self::from_axes(&self.shape, &self.axes().into_iter().flatten().collect_vec(), index)
    }

    /// Multiplies the number of rows and columns by `factor`, centred on `index`.
    pub fn scale_extent(&self, factor: f64, index: &[u64]) -> Self {
        let mut scaled = self.clone();
        for axis in self.axes().into_iter().flatten() {
            let range = &mut scaled.selection.0[axis];
            let length = (range.len * range.step.unsigned_abs()) as f64 * factor;
            *range = center_window(index[axis], length.ceil() as u64, self.shape[axis]);
        }
        if scaled.selection.element_count() > MAX_WINDOW_ELEMENTS {
            self.reset_zoom(index)
        } else {
            scaled
        }
    }

    /// Formats the slice in NumPy syntax, with `:` for a complete axis.
    pub fn format_slice(&self) -> String {
        let format_axis = |(&axis, &length): (&Axis, &u64)| {
            if axis == Axis::range(0, length) {
                ":".to_owned()
            } else {
                Selection(vec![axis]).to_string()
            }
        };
        self.selection.0.iter().zip(&self.shape).map(format_axis).join(",")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plane_from_an_element_contains_it() {
        let cases: [(&[u64], &[u64], &str); 5] = [
            (&[8, 149, 149, 32], &[5, 100, 7, 31], "5,100,:,:"),
            (&[4, 6, 1, 1], &[3, 2, 0, 0], ":,:,0,0"),
            (&[1, 1], &[0, 0], "0,:"),
            (&[], &[], ""),
            (&[1_000_000, 3000], &[999_999, 2999], "977631:1000000,:"),
        ];
        for (shape, index, expected_slice) in cases {
            let plane = Plane::from_element(shape, index);
            assert_eq!(plane.format_slice(), expected_slice);
            assert_eq!(plane.compute_index(plane.find_position(index).unwrap()), index);
        }
    }

    #[test]
    fn positions_account_for_positive_and_negative_steps() {
        let plane = Plane::parse(":,::-2,1::3", &[2, 5, 8]).unwrap();
        assert_eq!((plane.format_slice().as_str(), plane.extent()), ("0,4::-2,1:8:3", [3, 3]));
        assert_eq!(plane.find_position(&[0, 2, 7]), Some([1, 2]));
        for excluded_index in [[1, 2, 7], [0, 3, 7], [0, 2, 0]] {
            assert_eq!(plane.find_position(&excluded_index), None);
        }
        assert_eq!(plane.crop([1, 1], [2, 2]).format_slice(), "0,2::-2,4:8:3");
    }

    #[test]
    fn transposing_preserves_element_indices() {
        let plane = Plane::from_axes(&[2, 3], &[1, 0], &[0, 0]);
        assert_eq!((plane.extent(), plane.compute_index([2, 1])), ([3, 2], vec![1, 2]));
        assert_eq!(plane.to_display_order(vec![0, 1, 2, 10, 11, 12]), [0, 10, 1, 11, 2, 12]);
        assert_eq!(plane.reset_zoom(&[1, 1]), plane);
        assert_eq!(plane.with_slice("1,:").unwrap().extent(), [1, 3]);
    }

    #[test]
    fn zooming_stays_within_the_tensor() {
        let zoomed = Plane::from_element(&[10, 100], &[0, 0]).scale_extent(0.25, &[9, 50]);
        assert_eq!(zoomed.format_slice(), "7:10,38:63");
        assert_eq!(zoomed.scale_extent(8.0, &[9, 50]).format_slice(), ":,:");
    }
}
