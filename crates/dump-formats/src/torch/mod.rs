//! The files of `torch.save`: a zip archive of a pickle and the raw values of its tensors.

mod archive;
mod containers;
mod pickle;
mod tensor;

pub(crate) use archive::{list_members, read_layout};
