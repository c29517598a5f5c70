//! `diagnose --follow` on a dump that is being written.

use crate::support::Cli;
use dump_testkit::Dump;
use serde_json::Value;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

#[test]
fn follow_ignores_masks_and_exits_at_the_first_origin() {
    let (cli, dump) = (Cli::default(), Dump::default());
    let mut command = cli.build_command();
    command.args(["diagnose", "--follow", "--format", "json"]).arg(dump.path().join("rank_0"));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut String::new()).unwrap();

    let mask = [0.0, f32::NEG_INFINITY];
    for (iteration, input) in [(0, 1.0), (1, -1.0), (2, 1.0)] {
        dump.select_step(0, iteration).write_call(
            "Softmax.Default_Softmax-op0",
            &[&mask],
            &[1.0, 0.0],
        );
        dump.write_call("Log.Default_Log-op0", &[&[input]], &[f32::ln(input)]);
    }
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let origin = ["step_id", "op_type", "kind", "blame"].map(|field| &report["origin"][field]);
    assert_eq!(origin, ["r0-i1", "Log", "nan", "operator"]);
}
