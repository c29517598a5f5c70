//! Renders [`findings`](super::findings) as text. Every `diagnosis.*` message is defined here.
//!
//! The translations are in `frontend/locales/messages`, by id.

mod advice;
mod amplification;
mod benign;
mod cause;
mod fusion;
mod gap;

pub use advice::render_advice;
pub use amplification::render_amplification;
pub use benign::render_benign_cause;
pub use cause::render_cause;
pub use fusion::render_inner_cause;
pub use gap::render_gap;
