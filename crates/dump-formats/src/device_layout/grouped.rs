//! FRACTAL_Z for the weights of a grouped convolution, which packs several groups into each tile.

use super::mapping::{DeviceMapping, TILE_LENGTH};
use dump_core::values::{AxisLayout, checked_element_count};
use num_integer::{gcd, lcm};
use std::sync::Arc;

/// `host_shape` is the total filters, the channels per group, the height and the width, all > 0.
pub(super) fn map_grouped_weights(
    host_shape: [u64; 4],
    c0: u64,
    group_count: u64,
) -> Option<DeviceMapping> {
    let [total_filters, channels, height, width] = host_shape;
    if !total_filters.is_multiple_of(group_count) {
        return None;
    }
    let filters = total_filters / group_count;
    // A pack is the smallest number of groups that fills whole blocks of channels and of filters.
    let pack_size =
        lcm(c0 / gcd(channels, c0), TILE_LENGTH / gcd(filters, TILE_LENGTH)).min(group_count);
    let c1 = (pack_size * channels).div_ceil(c0);
    let n1 = (pack_size * filters).div_ceil(TILE_LENGTH);
    let pack_count = group_count.div_ceil(pack_size);
    let span = checked_element_count(&[pack_count, c1, height, width, n1, TILE_LENGTH, c0]).ok()?;

    let compute_offset = move |index: &[u64]| {
        let (group, h, w) = (index[0] / filters, index[2], index[3]);
        let channel = group % pack_size * channels + index[1];
        let filter = group % pack_size * filters + index[0] % filters;
        let tile_row = ((group / pack_size * c1 + channel / c0) * height + h) * width + w;
        (tile_row * n1 * TILE_LENGTH + filter) * c0 + channel % c0
    };
    Some(DeviceMapping {
        device_shape: vec![pack_count * c1 * height * width, n1, TILE_LENGTH, c0],
        axes: AxisLayout::Mapped { offset: Arc::new(compute_offset), span },
    })
}
