use crate::support::{Cli, Server};
use dump_core::values::Tile;
use dump_testkit::{Dump, encode_f32, encode_npy};
use serde_json::{Value, json};
use std::os::unix::fs::FileExt;

const ADD: &str = "Add.Default_Add-op0";

fn collect_field(items: &Value, name: &str) -> Value {
    items.as_array().unwrap().iter().map(|item| item[name].clone()).collect()
}

/// Serves a dump, and returns the path of its first tensor.
fn serve_first_tensor(dump: &Dump) -> (Server, String) {
    let server = Cli::default().start_server(&[dump.path()]);
    let table = format!(
        "runs/{}/steps/r0-i0/tensors",
        server.get_json("runs")["runs"][0]["id"].as_str().unwrap()
    );
    let tensor =
        server.get_json(&table)["rows"]["items"][0]["tensor_id"].as_str().unwrap().to_owned();
    (server, format!("{table}/{tensor}"))
}

fn get_tile(server: &Server, tensor: &str, query: &str) -> Tile {
    Tile::from_bytes(&server.get(&format!("api/v1/{tensor}/tile?{query}")).body).unwrap()
}

#[test]
fn the_demo_is_listed_filtered_sorted_and_exported() {
    let server = Cli::default().start_server(&[]);
    server.wait_until_indexed();
    let names = collect_field(&server.get_json("runs")["runs"], "name");
    assert_eq!(names, json!(["healthy", "multi-rank", "nan", "perturbed"]));
    let map = server.get_json("runs/multi-rank/map");
    assert_eq!(map["cells"][1], json!([["finite", 0], ["origin", 1], ["nan", 2]]));

    let table = "runs/nan/steps/r0-i2/tensors";
    let query = "name=mlp-Mlp/EXP&io=output&non_finite=true";
    let rows = &server.get_json(&format!("{table}?{query}"))["rows"];
    assert_eq!(
        collect_field(&rows["items"], "op_name"),
        json!(["Default_network-TinyGpt_mlp-Mlp_Exp-op0"])
    );
    let csv = server.get(&format!("api/v1/{table}.csv?{query}")).body;
    assert_eq!(String::from_utf8(csv).unwrap().lines().count(), 2);

    let sorted = server.get_json(&format!("{table}?sort=max&descending=true&limit=5000"));
    let maxima: Vec<Option<f64>> =
        serde_json::from_value(collect_field(&sorted["rows"]["items"], "max")).unwrap();
    assert!(maxima.len() == 336 && maxima.is_sorted_by(|a, b| a >= b) && maxima[335].is_none());

    let profile = server.get_json("runs/nan/steps/r0-i2/profile?regex=true&name=^Exp$");
    assert_eq!(collect_field(&profile["points"], "position"), json!([0, 1]));
    assert_eq!(
        server.get_json("runs/nan/search?q=softmax")["items"][0]["place"]["op_type"],
        "Softmax"
    );
}

#[test]
fn every_error_has_a_code_and_a_message() {
    let server = Cli::default().start_server(&[]);
    let cases = [
        ("runs/absent", 404, "not_found"),
        ("runs/nan/steps/r9-i0/tensors", 404, "not_found"),
        ("runs/nan/steps/..%2F..%2Fetc/tensors", 400, "bad_request"),
        ("runs/nan/steps/r0-i0/tensors?regex=true&name=(", 400, "bad_request"),
        ("runs/nan/steps/r0-i0/tensors?sort=colour", 400, "bad_request"),
        ("runs/nan/steps/r0-i0/tensors/0000000000000000-o0", 404, "not_found"),
        ("nothing", 404, "not_found"),
    ];
    for (path, status, code) in cases {
        let response = server.get(&format!("api/v1/{path}"));
        assert_eq!(
            (response.status, &response.parse_json()["code"]),
            (status, &json!(code)),
            "{path}"
        );
        let dump_api::ErrorBody { message, translatable_message: sentence, .. } =
            serde_json::from_slice(&response.body).unwrap();
        assert!(message == sentence.to_string() && !message.contains("%{"), "{message}");
    }
}

