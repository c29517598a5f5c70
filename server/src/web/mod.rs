//! Assembles the HTTP server from the API, the dashboard, the metrics and access control.

mod api;
#[cfg(feature = "dashboard")]
mod assets;
pub mod listener;
mod metrics;
#[cfg(feature = "dashboard")]
mod preload;
mod router;
