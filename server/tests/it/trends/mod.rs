//! The command line and the HTTP routes of rules and trends. dump-analysis tests their verdicts.

mod api;
mod check;
mod fixtures;
mod resource_options;
