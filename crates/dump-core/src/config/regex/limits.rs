//! The size limit of patterns.

use crate::message;
use crate::message::Message;

/// The maximum number of states in all patterns of one config. It is libstdc++'s limit for one.
pub(in crate::config) const MAX_STATES: usize = 100_000;

pub(super) fn create_size_error() -> Message {
    message!(
        "config.regex_too_large",
        "The patterns are too large: the limit is %{limit} steps. Use * in place of large counts.",
        limit = MAX_STATES
    )
}
