//! The HTTP routes of a diagnosis.

use crate::support::Cli;
use dump_testkit::script::create_scripted_dump;
use serde_json::json;

#[test]
fn the_map_has_at_most_the_requested_number_of_columns() {
    let dump = create_scripted_dump("Abs 1 > 1; @0.1; Softmax 0 -inf > 1 0; @0.2; Log -1 > NaN");
    let server = Cli::default().start_server(&[dump.path()]);
    let route = format!("runs/{}/map", server.wait_until_indexed());
    let cells = json!([[["finite", 0], ["harmless", 1], ["origin", 2]]]);
    assert_eq!(server.get_json(&route)["cells"], cells);
    let cells = json!([[["harmless", 1], ["origin", 2]]]);
    let expected = json!({"ranks": [0], "columns": [[0, 1], [2, 2]], "cells": cells});
    assert_eq!(server.get_json(&format!("{route}?columns=2")), expected);
}
