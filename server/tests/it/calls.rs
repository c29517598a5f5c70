//! The call of a tensor, its download, and the structure of a step.

use crate::support::{Cli, Server};
use dump_testkit::{Dump, encode_f32};
use serde_json::{Value, json};
use std::io::{Cursor, Read};

fn start_server(dump: &Dump) -> (Server, String) {
    let server = Cli::default().start_server(&[dump.path()]);
    let step = format!("runs/{}/steps/r0-i0", server.wait_until_indexed());
    (server, step)
}

/// One field of each row that `filter` selects.
fn get_column(server: &Server, step: &str, filter: &str, field: &str) -> Value {
    collect_field(
        &server.get_json(&format!("{step}/tensors?{filter}"))["rows"]["items"],
        &format!("/{field}"),
    )
}

fn collect_field(items: &Value, pointer: &str) -> Value {
    items.as_array().unwrap().iter().map(|item| json!(item.pointer(pointer))).collect()
}

fn find_call_path(server: &Server, step: &str, filter: &str) -> String {
    let ids = get_column(server, step, filter, "tensor_id");
    format!("{step}/tensors/{}/call", ids[0].as_str().unwrap())
}

fn write_two_layer_dump() -> Dump {
    let dump = Dump::default();
    let op = |head: &str, layer: u32| {
        format!("Mul.{head}_net-Net_layers-CellList_{layer}-Block_Mul-op0")
    };
    dump.write_call(&op("recompute_Default", 1), &[&[0.3, 0.4]], &[0.6, 0.8]);
    dump.write_call(&op("Default", 10), &[&[0.6, 0.8]], &[30.0, 40.0]);
    dump.write_call(&op("recompute_Default", 10), &[&[0.6, 0.8]], &[30.0, 40.0]);
    dump.write_call(&op("Gradients_Default", 10), &[&[3.0, 4.0]], &[0.0, f32::NAN]);
    dump.write_call("SGD.Default_SGD-op0", &[&[1.0, 2.0]], &[1.0, 2.0]);
    dump
}

#[test]
fn a_name_filter_matches_module_paths_and_source_lines() {
    let server = Cli::default().start_server(&[]);
    server.wait_until_indexed();
    let step = "runs/nan/steps/r0-i2";
    let both_passes = json!(["mlp › Exp", "mlp › Mul (backward)"]);
    for (filter, expected) in [
        ("name=attn.query&phase=forward&op_type=MatMul", json!(["attn.query › MatMul"])),
        ("name=moments.mlp.up", json!(["moments_mlp_up_weight"])),
        ("name=train.py:44", both_passes.clone()),
        ("file=train.py&line=44", both_passes),
        ("name=train.py:44+backward", json!(["mlp › Mul (backward)"])),
        ("name=rain.py:44", json!([])),
        ("name=train.py:4", json!([])),
    ] {
        let filter = format!("io=output&{filter}");
        assert_eq!(get_column(&server, step, &filter, "readable_name"), expected, "{filter}");
    }
    assert_eq!(get_column(&server, step, "io=output&op_type=Exp", "source/line"), json!([44]));
    let hits = server.get_json("runs/nan/search?q=train.py:44");
    assert_eq!(collect_field(&hits["items"], "/place/op_type"), json!(["Exp", "Mul"]));
}

#[test]
fn the_source_listing_has_the_worst_state_of_each_line_in_each_pass() {
    let server = Cli::default().start_server(&[]);
    server.wait_until_indexed();
    let listing = server.get_json("runs/nan/steps/r0-i2/source");
    let lines = listing["files"][0]["lines"].as_array().unwrap();
    let find_line = |number: u32| lines.iter().find(|line| line["line"] == number).unwrap();
    let expected = json!({"line": 44, "code": "e = ops.exp(h)", "call_count": 2,
        "op_types": ["Exp"], "forward": "inf", "backward": "nan"});
    assert_eq!(find_line(44), &expected);
    assert_eq!([&find_line(43)["forward"], &find_line(45)["forward"]], ["finite", "nan"]);

    let dump = write_two_layer_dump();
    let (server, step) = start_server(&dump);
    let listing = server.get_json(&format!("{step}/source"));
    assert_eq!((&listing["files"], &listing["unlocated_call_count"]), (&json!([]), &json!(5)));
}

#[test]
fn a_call_has_its_source_line_linked_calls_and_gradient() {
    let server = Cli::default().start_server(&[]);
    server.wait_until_indexed();
    let step = "runs/nan/steps/r0-i2";
    let exp = server.get_json(&find_call_path(&server, step, "op_type=Exp"));
    assert_eq!(
        (&exp["source"]["line"], &exp["scope"]),
        (&json!(44), &json!("network-TinyGpt/mlp-Mlp"))
    );
    let producer = &exp["inputs"][0]["feed"]["producer"];
    assert_eq!(
        (&producer["place"]["op_type"], &producer["source"]["line"]),
        (&json!("Mul"), &json!(43))
    );
    assert_eq!(
        collect_field(&exp["outputs"][0]["readers"], "/place/op_type"),
        json!(["Add", "Div", "Mul"])
    );

    let gradient = exp["backward"][0]["place"]["tensor_id"].as_str().unwrap();
    let gradient = server.get_json(&format!("{step}/tensors/{gradient}/call"));
    assert_eq!(gradient["forward"]["place"]["op_type"], "Exp");
    assert_eq!(gradient["source"], exp["source"]);

    let weight = server.get_json(&find_call_path(
        &server,
        step,
        "op_type=Parameter&name=^embedding&regex=true",
    ));
    assert_eq!(
        collect_field(&weight["outputs"][0]["readers"], "/place/op_type"),
        json!(["Gather", "ApplyMomentum"])
    );
}

