//! The client of the server's HTTP API.
//!
//! A function in [`endpoints`] takes a route's path parameters and query, and returns an
//! `Endpoint` that fixes the response type. [`use_resource`] requests it again whenever a run
//! that it names changes, and no endpoint can opt out of that:
//!
//! ```ignore
//! let diagnosis = use_resource(move || Some(endpoints::get_diagnosis(&route.read().run_id)));
//! ```

mod activity;
mod connection;
mod endpoint;
pub mod endpoints;
mod events;
mod loader;
mod paging;
mod paths;
mod request;
mod resource;
mod run_context;

pub use activity::{get_pending_request_count, has_outdated_response};
pub use connection::{is_disconnected, subscribe_to_run_changes};
pub use loader::Loader;
pub use paging::{PagedEndpoint, PagedResponse, select_first_rows};
pub use paths::{StepPath, TensorPath};
pub use request::{ErrorKind, Request, RequestError};
pub use resource::{ApiResource, use_resource};
pub use run_context::{provide_run_resources, use_current_run, use_run_options};
