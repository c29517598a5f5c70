//! Replays of calls whose results come from an independent float32 emulation of a device.

mod accelerators;
mod arguments;
mod detection;
mod device;
mod kernels;
mod large_tensors;
mod workloads;
