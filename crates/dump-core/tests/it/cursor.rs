//! Slices against Python's rules, and the cursor against a gather of one element at a time.

use crate::support::create_seeded_config;
use dump_core::DType;
use dump_core::values::{AxisLayout, AxisMap, Cursor, Selection, SliceError, TensorLayout};
use itertools::Itertools;
use proptest::prelude::*;
use proptest::sample::Index;

/// A range's start, stop and step, each of which may be omitted.
type Term = (Option<i64>, Option<i64>, Option<i64>);

fn generate_term() -> impl Strategy<Value = Term> {
    let end = || prop::option::weighted(0.3, -9..9i64);
    (end(), end(), prop::option::of(prop_oneof![-3..0i64, 1..4i64]))
}

fn format_terms(terms: &[Term]) -> String {
    let part = |part: Option<i64>| part.map_or(String::new(), |part| part.to_string());
    terms.iter().map(|&(start, stop, step)| [start, stop, step].map(part).join(":")).join(",")
}

/// `list(range(len))[start:stop:step]`.
fn compute_python_slice((start, stop, step): Term, len: u64) -> Vec<u64> {
    let (len, step) = (len as i64, step.unwrap_or(1));
    let [start, stop] =
        [start, stop].map(|end| end.map(|index| if index < 0 { index + len } else { index }));
    let is_within_bounds = |&index: &i64| {
        if step > 0 {
            start.is_none_or(|start| index >= start) && stop.is_none_or(|stop| index < stop)
        } else {
            start.is_none_or(|start| index <= start) && stop.is_none_or(|stop| index > stop)
        }
    };
    let order: Vec<i64> = if step > 0 { (0..len).collect() } else { (0..len).rev().collect() };
    let selected = order.into_iter().filter(is_within_bounds).step_by(step.unsigned_abs() as usize);
    selected.map(|index| index as u64).collect()
}

/// Element `index` of a buffer, as little-endian bytes of the unpacked type.
fn read_element(data: &[u8], dtype: DType, big_endian: bool, index: usize) -> Vec<u8> {
    let mut bytes = match dtype {
        DType::UInt1 => vec![data[index / 8] >> (7 - index % 8) & 1],
        DType::UInt2 => vec![data[index / 4] >> (index % 4 * 2) & 3],
        DType::Int2 => vec![[0, 1, 254, 255][usize::from(data[index / 4] >> (index % 4 * 2) & 3)]],
        DType::Int4 => vec![((data[index / 2] >> (index % 2 * 4) & 15) ^ 8).wrapping_sub(8)],
        _ => data[index * dtype.byte_width()..][..dtype.byte_width()].to_vec(),
    };
    let parts = if dtype.name().starts_with("complex") { 2 } else { 1 };
    if big_endian {
        bytes.chunks_mut(dtype.byte_width() / parts).for_each(<[u8]>::reverse);
    }
    bytes
}

fn generate_axis_map() -> impl Strategy<Value = AxisMap> {
    let blocked = (2..4u64, 1..4u64, 0..20u64).prop_map(|(block, inner, gap)| AxisMap {
        block,
        inner,
        outer: block * inner + gap,
    });
    prop_oneof![3 => (0..8u64).prop_map(AxisMap::strided), 1 => Just(AxisMap::strided(3000)), 1 => blocked]
}

