//! The results of evaluating rules, as data. Only `messages` turns them into text.
//!
//! A rule of type `usize` is an index into the enabled rules.

mod finding;
mod messages;
mod results;
mod skip_reason;

pub use finding::{Cause, Counterpart, Difference, Finding, Trigger};
pub use messages::{
    describe_cause, describe_monitored_zero, describe_skip_reason, describe_trigger,
};
pub use results::{CheckResults, Skip};
pub use skip_reason::SkipReason;
