//! The order of a host shape's axes, which a container often does not record.

use super::format::DeviceFormat;
use super::mapping::DeviceMapping;
use dump_core::values::AxisLayout;
use std::sync::Arc;

/// The orders that [`DeviceFormat::map_host_shape`] expects.
const CHANNELS_FIRST: [&str; 2] = ["NCHW", "NCDHW"];
const CHANNELS_LAST_ACTIVATIONS: [&str; 2] = ["NHWC", "NDHWC"];
const CHANNELS_LAST_WEIGHTS: [&str; 2] = ["HWCN", "DHWCN"];

/// What a container records about the order of one tensor's host shape.
#[derive(Clone, Copy)]
pub(crate) struct HostOrderHint<'a> {
    /// The tensor's original format. Only an output can have one.
    pub original_format: Option<&'a str>,
    /// Whether any tensor of the call has a channels-last original format.
    pub is_call_channels_last: bool,
}

pub(crate) fn is_channels_last(format_name: &str) -> bool {
    CHANNELS_LAST_ACTIVATIONS.contains(&format_name) || CHANNELS_LAST_WEIGHTS.contains(&format_name)
}

/// Lists the orders that the host shape of a tensor in `format` can have, the most likely first.
pub(crate) fn list_host_orders(format: DeviceFormat, hint: HostOrderHint<'_>) -> Vec<&str> {
    let mut orders = [CHANNELS_LAST_ACTIVATIONS, CHANNELS_LAST_WEIGHTS, CHANNELS_FIRST];
    match format {
        // This format tiles the last two axes, whatever they mean.
        DeviceFormat::FractalNz => return CHANNELS_FIRST[..1].into(),
        DeviceFormat::Hwcn | DeviceFormat::FractalZ | DeviceFormat::FractalZ3d => orders.swap(0, 1),
        _ => {}
    }
    // A tensor in an unblocked format is usually in its original one.
    if format.is_blocked() && !hint.is_call_channels_last {
        orders.rotate_right(1);
    }
    let is_known = |order: &&str| orders.as_flattened().contains(order);
    let recorded_order = hint.original_format.into_iter().filter(is_known);
    recorded_order.chain(orders.into_iter().flatten()).collect()
}

/// Like [`DeviceFormat::map_host_shape`], for a `host_shape` whose axes are in `order`.
pub(crate) fn map_ordered_shape(
    format: DeviceFormat,
    order: &str,
    host_shape: &[u64],
    c0: u64,
    group_count: u64,
) -> Option<DeviceMapping> {
    if CHANNELS_FIRST.contains(&order) {
        return format.map_host_shape(host_shape, c0, group_count);
    }
    if order.len() != host_shape.len() {
        return None;
    }
    let standard_order = CHANNELS_FIRST.into_iter().find(|name| name.len() == order.len())?;
    let locate_axes = |names: &str, within: &str| -> Option<Vec<usize>> {
        names.chars().map(|name| within.find(name)).collect()
    };
    let host_axes = locate_axes(standard_order, order)?;
    let standard_shape: Vec<u64> = host_axes.iter().map(|&axis| host_shape[axis]).collect();
    let mapping = format.map_host_shape(&standard_shape, c0, group_count)?;
    let axes = match mapping.axes {
        AxisLayout::Axes(axes) => {
            let standard_axes = locate_axes(order, standard_order)?;
            AxisLayout::Axes(standard_axes.into_iter().map(|axis| axes[axis]).collect())
        }
        // Only 4-D grouped weights have such a layout.
        AxisLayout::Mapped { offset, span } => {
            let host_axes: [usize; 4] = host_axes.try_into().ok()?;
            let compute_offset = move |index: &[u64]| offset(&host_axes.map(|axis| index[axis]));
            AxisLayout::Mapped { offset: Arc::new(compute_offset), span }
        }
    };
    Some(DeviceMapping { axes, ..mapping })
}
