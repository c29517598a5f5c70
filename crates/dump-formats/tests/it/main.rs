//! Tests of dump-formats through its public interface.

mod archive;
mod ascend;
mod capture;
mod corruption;
mod directories;
mod graph;
mod members;
mod monitor;
mod msprobe;
mod names;
mod npy;
mod statistic;
mod support;
mod torch;
mod transformers;
