//! A tensor is read in the order of its file, and reported by its indices on the host.

use crate::support::Cli;
use dump_testkit::{Dump, encode_f32, encode_npy};
use serde_json::json;
use std::path::PathBuf;

const ROW_COUNT: usize = 30;
const COLUMN_COUNT: usize = 50;

/// Writes a matrix of ones with the `(row, column, value)` of `edits`.
fn write_matrix(
    dump: &Dump,
    name: &str,
    is_fortran: bool,
    edits: &[(usize, usize, f32)],
) -> PathBuf {
    let mut values = vec![1.0; ROW_COUNT * COLUMN_COUNT];
    for &(row, column, value) in edits {
        values[if is_fortran { column * ROW_COUNT + row } else { row * COLUMN_COUNT + column }] =
            value;
    }
    let mut bytes =
        encode_npy("<f4", &[ROW_COUNT as u64, COLUMN_COUNT as u64], &encode_f32(&values));
    if is_fortran {
        let start = bytes.windows(5).position(|word| word == b"False").unwrap();
        bytes[start..start + 5].copy_from_slice(b"True ");
    }
    dump.write_file(name, bytes)
}

#[test]
fn the_first_nan_is_the_first_in_row_major_order() {
    let dump = Dump::default();
    let file = write_matrix(&dump, "x.npy", true, &[(20, 3, f32::NAN), (4, 40, f32::NAN)]);
    let report = Cli::default().run_json("show", &file, &[]).parse_json();
    assert_eq!(report["first"]["nan"], json!([4, 40]));
}

#[test]
fn the_worst_element_has_one_index_in_any_two_orders() {
    for [is_target_fortran, is_reference_fortran] in [[true, true], [true, false], [false, true]] {
        let dump = Dump::default();
        let target =
            write_matrix(&dump, "new.npy", is_target_fortran, &[(2, 7, 5.0), (4, 40, 9.0)]);
        let reference = write_matrix(&dump, "old.npy", is_reference_fortran, &[(2, 7, 5.0)]);
        let report = Cli::default()
            .run_json("compare", &target, &[reference.to_str().unwrap()])
            .parse_json();
        let metrics = &report["first_divergence"]["metrics"];
        assert_eq!(
            [&metrics["worst"][0]["index"], &metrics["differing"]],
            [&json!([4, 40]), &json!(1)]
        );
    }
}
