//! The result of laying out a host tensor in a device format.

use dump_core::values::{AxisLayout, TensorLayout};

/// The length of the side of the matrix unit's tile that does not depend on the dtype.
pub(super) const TILE_LENGTH: u64 = 16;

/// Maps the indices of a host tensor to offsets in its device buffer.
pub(crate) struct DeviceMapping {
    /// The shape of the buffer, including padding.
    pub device_shape: Vec<u64>,
    pub axes: AxisLayout,
}

impl DeviceMapping {
    /// Returns the layout that presents the buffer `device` as a tensor of `host_shape`.
    pub fn into_host_view(self, device: &TensorLayout, host_shape: Vec<u64>) -> TensorLayout {
        TensorLayout { shape: host_shape, axis_layout: self.axes, ..*device }
    }
}
