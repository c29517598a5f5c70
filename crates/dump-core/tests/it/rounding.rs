//! The detection of values that were widened before they were saved.

use crate::support::create_seeded_config;
use dump_core::DType;
use dump_core::values::RoundingDetector;
use half::{bf16, f16};
use proptest::prelude::*;

fn detect(values: impl IntoIterator<Item = f64>, stored_dtype: DType) -> Option<DType> {
    let mut detector = RoundingDetector::default();
    detector.add(&Vec::from_iter(values));
    detector.get_rounded_dtype(stored_dtype)
}

#[test]
fn values_that_fit_every_type_have_no_precision() {
    let cases: [&[f64]; 5] = [
        &[0.0; 8],
        &[0.0, 1.0, -2.0, 0.5],
        &[0.0, f64::NEG_INFINITY, f64::NAN],
        &[0.0, -65504.0],
        &[f16::from_f64(0.3).to_f64(); 8],
    ];
    for values in cases {
        assert_eq!(detect(values.iter().copied(), DType::Float32), None, "{values:?}");
    }
}

proptest! {
    #![proptest_config(create_seeded_config(200))]

    #[test]
    fn rounded_values_have_the_type_that_rounded_them(
        values in prop::collection::vec(-8.0..8.0f64, 100..200),
    ) {
        let round = |round: fn(f64) -> f64| values.iter().map(move |&value| round(value));
        let as_float32 = || round(|value| f64::from(value as f32));
        let as_float16 = round(|value| f16::from_f64(value).to_f64());
        let as_bfloat16 = round(|value| bf16::from_f64(value).to_f64());
        prop_assert_eq!(detect(as_float16, DType::Float32), Some(DType::Float16));
        prop_assert_eq!(detect(as_bfloat16, DType::Float32), Some(DType::BFloat16));
        prop_assert_eq!(detect(as_float32(), DType::Float64), Some(DType::Float32));
        prop_assert_eq!(detect(as_float32(), DType::Float32), None);
    }

    #[test]
    fn a_fixed_point_grid_has_no_precision(limit in 1..3000i32, exponent in -12..12i32) {
        let values = (-limit..=limit).map(|step| f64::from(step) * 2f64.powi(exponent));
        prop_assert_eq!(detect(values, DType::Float32), None);
    }
}
