use crate::support::{Cli, Response};
use dump_testkit::{Dump, encode_npy, unpack_demo_dumps};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

/// A valid config that dumps everything, with some settings changed.
pub fn format_config(changes: Value) -> String {
    let mut common = json!({
        "dump_mode": 0, "path": "/dump", "net_name": "Net", "iteration": "all", "input_output": 0,
        "kernels": [], "support_device": [0, 1, 2, 3, 4, 5, 6, 7],
    });
    common.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    format!("{:#}", json!({"common_dump_settings": common, "e2e_dump_settings": {"enable": true}}))
}

pub fn write_config_file(config_directory: &Dump, changes: Value) -> PathBuf {
    config_directory.write_file("config.json", format_config(changes))
}

fn check_against(run: &Path, changes: Value) -> Value {
    let config_directory = Dump::default();
    let output = Cli::default().run_json(
        "config",
        write_config_file(&config_directory, changes),
        &["--against", run.to_str().unwrap()],
    );
    assert_eq!(output.status, 0, "{output:?}");
    output.parse_json()
}

#[test]
fn the_status_is_the_verdict_for_the_device() {
    let (cli, config_directory) = (Cli::default(), Dump::default());
    let file =
        write_config_file(&config_directory, json!({"saved_data": "statistic", "iterations": "1"}));
    let gpu = cli.run_json("config", &file, &["--device", "gpu"]);
    assert_eq!(
        (gpu.status, &gpu.parse_json()["valid"], &gpu.parse_json()["warnings"][0]["key"]),
        (0, &json!(true), &json!("iterations"))
    );
    let cpu = cli.run_json("config", &file, &["--device", "cpu"]);
    assert_eq!((cpu.status, &cpu.parse_json()["errors"][0]["key"]), (1, &json!("saved_data")));
    assert!(
        cli.run("config", &file, &["--device", "CPU"])
            .stdout
            .contains("config.json:19: error: saved_data: ")
    );
    assert_eq!(cli.run("config", config_directory.path().join("absent.json"), &[]).status, 2);
}

#[test]
fn names_in_files_are_matched_without_a_graph() {
    let dump = Dump::default();
    for iteration in 0..3 {
        dump.select_step(0, iteration).write_call(
            "MatMul.Default_fc_1-Dense_MatMul-op0",
            &[&[1.0, 2.0]],
            &[3.0],
        );
        dump.write_call("Exp.Default_Exp-op0", &[&[3.0]], &[20.0]).write_call(
            "Parameter.fc_1_weight",
            &[],
            &[1.0],
        );
    }
    let kernels = ["Default/fc_1-Dense/MatMul-op0", "mul", "fc_1.weight", "Default_Exp-op0"];
    let report =
        check_against(dump.path(), json!({"dump_mode": 1, "kernels": kernels, "iteration": "1-9"}));
    let counts =
        ["operators", "parameters", "tensors", "bytes"].map(|key| &report["selected"][key]);
    assert_eq!(counts, [1, 1, 6, 32]);
    assert_eq!(report["unused_kernels"], json!(["Default_Exp-op0"]));

    let late =
        check_against(dump.path(), json!({"dump_mode": 1, "kernels": ["Exp"], "iteration": "100"}));
    assert_eq!(
        (&late["selected"]["tensors"], &late["warnings"][0]["key"]),
        (&json!(0), &json!("iteration"))
    );
    assert_eq!(late["unused_kernels"], json!([]));
    let shifted = check_against(dump.path(), json!({"initial_iteration": 10, "iteration": "1|12"}));
    assert_eq!(shifted["selected"]["iterations"], json!([12]));
}

#[test]
fn a_graph_distinguishes_dots_from_underscores() {
    let kernels = ["attn.key.weight", "attn_key_weight", "name-regex(Default/.*/Exp-op[0-9]+)"];
    let report = check_against(
        &unpack_demo_dumps().join("nan"),
        json!({"dump_mode": 1, "kernels": kernels, "input_output": 2}),
    );
    assert_eq!(
        (&report["device"], &report["unused_kernels"]),
        (&json!("cpu"), &json!(["attn_key_weight"]))
    );
    assert_eq!(
        ["operators", "parameters", "tensors"].map(|key| &report["selected"][key]),
        [1, 2, 12]
    );
    let largest = &report["selected"]["largest"][0];
    assert_eq!(largest["full_name"], "Default/network-TinyGpt/mlp-Mlp/Exp-op0");
}

#[test]
fn counting_reads_only_the_headers_of_selected_files() {
    let (dump, config_directory, cli) = (Dump::default(), Dump::default(), Cli::default());
    let header = encode_npy("<f4", &[1 << 20, 1 << 18], &[]);
    let huge = dump.write_tensor_file("Exp.Default_Exp-op0", "output.0", "Float32", &header);
    std::fs::File::options()
        .write(true)
        .open(huge)
        .unwrap()
        .set_len(header.len() as u64 + (1 << 40))
        .unwrap();
    dump.write_tensor_file("Cut.Default_Cut-op0", "output.0", "Float32", &header);
    assert_eq!(
        check_against(dump.path(), json!({"dump_mode": 1, "kernels": ["Exp"]}))["selected"]["bytes"],
        1u64 << 40
    );
    let all = cli.run(
        "config",
        write_config_file(&config_directory, json!({})),
        &["--against", dump.path().to_str().unwrap()],
    );
    assert!(
        all.status == 2 && all.stderr.contains("Cut-op0") && all.stdout.contains("1.0 TiB"),
        "{all:?}"
    );
}

#[test]
fn the_rows_of_a_monitor_file_give_the_iterations() {
    let dump = Dump::default();
    dump.write_file(
        "Jan03_09-39-51-rank0-a1/grad_reduced_0-9.csv",
        "name,step,norm\nw,0,1\nw,5,1\nw,6,1\n",
    );
    assert_eq!(
        check_against(dump.path(), json!({"iteration": "1-5"}))["selected"]["iterations"],
        json!([5])
    );
    let late = check_against(dump.path(), json!({"iteration": "7"}));
    assert!(
        late["warnings"][0]["message"].as_str().unwrap().contains("which has 0|5-6."),
        "{late}"
    );
}

#[test]
fn the_api_returns_the_stored_config_and_counts_a_selection() {
    let server = Cli::default().start_server(&[&unpack_demo_dumps().join("nan")]);
    let stored = server.get_json("runs/nan/config");
    assert_eq!((&stored["device"], &stored["ms_version"]), (&json!("cpu"), &json!("2.7.1")));
    let select = |text: &Value| {
        let request = server.agent.post(format!("{}api/v1/runs/nan/config/selection", server.url));
        let body = json!({"text": text, "device": "cpu"}).to_string();
        Response::read(request.content_type("application/json").send(body).unwrap())
    };
    let all = Cli::default()
        .run_json("stats", unpack_demo_dumps().join("nan"), &[])
        .parse_json_lines()
        .len();
    assert_eq!(select(&stored["text"]).parse_json()["selected"]["tensors"], all);
    assert_eq!(select(&json!("{}")).status, 400);
}
