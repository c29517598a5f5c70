//! Arrays that another framework saved, under unrelated names and in another layout.

use crate::fixtures::{add_jitter, generate_values};
use crate::harness::{DEFAULT, RunPair, compare, format_verdict};
use dump_testkit::{Dump, encode_f32, encode_npy};

const SHAPE: [usize; 2] = [4, 6];

fn transpose_values(values: &[f32]) -> Vec<f32> {
    let [rows, columns] = SHAPE;
    (0..values.len()).map(|index| values[index % rows * columns + index / rows]).collect()
}

/// The port is a kernel dump of six calls. The original has every second result, transposed.
fn create_port(first_wrong_call: Option<u64>) -> RunPair {
    RunPair::new(|dump: &Dump, is_target| {
        let shape = SHAPE.map(|length| length as u64);
        let mut input = generate_values(100, 24);
        for index in 0..6 {
            let is_wrong = is_target && first_wrong_call.is_some_and(|first| index >= first);
            let output = add_jitter(&generate_values(index, 24), is_wrong, 0.5);
            if is_target {
                let name = format!("Layer.Default_Layer-op{index}");
                dump.write_tensor(&name, "input.0", &shape, &input);
                dump.write_tensor(&name, "output.0", &shape, &output);
            } else if index % 2 == 1 {
                let bytes = encode_f32(&transpose_values(&output));
                dump.write_file(
                    &format!("block_{index}.npy"),
                    encode_npy("<f4", &[shape[1], shape[0]], &bytes),
                );
            }
            input = output;
        }
    })
}

#[test]
fn a_port_needs_no_map() {
    let runs = create_port(None);
    let (port, original) = runs.get_paths();
    for report in [compare(port, original, DEFAULT), compare(original, port, DEFAULT)] {
        assert_eq!(
            (format_verdict(&report).as_str(), report["pairs"].as_u64()),
            ("identical", Some(3))
        );
    }
}

#[test]
fn a_named_tensor_that_nothing_equals_is_located_between_its_neighbors() {
    let runs = create_port(Some(2));
    assert_eq!(runs.get_verdict(DEFAULT), "Default_Layer-op3 operator");
    assert!(runs.get_cause().contains("the reference's block_3"), "{}", runs.get_cause());
}
