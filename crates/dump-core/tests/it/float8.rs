//! The 8-bit floating-point types, against the values of independent libraries.

use dump_core::DType;
use dump_core::values::{Cursor, TensorLayout};

const EXPECTED_VALUES: &str = include_str!("../data/float8-values.txt");

#[test]
fn every_code_decodes_to_the_reference_value() {
    let codes: Vec<u8> = (0..=u8::MAX).collect();
    for dtype in DType::all().filter(|dtype| dtype.is_float8()) {
        let line = EXPECTED_VALUES.lines().find_map(|line| line.strip_prefix(dtype.name()));
        let expected: Vec<f64> =
            line.unwrap().split_whitespace().map(|value| value.parse().unwrap()).collect();
        let layout = TensorLayout::row_major(0, dtype, vec![256]).unwrap();
        let (mut cursor, mut buffer) = (Cursor::new(&codes, &layout), Vec::new());
        let actual = cursor.read_values::<f64>(0..256, &mut buffer).unwrap();
        assert_eq!(format!("{actual:?}"), format!("{expected:?}"), "{dtype}");
        let max = expected.into_iter().filter(|value| value.is_finite()).reduce(f64::max);
        assert_eq!(dtype.get_float_limits().map(|limits| limits.max), max, "{dtype}");
    }
}
