//! Copies tensors and their metadata files from a dump to a [`Writer`](crate::writer::Writer).

pub mod metadata;
pub mod tensor;
