use crate::support::{Cli, Output};
use dump_testkit::{Dump, encode_f16, encode_f32, encode_npy};
use serde_json::json;

fn run_show(name: &str, bytes: Vec<u8>, args: &[&str]) -> Output {
    let dump = Dump::default();
    Cli::default().run_json("show", dump.write_file(name, bytes), args)
}

#[test]
fn values_are_decoded_by_header_and_file_name() {
    let cases = [
        (
            "a.bfloat16.npy",
            encode_npy("<V2", &[2], &[0x80, 0x3f, 0, 0x40]),
            "bfloat16",
            json!([1.0, 2.0]),
        ),
        ("a.npy", encode_npy("<f2", &[2], &encode_f32(&[1.0, 2.0])), "float32", json!([1.0, 2.0])),
        ("a.float8_e5m2.npy", encode_npy("<f1", &[1], &[0x3e]), "float8_e5m2", json!([1.5])),
        ("a.npy", encode_npy("<i8", &[], &i64::MAX.to_le_bytes()), "int64", json!(i64::MAX)),
        ("a.npy", encode_npy("|b1", &[2, 1], &[1, 0]), "bool", json!([[true], [false]])),
        ("a.npy", encode_npy("<f4", &[2, 0], &[]), "float32", json!([[], []])),
    ];
    for (name, bytes, dtype, values) in cases {
        let report = run_show(name, bytes, &[]).parse_json();
        assert_eq!((&report["dtype"], &report["values"]), (&json!(dtype), &values));
    }
}

#[test]
fn an_unknown_dtype_or_invalid_length_is_an_error() {
    let cases = [
        (encode_npy("<f1", &[1], &[0x3e]), "unknown dtype '<f1'"),
        (encode_npy("<f2", &[2], &[0; 6]), "expected 4 bytes of data"),
        (encode_npy("<f4", &[1 << 40, 1 << 40], &[]), "larger than any file"),
    ];
    for (bytes, cause) in cases {
        let output = run_show("a.npy", bytes, &[]);
        assert!(output.status == 2 && output.stderr.contains("a.npy: "), "{output:?}");
        assert!(output.stderr.contains(cause), "{output:?}");
    }
}

#[test]
fn float16_sums_do_not_overflow() {
    for (values, mean, l2) in [(vec![200.0; 3], 200.0, 346.410), (vec![1.0; 70_000], 1.0, 264.575)]
    {
        let bytes = encode_npy("<f2", &[values.len() as u64], &encode_f16(&values));
        let stats = &run_show("a.npy", bytes, &[]).parse_json()["stats"];
        assert_eq!((&stats["mean"], &stats["pos_inf"]), (&json!(mean), &json!(0)));
        assert!((stats["l2"].as_f64().unwrap() - l2).abs() < 1e-3, "{stats}");
    }
}

#[test]
fn a_histogram_bins_the_finite_values_only() {
    let (nan, inf) = (f64::NAN, f64::INFINITY);
    let cases = [
        ([1.0, 2.0, 3.0], 3, 0),
        ([1.0, nan, inf], 1, 1),
        ([nan, nan, nan], 0, 3),
        ([5.0, 5.0, 5.0], 3, 0),
        ([f64::MIN, 0.0, f64::MAX], 3, 0),
    ];
    for (values, binned_count, nan_count) in cases {
        let bytes = encode_npy("<f8", &[3], values.map(f64::to_le_bytes).as_flattened());
        let report = run_show("a.npy", bytes, &[]).parse_json();
        let counts = report["histogram"]["counts"].as_array().unwrap();
        assert_eq!(counts.iter().map(|count| count.as_u64().unwrap()).sum::<u64>(), binned_count);
        assert_eq!(
            (counts.is_empty(), &report["stats"]["nan"]),
            (binned_count == 0, &json!(nan_count))
        );
    }
}

#[test]
fn a_slice_follows_numpy_and_a_large_tensor_gives_its_corner() {
    let values: Vec<f32> = (0..60_000).map(|value| value as f32).collect();
    let bytes = encode_npy("<f4", &[2, 150, 200], &encode_f32(&values));
    let sliced = run_show("a.npy", bytes.clone(), &["--slice", "-1,:2,4:1:-2"]).parse_json();
    assert_eq!(sliced["values"], json!([[30004.0, 30002.0], [30204.0, 30202.0]]));
    assert_eq!(run_show("a.npy", bytes.clone(), &[]).parse_json()["slice"], "0:1,0:100,0:100");
    let rejected = run_show("a.npy", bytes, &["--slice", "2"]);
    assert!(rejected.status == 2 && rejected.stderr.contains("Index 2 is out of range"));
}
