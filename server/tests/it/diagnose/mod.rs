//! `dumpscope diagnose` and its HTTP routes. The verdicts are tested in dump-analysis.

mod command;
mod follow;
mod routes;
