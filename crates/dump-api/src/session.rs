//! How the caller is authenticated.

use crate::macros::wire;

wire! {
    pub struct Session {
        /// False for a user who needs no token.
        pub can_log_out: bool,
    }
}
