use crate::support::Cli;
use dump_testkit::{Dump, encode_f32, encode_npy, list_files, unpack_demo_dumps};
use std::fs;
use std::path::Path;

const ADD: &str = "Add.Default_Add-op0";

fn count_indexed_tensors(cli: &Cli, path: &Path, args: &[&str]) -> u64 {
    let output = cli.run_json("index", path, args);
    assert_eq!(output.status, 0, "{output:?}");
    output.parse_json()["tensors"].as_u64().unwrap()
}

#[test]
fn only_changed_files_are_read_again_and_the_dump_is_unmodified() {
    let (dump, cli) = (Dump::default(), Cli::default());
    let [changed, deleted, _] =
        [0, 1, 2].map(|slot| dump.write_tensor(ADD, &format!("input.{slot}"), &[], &[1.0]));
    assert_eq!(count_indexed_tensors(&cli, dump.path(), &[]), 3);
    assert_eq!(count_indexed_tensors(&cli, dump.path(), &[]), 0);

    fs::write(changed, encode_npy("<f4", &[], &encode_f32(&[5.0]))).unwrap();
    fs::remove_file(deleted).unwrap();
    dump.write_tensor(ADD, "output.0", &[], &[7.0]);
    assert_eq!(count_indexed_tensors(&cli, dump.path(), &[]), 2);
    let rows = cli.run_json("stats", dump.path(), &[]).parse_json_lines();
    assert_eq!(
        rows.iter().map(|row| row["max"].as_f64().unwrap()).collect::<Vec<_>>(),
        [5.0, 1.0, 7.0]
    );
    assert_eq!(list_files(dump.path()).len(), 3);
}

#[test]
fn a_damaged_index_is_rebuilt() {
    let (cli, run) = (Cli::default(), unpack_demo_dumps().join("multi-rank"));
    let expected = cli.run_json("stats", &run, &[]).stdout;
    for extension in [Some("parquet"), None] {
        let files = list_files(cli.index_directory.path());
        for file in files.iter().filter(|f| f.extension().and_then(|e| e.to_str()) == extension) {
            let mut bytes = fs::read(file).unwrap();
            let offset = bytes.len() / 2;
            bytes[offset] ^= 1;
            fs::write(file, bytes).unwrap();
        }
        assert_eq!(cli.run_json("stats", &run, &[]).stdout, expected);
        assert_eq!(count_indexed_tensors(&cli, &run, &[]), 0);
    }
}

#[test]
fn shards_partition_the_work_and_give_the_same_results() {
    let many_directories = Dump::default();
    for iteration in 0..60 {
        many_directories.select_step(0, iteration).write_call(ADD, &[&[1.0]], &[2.0]);
    }
    for (run, tensors) in
        [(unpack_demo_dumps().join("multi-rank"), 498), (many_directories.path().to_owned(), 120)]
    {
        let cli = Cli::default();
        let shard_counts = ["0/3", "1/3", "2/3"]
            .map(|shard| count_indexed_tensors(&cli, &run, &["--shard", shard]));
        assert_eq!(shard_counts.iter().sum::<u64>(), tensors);
        assert!(shard_counts.iter().all(|&count| count > tensors / 5), "{shard_counts:?}");
        assert_eq!(count_indexed_tensors(&cli, &run, &[]), 0);
        assert_eq!(
            cli.run_json("stats", &run, &[]).stdout,
            Cli::default().run_json("stats", &run, &[]).stdout
        );
    }
}

#[test]
fn a_directory_that_grows_file_by_file_keeps_few_parts() {
    let (dump, cli) = (Dump::default(), Cli::default());
    for slot in 0..40 {
        dump.write_tensor(ADD, &format!("input.{slot}"), &[], &[1.0]);
        assert_eq!(count_indexed_tensors(&cli, dump.path(), &[]), 1);
    }
    assert!(list_files(cli.index_directory.path()).len() <= 10);
    assert_eq!(cli.run_json("stats", dump.path(), &[]).parse_json_lines().len(), 40);
}
