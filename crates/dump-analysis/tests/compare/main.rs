//! The verdicts of `dump_analysis::compare`.

mod amplification;
mod causes;
mod collectives;
mod consequences;
mod edge_cases;
mod fixtures;
mod harness;
mod layouts;
mod loss_scales;
mod matching;
mod options;
mod parallel_job;
mod partial_dumps;
mod ports;
mod random_graphs;
mod recorded_dumps;
mod report;
mod rounding;
mod verdicts;
