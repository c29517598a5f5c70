//! The conclusions of a diagnosis, as data.

mod advice;
mod amplification;
mod benign;
mod cause;
mod confidence;
mod gap;

pub use advice::DumpAdvice;
pub use amplification::AmplificationCause;
pub use benign::BenignCause;
pub use cause::{ArithmeticError, ExternalSource, MaskEffect, NonFiniteCause, Overflow};
pub use confidence::Confidence;
pub use gap::Gap;
