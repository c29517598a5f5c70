//! The URL as a typed signal, and navigation.
//!
//! The layout's pickers and the current screen read the same [`Route`]. Nested routes, as in
//! `leptos_router`, would hide a screen's parameters from the layout.

mod history;
mod query_state;
mod route;
mod screen;
mod urls;

pub use history::{get_current_route, listen_for_navigation, navigate_to, use_route};
pub use query_state::{QueryState, use_query_state};
pub use route::Route;
pub use screen::Screen;
pub use urls::*;
