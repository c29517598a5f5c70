//! Any layout is read in host order, and the regions of two layouts pair each element once.

use crate::support::create_seeded_config;
use dump_core::DType;
use dump_core::values::{AxisLayout, AxisMap, Cursor, FileRegion, TensorLayout, unravel_index};
use itertools::Itertools;
use proptest::prelude::*;

/// Returns a layout of `shape` with `blocks`. `order` lists its parts from the innermost: twice an
/// axis for its blocks, and one more for the indices in a block.
fn create_layout(shape: &[u64], blocks: &[u64], order: &[usize]) -> TensorLayout {
    let (mut maps, mut stride) = (vec![AxisMap::strided(0); shape.len()], 1);
    for &part in order.iter().filter(|&&part| part / 2 < shape.len()) {
        let (map, len, block) = (&mut maps[part / 2], shape[part / 2], blocks[part / 2]);
        map.block = block;
        if part % 2 == 0 {
            (map.outer, stride) = (stride, stride * len.div_ceil(block));
        } else {
            (map.inner, stride) = (stride, stride * block);
        }
    }
    let row_major = TensorLayout::row_major(0, DType::UInt32, shape.to_vec()).unwrap();
    TensorLayout { axis_layout: AxisLayout::Axes(maps), ..row_major }
}

/// Returns a file in which each element of `layout` is its host position.
fn write_positions(layout: &TensorLayout) -> Vec<u8> {
    let mut elements = Vec::new();
    for position in 0..layout.element_count() {
        let offset = layout.axis_layout.compute_offset(&unravel_index(position, &layout.shape));
        elements.resize(elements.len().max(offset as usize + 1), [0xff; 4]);
        elements[offset as usize] = (position as u32).to_le_bytes();
    }
    // The padding of the last blocks.
    elements.resize(2 * elements.len(), [0xff; 4]);
    elements.into_flattened()
}

fn read_positions(mut cursor: Cursor<'_>) -> Vec<u64> {
    let mut positions = Vec::new();
    let collect = |_, values: &[f64]| positions.extend(values.iter().map(|&value| value as u64));
    cursor.scan_blocks(0..cursor.element_count(), collect).unwrap();
    positions
}

fn check_orders(layouts: [&TensorLayout; 2]) {
    let (files, mut visited) = (layouts.map(write_positions), Vec::new());
    let all_positions = (0..layouts[0].element_count()).collect_vec();
    for (file, layout) in files.iter().zip(layouts) {
        assert!(read_positions(Cursor::new(file, layout)) == all_positions, "{layout:?}");
    }
    for region in FileRegion::split(layouts) {
        let [positions, others] =
            [0, 1].map(|side| read_positions(Cursor::new(&files[side], &region.layouts[side])));
        assert!(positions == others, "{region:?}");
        let (start, count) = (positions.len() / 3, region.element_count());
        assert_eq!(region.get_host_position(start as u64), positions[start]);
        let rest = &positions[start..];
        assert!(region.get_min_host_position(start as u64..count) <= *rest.iter().min().unwrap());
        let is_odd = |position: &u64| position % 2 == 1;
        let first_odd = rest.iter().copied().filter(is_odd).min();
        assert_eq!(region.find_first(start as u64, rest, u64::MAX, is_odd), first_odd);
        visited.extend(positions);
    }
    visited.sort_unstable();
    assert!(visited == all_positions, "{layouts:?}");
}

proptest! {
    #![proptest_config(create_seeded_config(100))]

    #[test]
    fn any_two_layouts_are_read_in_host_order_and_in_file_order(
        shape in prop::collection::vec(1..20u64, 1..4),
        blocks in prop::array::uniform2(prop::array::uniform3(prop::sample::select(&[1u64, 1, 1, 4, 4, 8][..]))),
        orders in prop::array::uniform2(Just((0..6usize).collect_vec()).prop_shuffle()),
    ) {
        check_orders([0, 1].map(|side| create_layout(&shape, &blocks[side], &orders[side])).each_ref());
    }
}

#[test]
fn a_transposed_tensor_spans_several_slabs_and_tiles() {
    let row_major = TensorLayout::row_major(0, DType::UInt32, vec![1030, 1027]).unwrap();
    let axis_layout = AxisLayout::column_major(&row_major.shape);
    check_orders([&row_major, &TensorLayout { axis_layout, ..row_major.clone() }]);
}
