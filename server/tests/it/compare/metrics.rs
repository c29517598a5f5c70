//! The metrics in the CSV output.

use super::support::{list_pairs, parse_csv};
use dump_testkit::unpack_demo_dumps;
use std::collections::HashMap;

#[test]
fn the_six_metrics_are_those_of_msprobe() {
    let rows =
        list_pairs(&unpack_demo_dumps().join("perturbed"), &unpack_demo_dumps().join("healthy"));
    let mut checked_count = 0;
    for expected_row in parse_csv(include_str!("../../fixtures/msprobe_metrics.csv")) {
        let same_file = |row: &&HashMap<String, String>, column: &str| {
            row[column].contains(&expected_row[column])
        };
        let row = rows.iter().find(|row| same_file(row, "file")).unwrap();
        if !same_file(&row, "reference_file") {
            // msprobe pairs by number, which the inserted Add shifts.
            assert!(row["op_name"].contains("Attention_Add-op"), "{row:?}");
            continue;
        }
        for (metric, text) in expected_row.iter().filter(|(name, _)| !name.ends_with("file")) {
            let Ok(expected) = text.parse::<f64>() else { continue };
            let actual: f64 = row[metric].parse().unwrap();
            // msprobe rounds to six decimals, and sums in float32.
            assert!(
                (actual - expected).abs() <= 1e-6 * expected.abs().max(1.0),
                "{metric} {text}: {row:?}"
            );
            checked_count += 1;
        }
    }
    assert!(checked_count > 1000, "{checked_count}");
}
