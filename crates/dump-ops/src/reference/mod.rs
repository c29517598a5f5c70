//! The reference kernels, with one file for each family. The table attaches them to operators.
//!
//! A kernel reads its [`Arguments`](arguments::Arguments) and returns the expected outputs as lazy
//! arrays. It must read every argument that affects the result: a call with any other argument is
//! unsupported.

pub mod activations;
pub mod arguments;
pub mod attention;
pub mod collectives;
pub mod convolution;
pub mod einsum;
pub mod elementwise;
pub mod indexing;
pub mod kernel;
pub mod layout;
pub mod losses;
pub mod normalization;
pub mod optimizers;
pub mod products;
pub mod recorded_call;
pub mod reductions;
pub mod resampling;
