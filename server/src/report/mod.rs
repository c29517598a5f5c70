//! The reports of `diagnose`, `compare`, `verify` and `check`.
//!
//! Each is worded once, as a `Document` of messages. `terminal` prints a document as the `table`
//! format, and `html` renders it as one self-contained file, with the charts of `pages`.

pub mod analyses;
mod charts;
pub mod check;
pub mod comparison;
pub mod diagnosis;
mod diagnosis_tables;
mod divergence;
mod document;
mod html;
mod language;
mod layouts;
pub mod pages;
mod phrases;
mod terminal;
pub mod verification;

pub use language::Language;
pub use terminal::write_document;
