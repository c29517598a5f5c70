//! The directory layouts.

use dump_formats::directories::{infer_coordinates, match_layout};

#[test]
fn each_layout_gives_its_run_rank_graph_and_iteration() {
    // `|` marks the end of the run's root. The flag is whether the path alone is recognized.
    #[rustfmt::skip]
    let cases = [
        ("dump/Net|/3", false, 0, None, Some(3), None),
        ("dump|/Net/device_2/iteration_3", true, 2, None, Some(3), None),
        ("dump/Net|/iteration_3", false, 0, None, Some(3), None),
        ("dump|/device_2/Net_graph_1/1/3", true, 2, Some(1), Some(3), None),
        ("dump_2|/Net_1/1/3", false, 2, Some(1), Some(3), None),
        ("dump|/rank_2/Net/1/3", true, 2, Some(1), Some(3), None),
        ("dump|/rank_2/Net/1/constants", true, 2, Some(1), None, None),
        ("copy_7|/Net/1/3", false, 0, Some(1), Some(3), None),
        ("dump/rank_2/_|/1/0", true, 2, Some(1), Some(0), None),
        ("dump|/rank_2/debug_files/3", true, 2, None, Some(3), None),
        ("dump|/rank_2/debug_files", false, 2, None, Some(0), None),
        ("dump|/3/20240102030405/2/kernel_graph_0/1/9", true, 2, Some(1), Some(3), None),
        ("dump|/3/20240102030405/2/1/9", true, 2, Some(1), Some(3), None),
        ("dump|/3/20240102030405/2", false, 2, None, Some(3), None),
        ("20240102|/20240102030405/2/Net/1/3", true, 2, Some(1), Some(3), Some("20240102030405")),
        ("dump|/rank_2/20240102030405/step_3", true, 2, None, Some(3), Some("20240102030405")),
        ("dump|/step3/rank2", false, 2, None, Some(3), None),
        ("dump|/pynative/step3/rank", false, 0, None, Some(3), None),
        ("dump|/graph/step3/proc77", false, 0, None, Some(3), Some("proc77")),
        ("dump|/step3/pid77", false, 0, None, Some(3), Some("pid77")),
        ("dump|/step3/pid77/tensor_data", false, 0, None, Some(3), Some("pid77")),
        ("dump|/step3/20240102030405/2", false, 2, None, Some(3), None),
        ("dump|/step3/20240102030405/2/Net/1/9", true, 2, Some(1), Some(3), None),
        ("dump|/worldsize4_global_rank2/20240102030405/6/graph_1/1/3", true, 2, Some(1), Some(3), Some("20240102030405")),
        ("dump|/step_3/actor_update/step0/rank2", false, 2, Some(6), Some(3), None),
        ("dump/step_9/baseline|/step3/rank2", false, 2, None, Some(3), None),
        ("dump|/Feb03_09-39-51-rank2-726c", true, 2, None, Some(0), Some("02-03_09-39-51-726c")),
        ("dump/lora-rank8-a|", false, 0, None, Some(0), None),
    ];
    for (path, is_recognized, rank, graph, iteration, attempt) in cases {
        let depth = path.split_once('|').unwrap().1.matches('/').count();
        let path = path.replace('|', "");
        let components: Vec<&str> = path.split('/').collect();
        assert_eq!(match_layout(&components).is_some(), is_recognized, "{path}");
        let coordinates =
            match_layout(&components).unwrap_or_else(|| infer_coordinates(&components));
        assert_eq!(
            (
                coordinates.depth,
                coordinates.rank,
                coordinates.graph,
                coordinates.iteration,
                coordinates.attempt.as_deref()
            ),
            (depth, rank, graph, iteration, attempt),
            "{path}"
        );
        // Discovery stops at a recognized directory, so no ancestor may be recognized.
        assert!(
            (1..components.len()).all(|length| match_layout(&components[..length]).is_none()),
            "{path}"
        );
    }
}
