//! Every directory layout and file name that a release of MindSpore, CANN or msprobe has written.

use crate::support::{Cli, read_stats_rows};
use dump_testkit::ascend::{Tensor, encode_container};
use dump_testkit::{Dump, encode_f32, encode_npy, get_shared_path};
use serde_json::json;

const CALL: &str = "Add.Default_Add-op0.2.7.1700000000000000";
const VALUES: [f32; 6] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];

#[test]
fn each_layout_gives_the_same_location_from_any_level() {
    let cases = [
        ("3", 0, None),
        ("iteration_3", 0, None),
        ("Net/device_2/iteration_3", 2, None),
        ("device_2/Net_graph_1/1/3", 2, Some(1)),
        ("rank_2/Net/1/3", 2, Some(1)),
        ("rank_2/debug_files/3", 2, None),
        ("3/20240102030405/2", 2, None),
        ("3/20240102030405/2/1/9", 2, Some(1)),
        ("3/20240102030405/2/kernel_graph_0/1/9", 2, Some(1)),
        ("20240102030405/2/kernel_graph_0/1/3", 2, Some(1)),
        ("rank_2/20240102030405/step_3", 2, None),
        ("step3/rank2/dump_tensor_data", 2, None),
        ("pynative/step3/proc77/dump_tensor_data", 0, None),
        ("step3/pid77/tensor_data", 0, None),
        ("step3/20240102030405/2", 2, None),
        ("worldsize4_global_rank2/20240102030405/6/graph_1/1/3", 2, Some(1)),
        ("step_3/actor_update/step0/rank2/dump_tensor_data", 2, Some(6)),
    ];
    for (directory, rank, graph) in cases {
        let dump = Dump::default();
        let file = dump.write_file(
            &format!("job/{directory}/{CALL}.output.0.ND.npy"),
            encode_npy("<f4", &[], &[0; 4]),
        );
        for path in file.ancestors().take_while(|path| path.starts_with(dump.path())) {
            let found = read_stats_rows(path, &["run", "rank", "graph", "iteration"]);
            assert_eq!(found, [json!(["job", rank, graph, 3])], "{path:?}");
        }
    }
}

#[test]
fn each_name_gives_its_call_and_values_before_and_after_extraction() {
    let (raw, array) = (encode_f32(&VALUES), encode_npy("<f4", &[2, 3], &encode_f32(&VALUES)));
    let halves: Vec<u8> = raw.chunks(4).flat_map(|value| [value[2], value[3]]).collect();
    let call = encode_container("Default/Add-op0", &[], &[Tensor::from_f32(&[2, 3], &VALUES)]);
    let add = json!(["Add", "Default_Add-op0", "output", 0]);
    let cases = [
        (
            format!("{CALL}.input.1.DefaultFormat.npy"),
            &array,
            json!(["Add", "Default_Add-op0", "input", 1]),
        ),
        (format!("{CALL}.output.0.ND.FLOAT.npy"), &array, add.clone()),
        (
            "Parameter.a.0.1.w.0.0.1700000000000000.output.0.NCHW.npy".into(),
            &array,
            json!(["Parameter", "a.0.1.w", "output", 0]),
        ),
        (CALL.into(), &call, add.clone()),
        (format!("{CALL}.4.330.0.0"), &call, add.clone()),
        ("Add.Default_Add-op0.2.161243956333802".into(), &call, add.clone()),
        (
            "aclnnAdd_0_Add.Add.2.7.1700000000000000".into(),
            &call,
            json!(["Add", "aclnnAdd_0_Add", "output", 0]),
        ),
        (format!("{CALL}.output.0.npy"), &array, add.clone()),
        (format!("{CALL}.output.0.2x3.npy"), &array, add.clone()),
        (format!("{CALL}.output.0.2_3.float32.ND.bin"), &raw, add.clone()),
        (format!("{CALL}.output.0.ND.BF16"), &halves, add.clone()),
        (
            "Default--Add-op3_input_1_shape_2_3_kNumberTypeFloat32_NCHW.bin".into(),
            &raw,
            json!(["Add", "Default--Add-op3", "input", 1]),
        ),
        (
            "fc.bias_output_0_shape_6_Float32_DefaultFormat.bin".into(),
            &raw,
            json!(["Parameter", "fc.bias", "output", 0]),
        ),
        ("123.npy".into(), &array, add.clone()),
        ("456".into(), &call, add.clone()),
        ("456.output.0.npy".into(), &array, add.clone()),
        ("789.npy".into(), &array, json!(["Tensor", "789", "output", 0])),
        ("logits_float32_4.npy".into(), &array, json!(["Tensor", "logits_float32_4", "output", 0])),
    ];
    for (name, bytes, expected_call) in cases {
        let (dump, output_directory, cli) = (Dump::default(), Dump::default(), Cli::default());
        let file = dump.write_file(&format!("rank_0/Net/0/0/{name}"), bytes);
        dump.write_file(
            "rank_0/Net/0/0/mapping.csv",
            format!("123.npy,{CALL}.output.0.ND.npy\n456,{CALL}\n"),
        );
        for no_tensor in ["l1buffer.0.bin", "space.0.bin", "output.0.ND.Float32.txt"] {
            dump.write_file(&format!("rank_0/Net/0/0/{CALL}.{no_tensor}"), &raw);
        }
        let extracted =
            cli.run("extract", dump.path(), &["--out", output_directory.path().to_str().unwrap()]);
        assert_eq!(extracted.status, 0, "{name}: {extracted:?}");
        for path in [dump.path(), &file, output_directory.path()] {
            assert_eq!(
                json!(read_stats_rows(path, &["op_type", "op_name", "io", "slot"])),
                json!([expected_call]),
                "{name}"
            );
            assert_eq!(
                read_stats_rows(path, &["count", "min", "max", "mean"]),
                [json!([6, 1.0, 6.0, 3.5])],
                "{name}"
            );
        }
        let values = cli.run_json("show", &file, &[]).parse_json()["values"]
            .to_string()
            .replace(['[', ']'], "");
        assert_eq!(values, "1.0,2.0,3.0,4.0,5.0,6.0", "{name}");
    }
}