#[test]
fn the_openapi_document_defines_every_referenced_schema() {
    let document = Cli::default().start_server(&[]).get("api/openapi.json").parse_json();
    assert!(document["paths"]["/api/v1/runs"]["get"].is_object());
    for reference in document.to_string().split("#/components/schemas/").skip(1) {
        let name = reference.split('"').next().unwrap();
        assert!(document["components"]["schemas"][name].is_object(), "{name} is not defined");
    }
}

#[test]
fn non_finite_values_are_distinct_in_json_and_preserved_in_downloads() {
    let (dump, values) = (Dump::default(), [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 1.0]);
    dump.write_tensor(ADD, "output.0", &[4], &values);
    let (server, tensor) = serve_first_tensor(&dump);
    let response = server.get_json(&format!("{tensor}/values"));
    assert_eq!(response["values"], json!(["NaN", "Infinity", "-Infinity", 1.0]));
    let download = server.get(&format!("api/v1/{tensor}/npy"));
    assert!(
        download.body.starts_with(b"\x93NUMPY") && download.body.ends_with(&encode_f32(&values))
    );
    let disposition = "attachment; filename=\"Default_Add-op0.output.0.npy\"";
    assert_eq!(download.headers["content-disposition"], disposition);
}

#[test]
fn one_nan_among_millions_is_found_and_stays_visible() {
    let (dump, mut values) = (Dump::default(), vec![0.0; 8 * 149 * 149 * 32]);
    values[((5 * 149 + 100) * 149 + 7) * 32 + 31] = f32::NAN;
    dump.write_tensor(ADD, "output.0", &[8, 149, 149, 32], &values);
    let (server, tensor) = serve_first_tensor(&dump);
    assert_eq!(
        server.get_json(&format!("{tensor}/distribution"))["landmarks"]["nan"],
        json!([5, 100, 7, 31])
    );
    let tile = get_tile(&server, &tensor, "slice=5,100&rows=4&columns=4");
    let marked: Vec<usize> = (0..16).filter(|&cell| tile.get_non_finite(cell).nan).collect();
    assert_eq!(marked, [3]);
}

#[test]
fn the_last_slice_of_a_huge_tensor_needs_no_full_scan() {
    let (dump, header) = (Dump::default(), encode_npy("<f4", &[1_000_000, 3_000], &[]));
    let file = std::fs::File::options()
        .write(true)
        .open(dump.write_tensor_file(ADD, "output.0", "Float32", &header));
    file.unwrap().write_all_at(&encode_f32(&[7.0]), header.len() as u64 + 11_999_999_996).unwrap();
    let (server, tensor) = serve_first_tensor(&dump);
    assert_eq!(
        server.get_json(&format!("{tensor}/values?slice=-1,-2:"))["values"],
        json!([0.0, 7.0])
    );
    assert_eq!(get_tile(&server, &tensor, "slice=-64:,-64:").values.last(), Some(&7.0));
    assert_eq!(server.get_json(&tensor)["row"]["stats_from"], "pending");
    assert_eq!(server.get(&format!("api/v1/{tensor}/values?slice=:")).status, 413);
}

#[test]
fn an_empty_iteration_has_no_data_until_it_is_filled() {
    let dump = Dump::default();
    dump.write_call(ADD, &[], &[1.0]);
    std::fs::create_dir(dump.path().join("rank_0/Net/0/1")).unwrap();
    let server = Cli::default().start_server(&[dump.path()]);
    let steps = format!("runs/{}/steps", server.wait_until_indexed());
    assert_eq!(
        collect_field(&server.get_json(&steps)["items"], "health"),
        json!(["finite", "no_data"])
    );
    dump.select_step(0, 1).write_call(ADD, &[], &[f32::NAN]);
    dump.select_step(0, 2).write_tensor_file(ADD, "output.0", "Float32", b"\x93NUM");
    let expected = json!(["finite", "nan", "incomplete"]);
    server.poll_until(&steps, |steps| collect_field(&steps["items"], "health") == expected);
}
