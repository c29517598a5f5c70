#![no_main]

use dump_core::values::Selection;

libfuzzer_sys::fuzz_target!(|text: &str| {
    for shape in [&[][..], &[0], &[5], &[3, 4, 5], &[1 << 40, 1, 1 << 20]] {
        let Ok(selection) = Selection::parse(text, shape) else { continue };
        for (axis, &len) in selection.0.iter().zip(shape).filter(|(axis, _)| axis.len > 0) {
            assert!(axis.get_index(0) < len && axis.get_index(axis.len - 1) < len);
        }
        let reparsed =
            Selection::parse(&selection.to_string(), shape).expect("a formatted selection parses");
        assert_eq!(reparsed.shape(), selection.shape());
    }
});
