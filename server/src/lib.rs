//! The `dumpscope` command, which the binary and the Python package both run. Each subcommand and
//! route parses its arguments, calls [`dump_engine::Engine`] and renders the result. No decision
//! about a dump is made here.
//!
//! | Module | Responsibility |
//! |---|---|
//! | `cli`, `options`, `commands` | Parse the command line, and call the engine |
//! | `render`, `terminal` | Print reports as text |
//! | `web` | Assemble the HTTP server |
//! | `routes` | The API's handlers |
//! | `auth` | Check the host, the origin and the token |
//! | `http` | The state, errors and extractors that handlers share |

mod auth;
mod cli;
mod commands;
mod demo;
mod http;
mod input_files;
mod options;
mod render;
mod report;
mod routes;
mod terminal;
mod web;

pub use cli::{build_command, run_command_line};
pub use demo::unpack_demo;
pub use input_files::{read_name_map, read_rules};
pub use options::GlobalOptions;
pub use report::Language;
pub use report::analyses::{
    AnalysisReport, ComparisonReport, DiagnosisReport, RuleReport, VerificationReport,
};
