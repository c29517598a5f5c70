//! The verdicts of all commands on incomplete dumps, and on jobs that ran more than once.

mod cuts;
mod executions;
mod gaps;
#[expect(dead_code, reason = "shared with the tests in `it`, which use all of it")]
#[path = "../it/support.rs"]
mod support;
mod verdicts;
