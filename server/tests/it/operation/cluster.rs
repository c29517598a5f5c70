use super::{ADD, count_indexed_directories, encode_scalar, wait_until, write_huge_tensor};
use crate::support::{Cli, Output, run_command};
use dump_testkit::Dump;
use std::fs;
use std::ops::Range;

/// Writes one tensor for each of four ranks in each iteration.
fn write_iterations(dump: &Dump, iterations: Range<u32>) {
    for (iteration, rank) in itertools::iproduct!(iterations, 0..4) {
        dump.select_step(rank, iteration).write_call(ADD, &[], &[iteration as f32]);
    }
}

fn run_index(cli: &Cli, dump: &Dump, shard: &str, environment: &[(&str, &str)]) -> Output {
    let mut command = cli.build_command();
    command.arg("index").arg(dump.path()).args(["--format", "json", "--shard", shard]);
    run_command(command.envs(environment.iter().copied()))
}

fn count_indexed_tensors(cli: &Cli, dump: &Dump, shard: &str) -> u64 {
    run_index(cli, dump, shard, &[]).parse_json()["tensors"].as_u64().unwrap()
}

fn assert_equals_unsharded(cli: &Cli, dump: &Dump) {
    let stats = |cli: &Cli| cli.run_json("stats", dump.path(), &[]).stdout;
    assert_eq!(stats(cli), stats(&Cli::default()));
}

fn build_slurm_environment(
    id: &'static str,
    [min, max, count, step]: [&'static str; 4],
) -> Vec<(&'static str, &'static str)> {
    vec![
        ("SLURM_ARRAY_TASK_ID", id),
        ("SLURM_ARRAY_TASK_MIN", min),
        ("SLURM_ARRAY_TASK_MAX", max),
        ("SLURM_ARRAY_TASK_COUNT", count),
        ("SLURM_ARRAY_TASK_STEP", step),
    ]
}

#[test]
fn auto_reads_the_shard_from_slurm_or_kubernetes() {
    let dump = Dump::default();
    write_iterations(&dump, 0..12);
    let second_of_three = [
        build_slurm_environment("1", ["0", "2", "3", "1"]),
        build_slurm_environment("2", ["1", "3", "3", "1"]),
        build_slurm_environment("15", ["10", "20", "3", "5"]),
        vec![("JOB_COMPLETION_INDEX", "1"), ("DUMPSCOPE_SHARDS", "3")],
        // The task is submitted again on its own.
        [build_slurm_environment("1", ["1", "1", "1", "1"]), vec![("DUMPSCOPE_SHARDS", "3")]]
            .concat(),
    ];
    for environment in second_of_three {
        let cli = Cli::default();
        assert_eq!(
            run_index(&cli, &dump, "auto", &environment).parse_json()["tensors"],
            16,
            "{environment:?}"
        );
        assert_eq!(count_indexed_tensors(&cli, &dump, "1/3"), 0, "{environment:?}");
    }
    let unusable = [
        (vec![], "Slurm array"),
        (vec![("JOB_COMPLETION_INDEX", "1")], "DUMPSCOPE_SHARDS"),
        (vec![("JOB_COMPLETION_INDEX", "3"), ("DUMPSCOPE_SHARDS", "3")], "below"),
        (build_slurm_environment("7", ["0", "7", "3", "1"]), "gaps"),
    ];
    for (environment, hint) in unusable {
        let output = run_index(&Cli::default(), &dump, "auto", &environment);
        assert!(output.status == 2 && output.stderr.contains(hint), "{output:?}");
    }
}

#[test]
fn shards_of_a_growing_dump_cover_every_existing_directory() {
    let (dump, cli) = (Dump::default(), Cli::default());
    write_iterations(&dump, 0..12);
    for (shard, iteration) in [("0/3", 12), ("1/3", 13), ("2/3", 14)] {
        assert!((16..=19).contains(&count_indexed_tensors(&cli, &dump, shard)));
        write_iterations(&dump, iteration..iteration + 1);
    }
    for (rank, iteration) in itertools::iproduct!(0..4, 12..15) {
        fs::remove_dir_all(dump.path().join(format!("rank_{rank}/Net/0/{iteration}"))).unwrap();
    }
    assert_eq!(count_indexed_tensors(&cli, &dump, "0/1"), 0);
    assert_equals_unsharded(&cli, &dump);
}

#[test]
fn a_shard_that_is_killed_and_rerun_loses_nothing() {
    let (dump, cli) = (Dump::default(), Cli::default());
    write_iterations(&dump, 0..8);
    let huge = [8, 9].map(|iteration| write_huge_tensor(dump.select_step(3, iteration)));
    let mut command = cli.build_command();
    let mut shard = command.arg("index").arg(dump.path()).args(["--shard", "0/2"]).spawn().unwrap();
    wait_until("the small directories are indexed", || {
        count_indexed_directories(cli.index_directory.path()) == 16
    });
    shard.kill().unwrap();
    assert_eq!(shard.wait().unwrap().code(), None);

    for file in &huge {
        fs::write(file, encode_scalar(1.0)).unwrap();
    }
    assert_eq!(
        ["0/2", "1/2", "0/1"].map(|shard| count_indexed_tensors(&cli, &dump, shard)),
        [1, 17, 0]
    );
    assert_equals_unsharded(&cli, &dump);
}

#[test]
fn a_busy_server_shows_what_shards_have_indexed() {
    let (volume, cli) = (Dump::default(), Cli::default());
    let indexers = std::thread::available_parallelism().unwrap().get() as u32;
    for rank in 0..indexers {
        write_huge_tensor(volume.select_step(rank, 0));
    }
    let later = Dump::default();
    write_iterations(&later, 0..8);
    let run = volume.path().join("later");
    fs::rename(later.path(), &run).unwrap();
    let mut command = cli.build_command();
    command.args(["serve", "--port", "0"]).arg(volume.path());
    let server = crate::support::Server::start(command, Cli::default());
    assert_eq!(server.get_json("runs/later")["summary"]["indexed_folders"], 0);

    for shard in ["0/2", "1/2"] {
        assert_eq!(cli.run("index", &run, &["--shard", shard]).status, 0);
    }
    server.poll_until("runs/later", |run| run["summary"]["tally"]["tensors"] == 32);
}
