//! Checks rules over a whole run: vanishing gradients, dead activations, spikes and so on.
//!
//! | Module | Responsibility |
//! |---|---|
//! | `config` | Parses a rules file, merged over `defaults.toml` |
//! | `evaluation` | Applies each rule to the statistics and, where necessary, the values |
//! | `findings` | The results of the evaluation as data, and their text |
//! | `report` | Reduces the findings of all tensors and ranks to a few hits |
//!
//! To add a condition on one step, extend `Quantity` and `RuleSettings`. To add a criterion over
//! the whole run, extend `Criterion` and `RuleSettings`. The compiler finds the remaining matches.

mod config;
mod evaluation;
mod findings;
mod pipeline;
mod report;

pub use config::{RuleFileError, Rules};
pub use pipeline::{CheckLimits, check_rules};