#[test]
#[ignore = "reads ../shared"]
fn the_raw_files_of_an_old_release_have_the_values_in_their_bytes() {
    let volume = get_shared_path("samples/old-bin");
    let found = read_stats_rows(&volume, &["file", "dtype", "count", "max", "iteration"]);
    assert_eq!(found.len(), 14);
    for row in found {
        let file = row[0].as_str().unwrap();
        let decode = |word: &[u8; 4]| {
            if row[1] == "uint32" {
                f64::from(u32::from_le_bytes(*word))
            } else {
                f64::from(f32::from_le_bytes(*word))
            }
        };
        let values: Vec<f64> =
            std::fs::read(volume.join(file)).unwrap().as_chunks().0.iter().map(decode).collect();
        let max = values.iter().copied().filter(|value| value.is_finite()).reduce(f64::max);
        assert_eq!((&row[2], &row[3]), (&json!(values.len()), &json!(max)), "{file}");
        assert!(
            file.contains(&format!("/iteration_{}/", row[4]))
                && file.contains("UInt32") == (row[1] == "uint32")
        );
    }
}

#[test]
#[ignore = "reads ../shared"]
fn a_published_statistic_file_keeps_its_numbers() {
    let file = get_shared_path("samples/statistic/statistic.csv");
    let text = std::fs::read_to_string(&file).unwrap();
    let found = read_stats_rows(&file, &["op_name", "timestamp", "io", "max", "min", "l2"]);
    assert_eq!(found.len(), 15);
    for cells in text.lines().skip(1).map(|line| line.split(',').collect::<Vec<_>>()) {
        let number = |at: usize| cells[at].parse::<f64>().unwrap();
        let expected =
            json!([cells[1], number(4) as u64, cells[5], number(10), number(11), number(12)]);
        assert!(found.contains(&expected), "{expected}");
    }
}

#[test]
#[ignore = "reads ../shared"]
fn published_configs_are_accepted_or_reported_as_outdated() {
    let cases = [
        ("0.7-async", Some("MindSpore 0.x")),
        ("1.2-template", Some("MindSpore 1.2")),
        ("1.2-async", Some("MindSpore 1.2")),
        ("1.2-e2e", Some("MindSpore 1.2")),
        ("1.3-async", None),
        ("1.3-e2e", None),
        ("2.7-template", None),
        ("2.7-statistic", None),
    ];
    for (name, outdated) in cases {
        let mut command = Cli::default().build_command();
        command.arg("config").arg(get_shared_path(&format!("samples/configs/{name}.json")));
        let output = crate::support::run_command(command.env("MS_DIAGNOSTIC_DATA_PATH", "/data"));
        assert_eq!(output.status, i32::from(outdated.is_some()), "{name}: {output:?}");
        assert!(output.stdout.contains(outdated.unwrap_or("accepts")), "{name}: {output:?}");
    }
}
