//! Ascend containers and overflow records, from the command line and over HTTP.

use crate::support::{Cli, read_stats_rows};
use dump_testkit::ascend::{
    Tensor, Unit, dtype, encode_container, encode_legacy_overflow_record, encode_opdebug_file,
    encode_overflow_record, format,
};
use dump_testkit::{Dump, encode_f32, encode_npy};
use serde_json::{Value, json};
use std::fs;
use std::path::PathBuf;

const CONV: &str = "rank_0/Net/0/0/Conv2D.Default_Conv2D-op0.2.7.1700000000000000";

fn build_sequence(shape: &[u64]) -> Vec<f32> {
    (0..shape.iter().product()).map(|value: u64| value as f32).collect()
}

fn flatten_values(values: &Value) -> Vec<f32> {
    match values.as_array() {
        Some(items) => items.iter().flat_map(flatten_values).collect(),
        None => vec![values.as_f64().unwrap() as f32],
    }
}

/// Writes the container of a call with one output, some microseconds into the step.
fn write_container(dump: &Dump, directory: &str, op: &str, task: u32, offset_us: u32) -> PathBuf {
    let bytes = encode_container("", &[], &[Tensor::from_f32(&[1], &[1.0])]);
    dump.write_file(
        &format!("{directory}/{op}.Default_{op}-op0.{task}.7.17000000000000{offset_us:02}"),
        bytes,
    )
}

#[test]
fn a_device_layout_is_shown_served_and_extracted_in_host_order() {
    let cases: [(u64, &[u64], u64); 10] = [
        (format::NHWC, &[2, 3, 4, 5], 1),
        (format::HWCN, &[2, 3, 4, 5], 1),
        (format::NC1HWC0, &[2, 17, 2, 3], 1),
        (format::NC1HWC0_C04, &[2, 3, 2, 3], 1),
        (format::FRACTAL_Z, &[18, 17, 2, 3], 1),
        (format::FRACTAL_Z, &[12, 2, 2, 3], 4),
        (format::FRACTAL_NZ, &[2, 18, 35], 1),
        (format::NDC1HWC0, &[2, 17, 2, 2, 3], 1),
        (format::FRACTAL_Z_3D, &[18, 17, 2, 2, 3], 1),
        (format::C1HWNCOC0, &[1, 17, 2, 3], 1),
    ];
    let (dump, output_directory, cli) = (Dump::default(), Dump::default(), Cli::default());
    let tensors = cases.map(|(format, shape, groups)| {
        Tensor::with_device_layout(format, shape, groups, &build_sequence(shape))
    });
    let file = dump.write_file(
        CONV,
        encode_container("Default/Conv2D-op0", &tensors, &[Tensor::from_f32(&[], &[-1.0])]),
    );
    assert_eq!(cli.run_json("show", &file, &[]).parse_json()["values"], -1.0);
    assert_eq!(
        cli.run("extract", dump.path(), &["--out", output_directory.path().to_str().unwrap()])
            .status,
        0
    );
    let (listed, extracted) = (
        read_stats_rows(dump.path(), &["shape", "nan", "max"]),
        read_stats_rows(output_directory.path(), &["file"]),
    );
    let server = Cli::default().start_server(&[dump.path()]);
    let table = format!("runs/{}/steps/r0-i0/tensors", server.wait_until_indexed());

    for (slot, (_, shape, _)) in cases.into_iter().enumerate() {
        let values = build_sequence(shape);
        // The padding is all NaN, so a count of 0 shows that none of it was read.
        assert_eq!(listed[slot], json!([shape, 0, values.last()]));
        let shown =
            cli.run_json("show", &file, &["--tensor", &format!("input.{slot}")]).parse_json();
        assert_eq!(
            (&shown["shape"], flatten_values(&shown["values"])),
            (&json!(shape), values.clone())
        );
        let id = server.get_json(&table)["rows"]["items"][slot]["tensor_id"].clone();
        let last_row =
            server.get_json(&format!("{table}/{}/values?slice=-1", id.as_str().unwrap()));
        assert_eq!(
            flatten_values(&last_row["values"]),
            values[values.len() - values.len() / shape[0] as usize..]
        );
        let written =
            fs::read(output_directory.path().join(extracted[slot][0].as_str().unwrap())).unwrap();
        assert!(written.ends_with(&encode_f32(&values)), "{}", extracted[slot]);
    }
    assert_eq!(read_stats_rows(output_directory.path(), &["shape", "nan", "max"]), listed);
    let absent = cli.run("show", &file, &["--tensor", "output.1"]);
    assert!(absent.status == 2 && absent.stderr.contains("it holds input.0, "), "{absent:?}");
}

#[test]
fn a_tensor_without_a_host_shape_is_reported_as_padded() {
    let (dump, output_directory, cli) = (Dump::default(), Dump::default(), Cli::default());
    let known = Tensor::with_device_layout(format::NC1HWC0, &[1, 2, 1, 1], 1, &[1.0, 2.0]);
    let unknown = Tensor { host_shape: vec![], ..known.clone() };
    let file = dump.write_file(CONV, encode_container("", &[known], &[unknown]));
    let (fields, padded) =
        (["format", "shape", "padded"], json!(["NC1HWC0", [1, 1, 1, 1, 16], true]));
    assert_eq!(
        read_stats_rows(dump.path(), &fields),
        [json!(["NC1HWC0", [1, 2, 1, 1], false]), padded.clone()]
    );
    assert!(cli.run("show", &file, &[]).stdout.contains("padding included"));
    assert_eq!(
        cli.run("extract", &file, &["--out", output_directory.path().to_str().unwrap()]).status,
        0
    );
    assert_eq!(
        read_stats_rows(output_directory.path(), &fields),
        [json!(["DefaultFormat", [1, 2, 1, 1], false]), padded]
    );
}

