use crate::config::write_config_file;
use crate::support::{Cli, Output, read_stats_rows, run_command};
use dump_testkit::{Dump, encode_f32, encode_npy, unpack_demo_dumps};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

const ADD: &str = "Add.Default_Add-op0";

fn run_extract(source: &Path, output_directory: &Path, config: Option<Value>) -> Output {
    let directory = Dump::default();
    let config = config.map(|changes| write_config_file(&directory, changes));
    let mut args = vec!["--out", output_directory.to_str().unwrap()];
    args.extend(config.iter().flat_map(|file| ["--config", file.to_str().unwrap()]));
    Cli::default().run_json("extract", source, &args)
}

/// Every file under `root`, hidden ones too, by its path from there.
fn read_files(root: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut contents = BTreeMap::new();
    for entry in fs::read_dir(root).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.file_type().unwrap().is_dir() {
            contents.extend(
                read_files(&entry.path())
                    .into_iter()
                    .map(|(path, bytes)| (format!("{name}/{path}"), bytes)),
            );
        } else {
            contents.insert(name, fs::read(entry.path()).unwrap_or_default());
        }
    }
    contents
}

#[test]
fn a_subset_of_a_recorded_dump_is_byte_identical() {
    let (source, output_directory) = (unpack_demo_dumps().join("nan"), Dump::default());
    let all = read_files(&source);
    let net = all.keys().find(|path| path.ends_with(".npy")).unwrap().split('/').nth(1).unwrap();
    let config = json!({"net_name": net, "dump_mode": 1, "kernels": ["name-regex(.*/Exp-op.)"], "iteration": "2"});
    let output = run_extract(&source, output_directory.path(), Some(config));
    assert_eq!((output.status, &output.parse_json()["tensors"]), (0, &json!(2)), "{output:?}");
    let mut written = read_files(output_directory.path());
    assert_eq!(output.parse_json()["bytes"], written.values().map(Vec::len).sum::<usize>());
    assert!(
        str::from_utf8(&written.remove("rank_0/.dump_metadata/data_dump.json").unwrap())
            .unwrap()
            .contains("Exp-op")
    );
    let is_selected = |path: &&String| {
        path.contains("/2/Exp.") || path.contains("_graph_") || path.ends_with("/config.json")
    };
    assert_eq!(
        written.keys().collect::<Vec<_>>(),
        all.keys().filter(is_selected).collect::<Vec<_>>()
    );
    assert!(written.iter().all(|(path, bytes)| all[path] == *bytes));
}

#[test]
fn statistics_are_formatted_as_mindspore_formats_them() {
    let (dump, output_directory) = (Dump::default(), Dump::default());
    dump.select_step(1, 0).write_tensor(
        ADD,
        "input.0",
        &[7],
        &[-2.0, -0.0, 0.0, 1.0, 3.0, f32::INFINITY, f32::NAN],
    );
    dump.write_tensor(ADD, "input.1", &[1, 2], &[f32::NEG_INFINITY, 1e-5]);
    dump.write_tensor(ADD, "output.0", &[3], &[1.0, 2.0, 3.0]);
    dump.select_step(0, 0).write_tensor(ADD, "output.0", &[], &[1.0]);
    let categories = ["max", "min", "avg", "l2norm", "positive zero count", "nan count", "md5"];
    let config =
        json!({"saved_data": "statistic", "statistic_category": categories, "support_device": [1]});
    assert_eq!(
        run_extract(dump.path(), output_directory.path(), Some(config)).parse_json()["tensors"],
        3
    );
    let written = read_files(output_directory.path());
    assert_eq!(
        written.keys().collect::<Vec<_>>(),
        ["rank_1/.dump_metadata/data_dump.json", "rank_1/Net/0/0/statistic.csv"]
    );
    let expected = "\
        Op Type,Op Name,Task ID,Stream ID,Timestamp,IO,Slot,Data Size,Data Type,Shape,Max Value,Min Value,Avg Value,L2Norm Value,Positive Zero Count,NaN Count,MD5\n\
        Add,Default_Add-op0,0,0,1700000000000040,input,0,28,float32,\"(7)\",nan,nan,nan,nan,3,1,4845ea03405be8dbc9df59fe5983d9e8,\n\
        Add,Default_Add-op0,0,0,1700000000000080,input,1,8,float32,\"(1,2)\",1e-05,-inf,-inf,inf,1,0,ce4d9d76a1844b6fe0ee824edfe35122,\n\
        Add,Default_Add-op0,0,0,1700000000000120,output,0,12,float32,\"(3)\",3,1,2,3.74166,3,0,6e55f044605a4991f15fd4505d83faf4,\n";
    assert_eq!(str::from_utf8(&written["rank_1/Net/0/0/statistic.csv"]).unwrap(), expected);

    // A dump of statistics alone is copied as such, and cannot supply values.
    let (copy, tensors) = (Dump::default(), Dump::default());
    assert_eq!(run_extract(output_directory.path(), copy.path(), None).status, 0);
    let fields =
        ["op_name", "timestamp", "shape", "max", "min", "l2", "nan", "positive", "checksum"];
    assert_eq!(
        read_stats_rows(copy.path(), &fields),
        read_stats_rows(output_directory.path(), &fields)
    );
    let rejected = run_extract(output_directory.path(), tensors.path(), Some(json!({})));
    assert!(
        rejected.status == 2 && rejected.stderr.contains("only the statistics of 3"),
        "{rejected:?}"
    );
}

