//! The device formats, and the order of the axes in each.

use super::grouped::map_grouped_weights;
use super::mapping::{DeviceMapping, TILE_LENGTH};
use dump_core::DType;
use dump_core::values::{AxisLayout, AxisMap, TensorLayout, checked_element_count};

/// With `c0` at most this, the product of an axis length and a block size cannot overflow.
const MAX_C0: u64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DeviceFormat {
    Nhwc,
    Hwcn,
    Nc1hwc0,
    Nc1hwc0C04,
    FractalZ,
    FractalNz,
    Ndc1hwc0,
    FractalZ3d,
    C1hwncoc0,
}

/// The relation of one axis of the device buffer to the host axis with the given index.
#[derive(Clone, Copy)]
enum DeviceAxis {
    /// The host index.
    Full(usize),
    /// The host index divided by the block size.
    Outer(usize, u64),
    /// The host index modulo the block size.
    Inner(usize, u64),
}

/// Whether `layout` exposes the tiles of the device `format`, including their padding.
pub(crate) fn is_padded(format: &str, layout: &TensorLayout) -> bool {
    let is_tiled = match DeviceFormat::parse(format) {
        Some(format) => format.is_blocked() && format.could_be_device_shape(&layout.shape),
        None => format.starts_with("FRACTAL") || format.contains("C0"),
    };
    is_tiled && layout.is_row_major()
}

impl DeviceFormat {
    pub fn parse(name: &str) -> Option<Self> {
        Some(match name {
            "NHWC" => Self::Nhwc,
            "HWCN" => Self::Hwcn,
            "NC1HWC0" => Self::Nc1hwc0,
            "NC1HWC0_C04" => Self::Nc1hwc0C04,
            "FRACTAL_Z" | "FracZ" => Self::FractalZ,
            "FRACTAL_NZ" => Self::FractalNz,
            "NDC1HWC0" => Self::Ndc1hwc0,
            "FRACTAL_Z_3D" => Self::FractalZ3d,
            "C1HWNCoC0" => Self::C1hwncoc0,
            _ => return None,
        })
    }

    /// Whether the format splits axes into blocks. The other formats only permute them.
    pub fn is_blocked(self) -> bool {
        !matches!(self, Self::Nhwc | Self::Hwcn)
    }

    /// Returns the size of the innermost block, for use when no device shape specifies it.
    pub fn get_default_c0(self, dtype: DType) -> u64 {
        match dtype.bit_width() {
            _ if self == Self::Nc1hwc0C04 => 4,
            4 => 64,
            8 => 32,
            _ => 16,
        }
    }

    /// Whether `shape` has the form of this format's device shapes.
    pub fn could_be_device_shape(self, shape: &[u64]) -> bool {
        let is_tiled = matches!(shape, [.., TILE_LENGTH, 8 | 16 | 32 | 64]);
        match self {
            Self::Nhwc | Self::Hwcn => shape.len() == 4,
            Self::Nc1hwc0 | Self::Nc1hwc0C04 => shape.len() == 5,
            Self::Ndc1hwc0 | Self::C1hwncoc0 => shape.len() == 6,
            Self::FractalZ | Self::FractalZ3d => shape.len() == 4 && is_tiled,
            Self::FractalNz => shape.len() >= 4 && is_tiled,
        }
    }

    /// Lays out a tensor of `host_shape` with the innermost block size `c0`, or returns `None` if
    /// the format cannot represent it. `group_count` is the number of groups of a convolution.
    pub fn map_host_shape(
        self,
        host_shape: &[u64],
        c0: u64,
        group_count: u64,
    ) -> Option<DeviceMapping> {
        if checked_element_count(host_shape).ok()? == 0 || !(1..=MAX_C0).contains(&c0) {
            return None;
        }
        match (self, host_shape) {
            (Self::FractalZ, _) if group_count > 1 => {
                map_grouped_weights(host_shape.try_into().ok()?, c0, group_count)
            }
            (Self::FractalZ3d, _) if group_count > 1 => None,
            (Self::FractalNz, &[length]) if length == 1 || length % c0 == 0 => {
                Some(DeviceMapping { device_shape: vec![length], axes: AxisLayout::strided([1]) })
            }
            _ => self.map_axes(host_shape, c0),
        }
    }

