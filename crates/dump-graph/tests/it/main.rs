//! Each test links a small or a real dump, and reads the links as text.

mod fingerprints;
mod graphs;
mod msprobe;
mod support;
