//! The comparison over HTTP.

use super::support::{RunPair, parse_csv, run_compare};
use crate::support::Cli;
use dump_core::values::Tile;
use dump_testkit::unpack_demo_dumps;
use serde_json::{Value, json};

#[test]
fn the_api_leads_from_the_verdict_to_the_worst_element() {
    let server = Cli::default().start_server(&[&unpack_demo_dumps()]);
    // A later step is classified against the earlier ones, even if it is requested first.
    let late = server.get_json("runs/perturbed/steps/r0-i3/pairs?reference=healthy&show=findings");
    let late: Vec<&Value> =
        late["items"].as_array().unwrap().iter().map(|row| &row["op_type"]).collect();
    assert!(
        !late.is_empty()
            && late.iter().all(|op_type| op_type.as_str().unwrap().starts_with("LayerNorm")),
        "{late:?}"
    );

    let report = server.get_json("runs/perturbed/comparison?reference=healthy");
    let printed = run_compare(
        &unpack_demo_dumps().join("perturbed"),
        &unpack_demo_dumps().join("healthy"),
        &["--format", "json"],
    )
    .parse_json();
    let first = &report["first_divergence"];
    assert_eq!(
        (&report["counts"], &first["metrics"]),
        (&printed["counts"], &printed["first_divergence"]["metrics"])
    );
    assert_eq!(
        server.get_json("runs/perturbed/comparison/progress?reference=healthy"),
        Value::Null
    );

    let step = "runs/perturbed/steps/r0-i0";
    let sorted = server
        .get_json(&format!("{step}/pairs?reference=healthy&sort=error&descending=true&limit=1"));
    assert_eq!((&sorted["total"], &sorted["items"][0]["slot"]), (&json!(309), &json!(5)));
    let unmatched =
        server.get(&format!("api/v1/{step}/pairs.csv?reference=healthy&show=unmatched"));
    assert_eq!(parse_csv(std::str::from_utf8(&unmatched.body).unwrap()).len(), 3);
    assert_eq!(
        server.get_json(&format!("{step}/errors?reference=healthy"))[0]["tensor"],
        first["tensor_id"]
    );

    let pair = format!("{step}/pairs/{}", first["tensor_id"].as_str().unwrap());
    let histograms = &server.get_json(&format!("{pair}?reference=healthy"))["histograms"];
    assert_eq!(histograms[0]["edges"], histograms[1]["edges"]);
    assert_eq!(
        histograms[1]["counts"].as_array().unwrap().iter().filter_map(Value::as_u64).sum::<u64>(),
        96
    );
    let tile = server.get(&format!("api/v1/{pair}/tile?reference=healthy&slice=:,:"));
    assert_eq!(first["metrics"]["worst"][0]["index"], json!([11, 5]));
    assert_eq!(Tile::from_bytes(&tile.body).unwrap().values[11 * 8 + 5], 0.003405332565307617);

    let ranks =
        server.get_json("runs/multi-rank/comparison?reference=multi-rank&rank=1&reference_rank=0");
    assert_eq!(ranks["first_divergence"]["reference"]["rank"], 0);
    for (query, status) in [("", 400), ("reference=absent", 404), ("reference=healthy&map=a", 400)]
    {
        assert_eq!(
            server.get(&format!("api/v1/runs/perturbed/comparison?{query}")).status,
            status,
            "{query}"
        );
    }
}

fn extract_column(rows: &Value, pointer: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row.pointer(pointer).unwrap().clone()).collect()
}

#[test]
fn the_table_sorts_filters_and_plots_its_pairs() {
    let runs = RunPair::from_script(
        "A 7 > 1000.003/1000 0; B 8 > 4/3 0; C 4/3 0 > 10/6 0; ZerosLike 5/1 > 0;
         E 9 > 0/8 6; F/- 1 > 1; @0.1; A 7 > 1 0",
    );
    let paths = [runs.target.path(), runs.reference.path()];
    let server = Cli::default().start_server(&paths);
    let [target, reference] = paths.map(|path| path.file_name().unwrap().display());
    let get = |path: &str, query: &str| {
        server.get_json(&format!("runs/{target}/{path}?reference={reference}&{query}"))
    };
    let cases = [
        ("show=unequal", json!([1, 3, 4, 5, 9])),
        ("show=findings", json!([3, 9])),
        ("show=unmatched&descending=true", json!([11, 10])),
        ("name=default_c", json!([4, 5])),
        ("show=unequal&sort=error&descending=true", json!([9, 5, 3, 4, 1])),
        ("show=unequal&sort=added", json!([1, 5, 3, 9, 4])),
        ("show=unequal&sort=cosine&limit=1", json!([9])),
        ("sort=max_abs_error&descending=true&limit=3", json!([9, 5, 3])),
        ("sort=error&offset=9", json!([6, 10, 11])),
    ];
    for (query, expected) in cases {
        assert_eq!(
            extract_column(&get("steps/r0-i0/pairs", query)["items"], "/order"),
            expected,
            "{query}"
        );
    }
    let plot = get("steps/r0-i0/errors", "");
    assert_eq!(extract_column(&plot, "/order"), json!([1, 3, 5, 9]));
    let detail = get(&format!("steps/r0-i0/pairs/{}", plot[2]["tensor"].as_str().unwrap()), "");
    assert_eq!(extract_column(&detail["call"], "/order"), json!([4, 5]));
    assert_eq!(get("comparison", "iteration=1")["outcome"], "identical");
}