    fn map_axes(self, host_shape: &[u64], c0: u64) -> Option<DeviceMapping> {
        let (expanded_shape, first_host_axis) = self.expand_shape(host_shape)?;
        let (device_axes, fused_count) = self.list_device_axes(expanded_shape.len(), c0);
        let get_length = |device_axis: &DeviceAxis| match *device_axis {
            DeviceAxis::Full(axis) => expanded_shape[axis],
            DeviceAxis::Outer(axis, block_size) => expanded_shape[axis].div_ceil(block_size),
            DeviceAxis::Inner(_, block_size) => block_size,
        };
        let lengths: Vec<u64> = device_axes.iter().map(get_length).collect();
        checked_element_count(&lengths).ok()?;

        let mut axes = vec![AxisMap::strided(0); expanded_shape.len()];
        let mut stride = 1;
        for (&device_axis, length) in device_axes.iter().zip(&lengths).rev() {
            match device_axis {
                DeviceAxis::Full(axis) => axes[axis].outer = stride,
                DeviceAxis::Outer(axis, block_size) => {
                    axes[axis].block = block_size;
                    axes[axis].outer = stride;
                }
                DeviceAxis::Inner(axis, _) => axes[axis].inner += stride,
            }
            stride *= length;
        }
        let fused_length = lengths[..fused_count].iter().product();
        Some(DeviceMapping {
            device_shape: [&[fused_length], &lengths[fused_count..]].concat(),
            axes: AxisLayout::Axes(axes[first_host_axis..][..host_shape.len()].to_vec()),
        })
    }

    /// Adds the axes of length 1 that the format requires. Also returns the index of the first
    /// original axis in the result.
    fn expand_shape(self, host_shape: &[u64]) -> Option<(Vec<u64>, usize)> {
        match (self, host_shape.len()) {
            (Self::FractalNz, 1) => Some((vec![1, host_shape[0]], 1)),
            (Self::FractalNz, 2..) | (Self::Ndc1hwc0 | Self::FractalZ3d, 5) => {
                Some((host_shape.into(), 0))
            }
            (Self::FractalNz | Self::Ndc1hwc0 | Self::FractalZ3d, _) | (_, 5..) => None,
            (_, 4) => Some((host_shape.into(), 0)),
            (_, ndim) => Some(([&[1], host_shape, &[1; 3][ndim..]].concat(), 1)),
        }
    }

    /// Returns the axes of the buffer, outermost first, and the number of leading axes that the
    /// device shape fuses into one.
    fn list_device_axes(self, ndim: usize, c0: u64) -> (Vec<DeviceAxis>, usize) {
        use DeviceAxis::{Full, Inner, Outer};
        let (n, c, d) = (Full(0), Full(1), Full(2));
        let (h, w) = (Full(ndim - 2), Full(ndim - 1));
        let (n1, n0) = (Outer(0, TILE_LENGTH), Inner(0, TILE_LENGTH));
        let (c1, c_inner) = (Outer(1, c0), Inner(1, c0));
        match self {
            Self::Nhwc => (vec![n, h, w, c], 1),
            Self::Hwcn => (vec![h, w, c, n], 1),
            Self::Nc1hwc0 | Self::Nc1hwc0C04 => (vec![n, c1, h, w, c_inner], 1),
            Self::Ndc1hwc0 => (vec![n, d, c1, h, w, c_inner], 1),
            Self::FractalZ => (vec![c1, h, w, n1, n0, c_inner], 3),
            Self::FractalZ3d => (vec![d, c1, h, w, n1, n0, c_inner], 4),
            // Only the diagonal of each innermost square is data.
            Self::C1hwncoc0 => (vec![c1, h, w, n, c_inner, c_inner], 1),
            Self::FractalNz => {
                let (i, j) = (ndim - 2, ndim - 1);
                let tiles =
                    [Outer(j, c0), Outer(i, TILE_LENGTH), Inner(i, TILE_LENGTH), Inner(j, c0)];
                ((0..i).map(Full).chain(tiles).collect(), 1)
            }
        }
    }
}
