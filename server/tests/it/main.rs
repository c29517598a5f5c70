//! Tests of the real binary, through its command line and over HTTP.

mod api;
mod ascend;
mod calls;
mod cli_reference;
mod compare;
mod completions;
mod config;
mod config_oracle;
mod diagnose;
mod discovery;
mod docs;
mod element_orders;
mod extract;
mod index;
mod layouts;
mod msprobe;
mod operation;
mod reports;
mod show;
mod snapshots;
mod stats;
mod support;
mod trends;
mod usage;
mod volumes;
