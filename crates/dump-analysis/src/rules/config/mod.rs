//! Rules, and the TOML file that defines them.

mod condition;
mod parser;
mod rule;
mod rule_set;
mod scope;
mod setting_values;
mod settings;

pub use condition::{Comparison, Condition, Quantity};
pub use parser::RuleFileError;
pub use rule::{Criterion, Invariant, Rule};
pub use rule_set::Rules;
