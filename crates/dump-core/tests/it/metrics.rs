//! Error metrics of tensors that are small enough to compute from their definitions.

use dump_core::DType;
use dump_core::values::{Cursor, Difference, TensorLayout, Tolerance};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

fn compute_difference(values: &[f64], references: &[f64]) -> Difference {
    let mut difference = Difference::new(Tolerance::default(), 1);
    difference.add(0, values, references);
    difference
}

/// Reads two files of one element each.
fn compare_files(files: [(DType, &[u8]); 2]) -> Result<Difference, usize> {
    let files = files.map(|(dtype, bytes)| {
        (bytes.to_vec(), TensorLayout::row_major(0, dtype, vec![1]).unwrap())
    });
    let [mut a, mut b] = files.each_ref().map(|(bytes, layout)| Cursor::new(bytes, layout));
    let mut difference = Difference::new(Tolerance::default(), 1);
    difference.add_from_cursors([&mut a, &mut b], 0..1).map_err(|(side, _)| side)?;
    Ok(difference)
}

#[test]
fn cosine_and_relative_l2_follow_their_definitions() {
    let cases = [
        ([3.0, 4.0], [0.0, 4.0], Some(0.8), 0.75),
        ([-6.0, -8.0], [3.0, 4.0], Some(-1.0), 3.0),
        ([0.0, 0.0], [0.0, 0.0], Some(1.0), 0.0),
        ([0.0, 0.0], [3.0, 4.0], None, 1.0),
        ([3.0, 4.0], [0.0, 0.0], None, INF),
    ];
    for (values, references, cosine, relative_l2) in cases {
        let actual = compute_difference(&values, &references);
        assert_eq!((actual.cosine(), actual.relative_l2()), (cosine, relative_l2), "{values:?}");
    }
}

#[test]
fn sums_and_the_largest_magnitude_cover_the_finite_values_of_each_side() {
    let actual = compute_difference(&[2.0, INF, -7.0, 3.0], &[4.0, 5.0, NAN, -INF]);
    assert_eq!(
        (actual.sums, actual.squares, actual.max_magnitude),
        ([-2.0, 9.0], [62.0, 41.0], 7.0)
    );
    let same = compute_difference(&[2.0, -3.0], &[2.0, -3.0]);
    assert_eq!((same.sums, same.squares, same.max_magnitude), ([-1.0; 2], [13.0; 2], 3.0));
}

#[test]
fn deviations_are_sorted_by_error_and_then_by_position() {
    type Case = (&'static [(usize, f64)], &'static [u64]);
    let cases: [Case; 4] = [
        (&[(70, 1.0), (4200, 2.0), (4300, 2.0), (8500, 2.0)], &[4200, 4300, 8500]),
        (&[(3, 2.0), (400, 1.0), (8500, 0.5)], &[3, 400, 8500]),
        (&[(3, 1e300), (4200, NAN), (8500, INF)], &[4200, 8500, 3]),
        (&[(8512, 1e-300)], &[8512]),
    ];
    for ((errors, expected), max_deviations) in itertools::iproduct!(cases, [1, 3]) {
        let (mut values, mut actual) =
            (vec![0.0; 8513], Difference::new(Tolerance::default(), max_deviations));
        for &(index, error) in errors {
            values[index] = error;
        }
        actual.add(0, &values, &[0.0; 8513]);
        let positions: Vec<u64> =
            actual.largest_deviations.iter().map(|worst| worst.position).collect();
        assert_eq!(positions, expected[..max_deviations.min(expected.len())]);
    }
}

#[test]
fn an_error_at_the_tolerance_is_within_it() {
    let mut actual = Difference::new(Tolerance { absolute: 0.25, relative: 0.125 }, 1);
    actual.add(0, &[-4.75, -3.25, -4.76], &[-4.0; 3]);
    assert_eq!((actual.differing_count, actual.out_of_tolerance_count), (3, 1));
}

#[test]
fn conversion_preserves_the_difference_for_every_dtype() {
    use DType::*;
    let bytes = dump_testkit::encode_f32;
    let encode_complex = |a: [f32; 2], b: [f32; 2]| [a, b].map(|parts| (Complex64, bytes(&parts)));
    let encode_int64 = |a: i64, b: i64| [a, b].map(|value| (Int64, value.to_le_bytes().to_vec()));
    let cases = [
        (encode_int64(7, 7), 0.0),
        (encode_int64(7, 10), -3.0),
        // Neither is representable in f64, whose spacing is 256 at this magnitude.
        (encode_int64((1 << 60) + 2, (1 << 60) + 1), 256.0),
        ([(Int64, 7i64.to_le_bytes().into()), (Int32, 9i32.to_le_bytes().into())], -2.0),
        ([(1 << 24) + 1, 1i32 << 24].map(|value| (Int32, value.to_le_bytes().into())), 1.0),
        ([(Float64, 1e300f64.to_le_bytes().into()), (Float32, bytes(&[0.0]))], 1e300),
        // The error of a complex number is its distance, with the sign of the magnitudes' difference.
        (encode_complex([3.0, 4.0], [3.0, -4.0]), 8.0),
        (encode_complex([3.0, 4.0], [6.0, 8.0]), -5.0),
        (encode_complex([6.0, 8.0], [3.0, 4.0]), 5.0),
        (encode_complex([f32::INFINITY, 1.0], [f32::INFINITY, 2.0]), 0.0),
    ];
    for (files, error) in cases {
        let actual =
            compare_files(files.each_ref().map(|(dtype, bytes)| (*dtype, &bytes[..]))).unwrap();
        assert_eq!(
            (actual.error_sum, actual.differing_count),
            (error, (error != 0.0).into()),
            "{files:?}"
        );
    }
}

#[test]
fn a_read_error_identifies_the_truncated_side() {
    for dtype in [DType::Float32, DType::Int64] {
        let (complete, truncated) = ((dtype, &[0; 8][..]), (dtype, &[0; 2][..]));
        assert_eq!(
            [compare_files([truncated, complete]), compare_files([complete, truncated])],
            [Err(0), Err(1)]
        );
    }
}
