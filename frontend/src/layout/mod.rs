//! The header and dialogs around the current screen.

mod app;
mod breadcrumb;
mod clipboard;
mod connection_status;
mod header;
mod help_dialog;
mod screen_container;
mod search_dialog;
mod shortcuts;
mod step_navigation;
mod tabs;
mod theme;
mod visited_routes;

pub use app::render_app;
