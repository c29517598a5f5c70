//! The files that Ascend devices write: tensor containers and overflow records.

mod container;
mod header;
mod overflow;
mod overflow_status;
mod thread_slice;

pub(crate) use container::ContainerReader;
pub(crate) use overflow::OverflowReader;
