//! Reads the reference with its axes permuted, as a port to another memory layout requires.

use crate::compare::sides::Sides;
use dump_core::values::{AxisLayout, AxisMap, Difference, TensorLayout, Tolerance};
use dump_store::TensorReader;
use itertools::Itertools;

/// Shapes with more axes that are longer than 1 are not permuted.
const MAX_AXIS_COUNT: usize = 6;
/// The number of orders that are tested: all those of four equally long axes.
const MAX_ORDER_COUNT: usize = 24;
/// The number of elements that an order is tested on.
const PROBE_ELEMENTS: u64 = 4096;

/// For each axis of the target that is longer than 1, the index of the reference's axis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AxisOrder(Box<[usize]>);

impl AxisOrder {
    /// Gives the reference the target's shape. It has no effect if the shapes do not fit the order.
    pub fn apply(&self, readers: &mut Sides<TensorReader>) {
        if let Some(layout) = self.permute_reference(readers) {
            readers.reference.layout = layout;
        }
    }

    fn permute_reference(&self, readers: &Sides<TensorReader>) -> Option<TensorLayout> {
        let (shape, reference) = (&readers.target.layout.shape, &readers.reference.layout);
        let AxisLayout::Axes(reference_maps) = &reference.axis_layout else { return None };
        let (mut axes, mut maps) = (self.0.iter(), Vec::new());
        for length in shape {
            if *length == 1 {
                maps.push(AxisMap::strided(0));
                continue;
            }
            let &axis = axes.next()?;
            if reference.shape.get(axis) != Some(length) {
                return None;
            }
            maps.push(reference_maps[axis]);
        }
        let axis_layout = AxisLayout::Axes(maps);
        Some(TensorLayout { shape: shape.clone(), axis_layout, ..*reference })
    }
}

/// Returns the order in which a part of the reference is closest to the same part of the target, or
/// `None` if that is the stored order.
pub(super) fn find_closest_axis_order(readers: &mut Sides<TensorReader>) -> Option<AxisOrder> {
    let counts = readers.as_ref().map(|reader| reader.layout.element_count());
    let shape = &readers.reference.layout.shape;
    let axes = (0..shape.len()).filter(|&axis| shape[axis] > 1).collect_vec();
    if !counts.are_equal() || axes.len() > MAX_AXIS_COUNT {
        return None;
    }
    // The first rows of a tensor are often padding or masked.
    let start = counts.target.saturating_sub(PROBE_ELEMENTS) / 2;
    let probe = start..counts.target.min(start + PROBE_ELEMENTS);
    let orders = axes.iter().copied().permutations(axes.len());
    let errors = orders.enumerate().filter_map(|(index, axes)| {
        let (order, is_stored) = (AxisOrder(axes.into()), index == 0);
        let permuted = order.permute_reference(readers)?;
        let stored = std::mem::replace(&mut readers.reference.layout, permuted);
        let mut totals = Difference::new(Tolerance::default(), 1);
        let cursors = [&mut readers.target.create_cursor(), &mut readers.reference.create_cursor()];
        let result = totals.add_from_cursors(cursors, probe.clone());
        readers.reference.layout = stored;
        result.ok()?;
        Some(((totals.non_finite_count, totals.error_squares.to_bits(), is_stored), order))
    });
    let ((.., is_stored), order) = errors.take(MAX_ORDER_COUNT).min_by_key(|(error, _)| *error)?;
    if is_stored { None } else { Some(order) }
}