proptest! {
    #![proptest_config(create_seeded_config(600))]

    #[test]
    fn a_slice_selects_the_same_indices_as_python(term in generate_term(), len in 0..8u64) {
        let selection = Selection::parse(&format_terms(&[term]), &[len]).unwrap();
        let axis = selection.0[0];
        prop_assert_eq!((0..axis.len).map(|index| axis.get_index(index)).collect_vec(), compute_python_slice(term, len));
        prop_assert_eq!(Selection::parse(&selection.to_string(), &[len]), Ok(selection));
    }

    #[test]
    fn a_corner_is_within_its_limit(shape in prop::collection::vec(0..300u64, 0..5), limit in 1..500u64) {
        let (corner, count) = (Selection::select_leading_block(&shape, limit), shape.iter().product::<u64>());
        prop_assert!((count.min(1)..=limit).contains(&corner.element_count()));
        prop_assert!(count > limit || corner == Selection::all(&shape));
    }

    #[test]
    fn a_cursor_gathers_the_selected_elements(
        axes in prop::collection::vec((1..7u64, generate_axis_map(), generate_term()), 0..4),
        dtype in prop::sample::select(DType::all().collect_vec()),
        (start, skip, big_endian, row_major) in (0..4u64, 0..5u64, any::<bool>(), any::<bool>()),
        ends: [Index; 2],
    ) {
        let (shape, maps, terms): (Vec<u64>, Vec<AxisMap>, Vec<Term>) = axes.into_iter().multiunzip();
        let offset = |host_index: &[u64]| skip + if row_major {
            host_index.iter().zip(&shape).fold(0, |sum, (index, len)| sum * len + index)
        } else {
            host_index.iter().zip(&maps).map(|(index, map)| index / map.block * map.outer + index % map.block * map.inner).sum()
        };
        let last = offset(&shape.iter().map(|len| len - 1).collect_vec());
        let size = start + dtype.compute_byte_count(last + 1).unwrap();
        let file: Vec<u8> = (0..size).map(|index| (index.wrapping_mul(0x9e37_79b9) >> 13) as u8).collect();
        let layout = if row_major { AxisLayout::row_major(&shape) } else { AxisLayout::Axes(maps.clone()) };
        let tensor_layout = TensorLayout { deflated_member: None, start_byte: start, element_offset: skip, dtype, is_big_endian: big_endian, shape: shape.clone(), axis_layout: layout };
        prop_assert!(tensor_layout.check_bounds(size).is_ok() && tensor_layout.check_bounds(size - 1).is_err());

        let indices = terms.iter().zip(&shape).map(|(&term, &len)| compute_python_slice(term, len));
        let gather = |index: Vec<u64>| read_element(&file[start as usize..], dtype, big_endian, offset(&index) as usize);
        let expected = indices.multi_cartesian_product().map(gather).collect_vec();
        let mut ends = ends.map(|end| end.index(expected.len() + 1));
        ends.sort();
        let mut cursor = Cursor::with_selection(&file, &tensor_layout, Selection::parse(&format_terms(&terms), &shape).unwrap());
        for [from, to] in [ends, [0, expected.len()]] {
            let range = from as u64..to as u64;
            prop_assert_eq!(cursor.read_values::<f64>(range.clone(), &mut vec![]).unwrap().len(), to - from);
            prop_assert_eq!(cursor.read_scalars(range.clone()).unwrap().len(), to - from);
            prop_assert_eq!(cursor.read_bytes(range).unwrap(), expected[from..to].concat());
        }
    }
}

#[test]
fn indices_and_ellipses_follow_numpy() {
    let parse_shape = |text: &str| Selection::parse(text, &[4, 3, 5]).map(|slice| slice.shape());
    assert_eq!(parse_shape(""), Ok(vec![4, 3, 5]));
    assert_eq!(parse_shape("[..., -5]"), Ok(vec![4, 3]));
    assert_eq!(parse_shape("0, 1:, "), Ok(vec![2, 5]));
    assert_eq!(parse_shape("::-9223372036854775808,-9223372036854775808:"), Ok(vec![1, 3, 5]));
    assert_eq!(parse_shape("4"), Err(SliceError::OutOfRange { index: 4, axis: 0, len: 4 }));
    assert_eq!(parse_shape("0,0,0,0"), Err(SliceError::TooManyIndices { index_count: 4, ndim: 3 }));
    assert_eq!(parse_shape("0，1：2"), parse_shape("0,1:2"));
    assert_eq!(parse_shape("::0"), Err(SliceError::ZeroStep));
    assert_eq!(parse_shape("a"), Err(SliceError::Syntax("a".into())));
}