#[test]
fn occurrences_and_executions_keep_their_order() {
    let (dump, output_directory) = (Dump::default(), Dump::default());
    for execution in [0.0, 10.0] {
        for iteration in 0..2 {
            dump.select_step(0, iteration).write_call(ADD, &[&[1.0]], &[execution]).write_call(
                ADD,
                &[&[2.0]],
                &[execution + 1.0],
            );
        }
        dump.advance_clock_s(60);
    }
    assert_eq!(
        run_extract(dump.path(), output_directory.path(), Some(json!({"saved_data": "full"})))
            .status,
        0
    );
    let fields = ["execution", "iteration", "occurrence", "io", "max", "file"];
    assert_eq!(
        read_stats_rows(output_directory.path(), &fields),
        read_stats_rows(dump.path(), &fields)
    );
    assert_eq!(
        read_stats_rows(output_directory.path(), &fields[..3]).last(),
        Some(&json!([1, 1, 1]))
    );
}

#[test]
fn msprobe_calls_keep_their_order_their_lists_and_their_arguments() {
    let (dump, output_directory) = (Dump::default(), Dump::default());
    let tensor = |max: u32| json!({"type": "torch.Tensor", "dtype": "torch.float32", "shape": [1], "Max": max, "Min": 0, "Mean": 0, "Norm": 1});
    let data = json!({
        "Torch.zeta.0.forward": {"input_args": [[tensor(1), tensor(2)], tensor(3)], "output": [tensor(4)]},
        "Torch.alpha.0.forward": {"input_args": [tensor(5), {"type": "float", "value": 0.5}], "input_kwargs": {"mask": tensor(7)},
            "output": [tensor(6)], "is_recompute": true},
    });
    dump.write_file(
        "step3/rank1/dump.json",
        json!({"task": "statistics", "level": "L1", "data": data}).to_string(),
    );
    assert_eq!(run_extract(dump.path(), output_directory.path(), None).status, 0);
    let fields = ["rank", "iteration", "op_name", "io", "slot", "item", "arg", "phase", "max"];
    assert_eq!(
        read_stats_rows(output_directory.path(), &fields),
        read_stats_rows(dump.path(), &fields)
    );
    assert_eq!(
        Cli::default().run_json("index", output_directory.path(), &[]).parse_json()["tensors"],
        7
    );

    let outputs = Dump::default();
    let config = json!({"saved_data": "statistic", "input_output": 2});
    assert_eq!(run_extract(output_directory.path(), outputs.path(), Some(config)).status, 0);
    let server = Cli::default().start_server(&[outputs.path()]);
    let table = format!("runs/{}/steps/r1-i3/tensors", server.wait_until_indexed());
    let alpha = server.get_json(&table)["rows"]["items"][1]["tensor_id"].take();
    let call = server.get_json(&format!("{table}/{}/call", alpha.as_str().unwrap()));
    assert_eq!(call["attributes"], json!([{"name": "input.1", "value": "0.5", "slot": 1}]));
}

#[test]
fn long_and_malicious_names_stay_inside_the_output_directory() {
    let (dump, parent) = (Dump::default(), Dump::default());
    let (long, tail) = ("n".repeat(300), "0.0.1700000000000000.output.0.ND.Float32.npy");
    let mapping = format!("1.npy,Add.{long}.{tail}\n2.npy,=A.../../../../../../up.{tail}\n");
    dump.write_file("rank_0/Net/0/0/mapping.csv", mapping);
    for name in ["1.npy", "2.npy"] {
        dump.write_file(
            &format!("rank_0/Net/0/0/{name}"),
            encode_npy("<f4", &[1], &encode_f32(&[1.0])),
        );
    }
    let output_directory = parent.path().join("a/b/out");
    assert_eq!(run_extract(dump.path(), &output_directory, None).status, 0);
    let written = read_files(parent.path());
    assert!(
        written.len() == 3
            && written.keys().all(|path| path.starts_with("a/b/out/rank_0/Net/0/0/")),
        "{:?}",
        written.keys()
    );
    let names = read_stats_rows(&output_directory, &["op_type", "op_name"]);
    assert!(
        names.contains(&json!(["Add", long])) && names.iter().any(|name| name[0] == "_A"),
        "{names:?}"
    );
}

