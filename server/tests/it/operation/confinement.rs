//! A dump is untrusted: it reaches no file outside the served path, and its names are escaped.

use super::{ADD, encode_scalar, start_server};
use crate::support::Cli;
use dump_testkit::Dump;
use serde_json::json;
use std::fs;
use std::os::unix::fs::symlink;

const SECRET: f32 = 424_242.0;
const TENSOR: &str = "Mul.Default_Mul-op0.0.0.1700000000000099.output.0.DefaultFormat.Float32.npy";

/// Checks that neither the CLI nor any route shows the secret, and returns the CLI's problems.
fn assert_secret_not_exposed(dump: &Dump) -> String {
    let output = Cli::default().run_json("stats", dump.path(), &[]);
    assert!(!output.stdout.contains("424242"), "{output:?}");
    let server = start_server(dump.path(), &[]);
    server.wait_until_indexed();
    for tensor in server.list_tensor_paths() {
        for route in ["", "/values", "/distribution", "/npy"] {
            let body = server.get(&format!("api/v1/{tensor}{route}")).body;
            assert!(!body.ends_with(&SECRET.to_le_bytes()), "{route}");
            assert!(!String::from_utf8_lossy(&body).contains("424242"), "{route}");
        }
    }
    output.stderr
}

#[test]
fn links_are_followed_only_within_the_served_path() {
    let (dump, outside) = (Dump::default(), Dump::default());
    let secret = outside.write_file(TENSOR, encode_scalar(SECRET));
    let inside = dump.write_tensor(ADD, "output.0", &[1], &[1.0]);
    let directory = inside.parent().unwrap();
    symlink(&inside, directory.join(TENSOR.replace("output", "input"))).unwrap();
    symlink(&secret, directory.join(TENSOR)).unwrap();
    for link in ["0/mapping.csv", "0/statistic.csv"] {
        symlink(&secret, directory.with_file_name(link)).unwrap();
    }
    for link in ["0/dump_tensor_data", "1"] {
        symlink(outside.path(), directory.with_file_name(link)).unwrap();
    }
    let problems = assert_secret_not_exposed(&dump);
    assert_eq!(problems.matches("a link that leads out").count(), 5, "{problems}");
    let rows = Cli::default().run_json("stats", dump.path(), &[]).parse_json_lines();
    assert_eq!(rows.iter().filter(|row| row["max"] == 1.0).count(), 2);
}

#[test]
fn a_link_swapped_in_after_indexing_is_not_followed() {
    for swapped in ["rank_0", "rank_0/Net/0/0", &format!("rank_0/Net/0/0/{TENSOR}")] {
        let (dump, outside) = (Dump::default(), Dump::default());
        dump.write_file(&format!("rank_0/Net/0/0/{TENSOR}"), encode_scalar(1.0));
        outside.write_file(&format!("rank_0/Net/0/0/{TENSOR}"), encode_scalar(SECRET));
        let server = start_server(dump.path(), &[]);
        server.wait_until_indexed();
        let values = format!("api/v1/{}/values", server.list_tensor_paths()[0]);
        fs::rename(dump.path().join(swapped), outside.path().join("old")).unwrap();
        symlink(outside.path().join(swapped), dump.path().join(swapped)).unwrap();
        assert!([404, 422].contains(&server.get(&values).status), "{swapped}");
    }
}

#[test]
fn names_in_mapping_csv_and_data_name_are_never_paths() {
    let outside = Dump::default();
    let secret = outside.write_file("secret.npy", encode_scalar(SECRET));
    let traversal = format!("{}{}", "../".repeat(16), secret.display());
    for name in [secret.to_str().unwrap(), &traversal] {
        let mapped = Dump::default();
        mapped.write_file("rank_0/Net/0/0/12345.npy", encode_scalar(1.0));
        mapped.write_file(
            "rank_0/Net/0/0/mapping.csv",
            format!("12345.npy,{name}\n{name},{TENSOR}\n"),
        );
        assert_secret_not_exposed(&mapped);

        let probed = Dump::default();
        let tensor = json!({"type": "torch.Tensor", "dtype": "torch.float32", "shape": [1],
            "Max": 1, "Min": 1, "data_name": name});
        let report = json!({"task": "tensor", "dump_data_dir": outside.path(),
            "data": {"Torch.add.0.forward": {"output": [tensor]}}});
        probed.write_file("step0/rank0/dump.json", report.to_string());
        probed.write_file("step0/rank0/dump_tensor_data/.keep", "");
        assert!(assert_secret_not_exposed(&probed).contains("is a path"));
    }
}

#[test]
fn a_url_cannot_select_a_file_path() {
    let parent = Dump::default();
    parent.write_file(&format!("served/job/rank_0/Net/0/0/{TENSOR}"), encode_scalar(1.0));
    parent.write_file(&format!("private/rank_0/Net/0/0/{TENSOR}"), encode_scalar(SECRET));
    let server = start_server(&parent.path().join("served"), &[]);
    let absolute = parent.path().join("private").to_str().unwrap().replace('/', "%2F");
    for run in ["..%2Fprivate", "job%2F..%2F..%2Fprivate", "../private", &absolute] {
        assert_eq!(server.get(&format!("api/v1/runs/{run}/steps/r0-i0/tensors")).status, 404);
    }
    assert_eq!(server.get(&format!("assets/{absolute}")).status, 404);
}

#[test]
fn names_are_escaped_in_headers_terminals_and_spreadsheets() {
    let (dump, name) = (Dump::default(), "=1+1\"\r\nX-Extra: 1\u{1b}[2J\u{9b}\u{202e}<b>");
    let file = format!("@Type.{name}.0.0.1700000000000099.output.0.DefaultFormat.Float32.npy");
    dump.write_file(&format!("+run/rank_0/Net/0/0/{file}"), encode_scalar(1.0));
    dump.write_file(&format!("+run/rank_0/Net/0/0/{}", file.replace("output", "input")), "cut");

    let server = start_server(dump.path(), &[]);
    server.wait_until_indexed();
    let tensor = server.list_tensor_paths().pop().unwrap();
    let download = server.get(&format!("api/v1/{tensor}/npy"));
    let expected = "attachment; filename=\"_1_1___X-Extra__1__2J___b_.output.0.npy\"";
    assert_eq!(download.headers["content-disposition"], expected);

    let exported = server.get(&format!("api/v1/{}.csv", tensor.rsplit_once('/').unwrap().0)).body;
    let printed = Cli::default().run("stats", dump.path(), &["--format", "csv"]).stdout;
    for csv_bytes in [exported.as_slice(), printed.as_bytes()] {
        let rows: Vec<_> =
            csv::Reader::from_reader(csv_bytes).records().map(Result::unwrap).collect();
        let mut cells = rows.iter().flatten();
        assert!(
            !rows.is_empty() && cells.all(|cell| !cell.starts_with(['=', '+', '@'])),
            "{rows:?}"
        );
    }

    let output = Cli::default().run("stats", dump.path(), &[]);
    for text in [output.stdout, output.stderr] {
        assert!(text.contains("X-Extra"), "{text}");
        assert!(!text.contains(['\r', '\u{1b}', '\u{9b}', '\u{202e}']), "{text:?}");
    }
}
