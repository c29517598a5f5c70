//! The JSON file that configures what MindSpore dumps.
//!
//! [`validate_dump_config`] validates a config as MindSpore 2.7 does. It returns all diagnostics at once, and the
//! effective [`DumpConfig`]. [`ConfigRequest`] generates a config.

mod common;
mod diagnostic;
mod e2e;
mod iterations;
mod json;
mod json_parser;
mod kernels;
mod lint;
mod node_name;
mod regex;
mod report;
mod request;
mod settings;
mod target;
mod validation;

pub use diagnostic::ConfigDiagnostic;
pub use iterations::Iterations;
pub use json_parser::MAX_CONFIG_BYTES;
pub use kernels::KernelFilter;
pub use node_name::NodeName;
pub use request::ConfigRequest;
pub use settings::{DumpConfig, SavedData, StatisticCategory};
pub use target::{Device, Target};
pub use validation::{CheckedConfig, validate_dump_config};
