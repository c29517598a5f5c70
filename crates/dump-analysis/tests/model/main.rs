//! The diagram of a step, on recorded models and on scripted dumps.

mod geometry;
mod marks;
mod structure;
mod support;
