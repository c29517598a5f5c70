//! A step: one iteration of one rank, with the calls of all its graphs in execution order.

mod loaded_step;
mod step_loader;
mod table_loader;

pub use loaded_step::Step;
pub use step_loader::StepLoader;
pub(crate) use table_loader::TableLoader;
