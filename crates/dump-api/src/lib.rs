//! The request and response types, shared by the server, the CLI's JSON output and the dashboard.
//!
//! A renamed field is therefore a compile error in each of them. This crate has no logic beyond
//! conversion and formatting, and does not know files, HTTP or screens.

mod call;
mod check;
mod compare;
mod config;
mod diagnosis;
mod error;
mod float;
mod layout;
mod location;
mod macros;
mod model;
mod page;
mod run;
mod session;
mod source;
mod table;
mod tensor;
mod trend;
mod verify;

pub use call::*;
pub use check::*;
pub use compare::*;
pub use config::*;
pub use diagnosis::*;
pub use dump_core::model::StepId;
pub use dump_core::{Message, message};
pub use error::*;
pub use float::*;
pub use layout::*;
pub use location::*;
pub use model::*;
pub use page::*;
pub use run::*;
pub use session::*;
pub use source::*;
pub use table::*;
pub use tensor::*;
pub use trend::*;
pub use verify::*;