#[test]
fn without_a_graph_a_call_has_links_but_no_source_line() {
    let dump = write_two_layer_dump();
    let (server, step) = start_server(&dump);
    let first = server.get_json(&find_call_path(&server, &step, "layer=1"));
    assert_eq!((&first["source"], &first["problems"]), (&Value::Null, &json!([])));
    assert_eq!(first["inputs"][0]["feed"], json!({"kind": "unknown"}));
    assert_eq!(collect_field(&first["outputs"][0]["readers"], "/exact"), json!([true, true]));

    dump.write_file("rank_0/graphs/ms_output_trace_code_graph_0.ir", "no graph");
    let problems = &server.get_json(&find_call_path(&server, &step, "layer=1"))["problems"];
    assert_eq!(
        collect_field(problems, "/file"),
        json!(["rank_0/graphs/ms_output_trace_code_graph_0.ir"])
    );

    // The run lists the file until it is repaired, and so does `diagnose`.
    let run = step.split_once("/steps").unwrap().0;
    assert_eq!(&server.get_json(&format!("{run}/problems"))["items"], problems);
    assert_eq!(server.get_json(run)["summary"]["problems"], 1);
    let diagnosis = Cli::default().run_json("diagnose", dump.path(), &[]);
    assert_eq!((diagnosis.status, &diagnosis.parse_json()["problems"]), (1, problems));
    std::fs::remove_dir_all(dump.path().join("rank_0/graphs")).unwrap();
    assert_eq!(server.get_json(&format!("{run}/problems"))["total"], 0);
}

#[test]
fn the_table_is_sorted_and_filtered_by_structure() {
    let dump = write_two_layer_dump();
    let (server, step) = start_server(&dump);
    let outputs =
        |filter: &str, field| get_column(&server, &step, &format!("io=output&{filter}"), field);
    let phases = json!(["forward", "forward", "recomputed", "backward", "optimizer"]);
    assert_eq!(outputs("", "phase"), phases);
    assert_eq!(outputs("sort=layer&descending=true", "layer"), json!([10, 10, 10, 1, null]));
    assert_eq!(outputs("sort=gain&descending=true", "order"), json!([7, 3, 5, 1, 9]));
    assert_eq!(outputs("max_gain=3", "gain"), json!([2.0]));
    assert_eq!(outputs("min_gain=10&phase=backward", "gain"), json!(["NaN"]));
    assert_eq!(outputs("scope=net-Net/layers-CellList/1-Block", "order"), json!([1]));
    assert_eq!(outputs("scope=net-Net/layers-CellList/1", "order"), json!([]));
    assert_eq!(outputs("micro_step=0", "order"), json!([]));

    let csv = server.get(&format!("api/v1/{step}/tensors.csv?max_gain=3")).body;
    assert!(String::from_utf8(csv).unwrap().ends_with(",forward,,1,2.0\n"));
    let structure = server.get_json(&format!("{step}/structure"));
    assert_eq!((&structure["layers"], &structure["micro_steps"]), (&json!([1, 10]), &json!([])));
    assert_eq!(collect_field(&structure["scopes"], "/tensors"), json!([8, 8, 2, 6]));
    assert_eq!(
        collect_field(&structure["scopes"], "/non_finite/nan"),
        json!([true, true, false, true])
    );
}

#[test]
fn a_download_has_the_values_and_is_rejected_without_them() {
    let dump = write_two_layer_dump();
    let csv = "Op Type,Op Name,IO,Slot,Max Value\nAdd,Default_Add-op0,output,0,1\n";
    dump.write_file("rank_0/Net/0/1/statistic.csv", csv);
    let (server, step) = start_server(&dump);
    let mut archive = download_archive(&server, &find_call_path(&server, &step, "layer=1"));
    assert!(read_member(&mut archive, "input.0.npy").ends_with(&encode_f32(&[0.3, 0.4])));
    assert!(read_member(&mut archive, "output.0.npy").ends_with(&encode_f32(&[0.6, 0.8])));

    let reported = find_call_path(&server, &step.replace("r0-i0", "r0-i1"), "");
    let rejection = server.get(&format!("api/v1/{reported}.npz"));
    assert_eq!(rejection.status, 404);
    assert!(rejection.parse_json()["message"].as_str().unwrap().contains("statistics"));
}

type Archive = zip::ZipArchive<Cursor<Vec<u8>>>;

fn download_archive(server: &Server, call: &str) -> Archive {
    Archive::new(Cursor::new(server.get(&format!("api/v1/{call}.npz")).body)).unwrap()
}

fn read_member(archive: &mut Archive, name: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    archive.by_name(name).unwrap().read_to_end(&mut bytes).unwrap();
    bytes
}
