//! Wrappers around browser APIs.

mod dom;
mod keyboard;
mod session_history;
mod timers;

pub use dom::*;
pub use keyboard::*;
pub use session_history::{
    HistoryMode, cancel_history_writes, reload_page, schedule_history_write,
};
pub use timers::*;
