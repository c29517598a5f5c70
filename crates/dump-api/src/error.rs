//! The body of every failed request.

use crate::macros::wire;
use dump_core::Message;

wire! {
    /// A stable code for the kind of error.
    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum ErrorCode {
        BadRequest,
        Unauthorized,
        Forbidden,
        NotFound,
        /// The request exceeds a documented limit.
        TooLarge,
        /// A file of the dump could not be read.
        Unreadable,
        /// The limit on concurrent expensive requests is reached. Retry later.
        Busy,
        Internal,
    }

    pub struct ErrorBody {
        pub code: ErrorCode,
        /// The description of the error and its remedy, in English.
        pub message: String,
        /// The translatable form of `message`.
        #[serde(rename = "sentence")]
        pub translatable_message: Message,
    }
}