#[test]
fn an_npy_in_device_layout_is_converted_to_host_order() {
    let (dump, values) = (Dump::default(), build_sequence(&[18, 35]));
    let device = Tensor::with_device_layout(format::FRACTAL_NZ, &[18, 35], 1, &values);
    let file = dump.write_file(
        &format!("{CONV}.output.0.FRACTAL_NZ.npy"),
        encode_npy("<f4", &[18, 35], &device.data),
    );
    assert_eq!(
        flatten_values(&Cli::default().run_json("show", file, &[]).parse_json()["values"]),
        values
    );
}

#[test]
fn a_truncated_or_unknown_tensor_does_not_hide_the_rest_of_its_container() {
    let (dump, output_directory, cli) = (Dump::default(), Dump::default(), Cli::default());
    let inputs =
        [Tensor::from_bytes(dtype::STRING, &[1], vec![0; 5]), Tensor::from_f32(&[1], &[2.0])];
    let bytes = encode_container("", &inputs, &[Tensor::from_f32(&[2], &[3.0, 4.0])]);
    dump.write_file(CONV, &bytes[..bytes.len() - 1]);
    let listed = cli.run_json("stats", dump.path(), &[]);
    assert_eq!((listed.status, &listed.parse_json()["max"]), (2, &json!(2.0)));
    for (args, cause) in
        [(&[][..], "output.0: truncated"), (&["--tensor", "input.0"], "input.0: unsupported")]
    {
        let shown = cli.run("show", dump.path().join(CONV), args);
        assert!(shown.status == 2 && shown.stderr.contains(cause), "{shown:?}");
    }
    let extracted =
        cli.run_json("extract", dump.path(), &["--out", output_directory.path().to_str().unwrap()]);
    assert_eq!(
        (extracted.status, read_stats_rows(output_directory.path(), &["max"])),
        (2, vec![json!([2.0])])
    );
    for stderr in [listed.stderr, extracted.stderr] {
        let named = ["input.0: unsupported dtype string", "output.0: truncated"]
            .map(|cause| stderr.matches(cause).count());
        assert_eq!((named, stderr.lines().count()), ([1, 1], 2), "{stderr}");
    }
}

#[test]
fn an_overflow_record_marks_its_operator_and_is_extracted() {
    let (dump, output_directory, directory) = (Dump::default(), Dump::default(), "rank_0/Net/0/0");
    for (task, op) in (1..).zip(["Abs", "Exp", "Sum", "Pow", "Div"]) {
        write_container(&dump, directory, op, task, 10 * task);
    }
    // The ids in a record's name are those of the debug task, here also an unrelated operator's.
    let record =
        |offset_us: u32| format!("{directory}/Opdebug.Node_OpDebug.1.7.17000000000000{offset_us}");
    dump.write_file(
        &record(21),
        encode_opdebug_file(encode_legacy_overflow_record(Unit::AiCore, 2, 7, 0x20)),
    );
    dump.write_file(
        &record(31),
        encode_opdebug_file(encode_overflow_record(3, 7, [0x20, 0, 0, 0])),
    );
    let decoded = json!({"L2 Atomic Add": {"task_id": 4, "stream_id": 7, "status": 3 << 16}});
    dump.write_file(&(record(41) + ".output.0.json"), decoded.to_string());
    let expected = json!([
        ["Abs", null],
        ["Exp", "AI Core: floating-point overflow (status 0x20)"],
        ["Sum", "AIV: overflow (status 0x20 0x0 0x0 0x0)"],
        ["Pow", "L2 Atomic Add: the source is NaN (status 0x30000)"],
        ["Div", null],
    ]);
    assert_eq!(
        Cli::default()
            .run("extract", dump.path(), &["--out", output_directory.path().to_str().unwrap()])
            .status,
        0
    );
    for path in [dump.path(), output_directory.path()] {
        assert_eq!(json!(read_stats_rows(path, &["op_type", "overflow"])), expected);
    }
}

#[test]
fn files_in_the_staging_directory_are_not_part_of_iteration_zero() {
    let dump = Dump::default();
    write_container(&dump, "job/rank_0/Net/0/0", "Abs", 1, 10);
    write_container(&dump, "job/rank_0/_/0/0", "Exp", 2, 20);
    let record =
        encode_opdebug_file(encode_legacy_overflow_record(Unit::DhaAtomicAdd, 2, 7, 9 << 8));
    dump.write_file("job/rank_0/_/0/0/Opdebug.Node_OpDebug.9.7.1700000000000021", record);
    let expected = json!([
        ["job", "Abs", null],
        ["job/rank_0/_", "Exp", "DHA Atomic Add: overflow (status 0x900)"]
    ]);
    assert_eq!(json!(read_stats_rows(dump.path(), &["run", "op_type", "overflow"])), expected);
}
