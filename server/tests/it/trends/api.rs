//! The query parameters and the response bodies of the trend routes.

use super::fixtures::write_spike_run;
use crate::support::{Cli, Server};
use dump_core::values::Tile;
use dump_testkit::Dump;
use serde_json::json;

/// Returns the path of the first tensor in the heat map of `step_path` that matches `name_filter`.
fn find_tensor_path(server: &Server, step_path: &str, name_filter: &str) -> String {
    let axes = server.get_json(&format!("{step_path}/trend-map/axes?name={name_filter}"));
    format!("{step_path}/tensors/{}", axes["rows"][0]["tensor_id"].as_str().unwrap())
}

#[test]
fn a_trend_takes_a_span_a_statistic_and_a_reference() {
    let dump = Dump::default();
    write_spike_run(&dump, "reference", 100);
    write_spike_run(&dump, "run", 100);
    let server = Cli::default().start_server(&[dump.path()]);
    server.wait_until_indexed();
    let tensor_path = find_tensor_path(&server, "runs/run/steps/r0-i0", "layers.1");

    let query = "from=70&to=71&stat=max&reference=reference";
    let trend = server.get_json(&format!("{tensor_path}/trend?{query}"));
    let expected = json!({"rank": 0, "points": [[70, 12.5], [71, 0.25]], "non_finite": []});
    assert_eq!([&trend["lines"][0], &trend["reference"]], [&expected, &expected]);
    assert_eq!([&trend["stat"], &trend["events"][0]["kind"]], ["max", "spike"]);

    let response = server.get("api/v1/runs/run/steps/r0-i0/trend-map");
    assert_eq!(Tile::from_bytes(&response.body).unwrap().extent, [3, 100]);
}

#[test]
fn non_finite_values_and_a_missing_change_are_serialized() {
    let dump = Dump::default();
    dump.select_step(0, 0).write_call("Add.Default_Add-op0", &[], &[1.0, 2.0]);
    dump.select_step(0, 1).write_call("Add.Default_Add-op0", &[], &[1.5, f32::NAN]);
    let server = Cli::default().start_server(&[dump.path()]);
    let step_path = format!("runs/{}/steps/r0-i1", server.wait_until_indexed());
    let tensor_path = find_tensor_path(&server, &step_path, "");

    let trend = server.get_json(&format!("{tensor_path}/trend"));
    assert_eq!(trend["lines"][0]["non_finite"], json!([[1, "NaN"]]));
    let histograms = server.get_json(&format!("{tensor_path}/histograms"));
    assert_eq!(histograms["layers"][1]["non_finite"]["nan"], true);
    assert_eq!(server.get_json(&format!("{tensor_path}/change"))["elements"]["l2_ratio"], 0.5);
    let first_path = tensor_path.replace("r0-i1", "r0-i0");
    assert_eq!(server.get_json(&format!("{first_path}/change")), json!(null));
}
