//! Ascend's memory formats, as maps from a host index to a buffer offset. No value is copied.

mod format;
mod grouped;
mod host_order;
mod mapping;

pub(crate) use format::{DeviceFormat, is_padded};
pub(crate) use host_order::{HostOrderHint, is_channels_last, list_host_orders, map_ordered_shape};