#[test]
fn an_existing_dump_is_never_modified() {
    let (dump, elsewhere) = (Dump::default(), Dump::default());
    dump.write_call(ADD, &[], &[1.0]);
    let (before, link, output_directory) =
        (read_files(dump.path()), elsewhere.path().join("link"), elsewhere.path().join("out"));
    std::os::unix::fs::symlink(dump.path(), &link).unwrap();
    for inside in [
        dump.path().to_owned(),
        dump.path().join("new/out"),
        link.join("new"),
        elsewhere.path().join("x/../link/y"),
    ] {
        let rejected = run_extract(&dump.path().join("rank_0"), &inside, None);
        assert!(rejected.status == 2 && rejected.stderr.contains("inside the run"), "{rejected:?}");
    }
    assert_eq!(read_files(dump.path()), before);

    elsewhere.write_file("out/notes.txt", "mine");
    assert_eq!(run_extract(dump.path(), &output_directory, None).status, 0);
    let first = read_files(&output_directory);
    assert_eq!(first["notes.txt"], b"mine");
    let again = run_extract(dump.path(), &output_directory, None);
    assert!(again.status == 2 && again.stderr.contains("holds a dump already"), "{again:?}");
    assert_eq!(read_files(&output_directory), first);
}

#[test]
fn a_truncated_file_is_skipped_and_reported_only_if_selected() {
    let (dump, all, some) = (Dump::default(), Dump::default(), Dump::default());
    dump.write_call(ADD, &[], &[1.0]);
    dump.write_tensor_file(
        "Exp.Default_Exp-op0",
        "output.0",
        "Float32",
        &encode_npy("<f4", &[9], &[0; 4]),
    );
    let output = run_extract(dump.path(), all.path(), None);
    assert!(
        output.status == 2
            && output.stderr.contains("Exp-op0")
            && output.stderr.contains("truncated"),
        "{output:?}"
    );
    assert_eq!((read_files(all.path()).len(), &output.parse_json()["tensors"]), (1, &json!(1)));
    assert_eq!(
        run_extract(dump.path(), some.path(), Some(json!({"dump_mode": 1, "kernels": ["Add"]})))
            .status,
        0
    );
}

#[test]
fn each_run_of_a_volume_gets_a_directory() {
    let output_directory = Dump::default();
    assert_eq!(
        run_extract(
            &unpack_demo_dumps(),
            output_directory.path(),
            Some(json!({"iteration": "0", "dump_mode": 1, "kernels": ["MatMul"]}))
        )
        .status,
        0
    );
    let mut runs = read_stats_rows(output_directory.path(), &["run"]);
    runs.dedup();
    assert_eq!(json!(runs), json!([["healthy"], ["multi-rank"], ["nan"], ["perturbed"]]));
}

#[test]
fn a_failed_write_leaves_no_partial_file() {
    let (dump, output_directory, cli) = (Dump::default(), Dump::default(), Cli::default());
    dump.write_tensor(ADD, "output.0", &[100_000], &vec![1.0; 100_000]);
    let mut limited = Command::new("sh");
    limited.args(["-c", "ulimit -f 64 && exec \"$@\"", "sh", env!("CARGO_BIN_EXE_dumpscope")]);
    limited.arg("extract").arg(dump.path()).arg("--out").arg(output_directory.path());
    let output = run_command(limited.arg("--index-dir").arg(cli.index_directory.path()));
    assert!(output.status == 2 && output.stderr.contains("File too large"), "{output:?}");
    assert_eq!(read_files(output_directory.path()).len(), 0);
}

#[test]
fn the_output_has_no_wider_mode_than_the_source() {
    let get_mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let set_mode =
        |path: &Path, mode| fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    // The source's file and directory modes, and those of the output.
    let cases = [
        ([0o400, 0o700], [0o400, 0o700]),
        ([0o644, 0o700], [0o600, 0o700]),
        ([0o640, 0o755], [0o640, 0o750]),
    ];
    for ([file_mode, directory_mode], expected) in cases {
        let (dump, output_directory) = (Dump::default(), Dump::default());
        let tensor = dump.write_tensor_file(
            ADD,
            "output.0",
            "Float32",
            &encode_npy("<f4", &[1], &encode_f32(&[1.0])),
        );
        set_mode(&tensor, file_mode);
        for directory in tensor.ancestors().skip(1).take_while(|path| path.starts_with(dump.path()))
        {
            set_mode(directory, directory_mode);
        }
        let allowed_by_umask = {
            let probe = output_directory.path().join("probe");
            fs::create_dir(&probe).unwrap();
            get_mode(&probe)
        };
        let output_path = output_directory.path().join("run");
        assert_eq!(
            run_extract(dump.path(), &output_path, Some(json!({"saved_data": "full"}))).status,
            0
        );
        let names: Vec<_> = read_files(&output_path).into_keys().collect();
        assert_eq!(names.len(), 3, "{names:?}");
        for path in names.iter().map(|name| output_path.join(name)) {
            let modes = [get_mode(&path), get_mode(path.parent().unwrap())];
            assert_eq!(modes, expected.map(|mode| mode & allowed_by_umask), "{path:?}");
        }
    }
}
