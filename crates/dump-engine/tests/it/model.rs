//! The diagram of a step, colored by a comparison.

use crate::support::WatchedVolume;
use dump_api::{CompareQuery, ModelColoring, ModelQuery, ModelState, StepId};
use dump_engine::TaskContext;
use dump_testkit::unpack_sharded_dumps;

#[test]
fn divergence_across_parallel_layouts_is_marked_in_the_step_of_each_rank() {
    let volume = WatchedVolume::start(&unpack_sharded_dumps(), 256 << 20);
    volume.wait_until_idle();
    let (catalog, task) = (&volume.catalog, TaskContext::default());
    let query = CompareQuery { reference: "single".to_owned(), ..CompareQuery::default() };
    let comparison = catalog.open_comparison("swapped", &query).unwrap().compare_all_steps(&task);
    let location = comparison.unwrap().first_divergence.unwrap().pair.location;
    let view = ModelQuery { focus: Some(location.tensor_id), ..ModelQuery::default() };
    for rank in [0, 1] {
        let step = StepId { rank, ..location.step_id };
        let [by_error, by_non_finite] =
            [ModelColoring::Error, ModelColoring::NonFinite].map(|coloring| {
                catalog
                    .open_model("swapped", step, coloring, &query, &task)
                    .unwrap()
                    .build_diagram(&view)
            });
        assert_eq!(by_error.nodes[0].call_count, by_non_finite.nodes[0].call_count);
        let focus = by_error.nodes.iter().find(|node| Some(&node.id) == by_error.focus.as_ref());
        assert_eq!(focus.unwrap().mark.state, ModelState::Diverges, "rank {rank}");
    }
}
