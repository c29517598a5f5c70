//! The verdicts of rules and trends, on synthetic and recorded dumps.

mod call_rules;
mod counterparts;
mod fixtures;
mod index_files;
mod invariants;
mod parameter_table;
mod rank_rules;
mod recorded_dumps;
mod rule_files;
mod step_rules;
mod support;
mod timeline_rules;
mod training_curves;
mod trend_queries;
