//! The magnitudes of a step's tensors.

use crate::support::Fixture;
use dump_api::TableQuery;
use dump_testkit::script::create_scripted_dump;
use itertools::Itertools;

#[test]
fn a_reported_tensor_with_an_infinite_extreme_has_no_magnitude() {
    let dump = create_scripted_dump("Torch.exp.0.forward -3 99 > 0 inf");
    let fixture = Fixture::new();
    let run = fixture.engine.list_runs(&fixture.open_volume(dump.path())).remove(0);
    let step = run.open_step(run.get_detail().first_step.unwrap(), &fixture.task).unwrap();
    let points = step.get_profile(&TableQuery::default()).unwrap().points;
    let actual = points.iter().map(|point| (point.magnitude, point.non_finite.pos_inf));
    assert_eq!(actual.collect_vec(), [(Some(99.0), false), (None, true)]);
}
