//! Ascend containers and overflow records. No real sample is public, so these follow the
//! description of the format.

use crate::encoding::encode_f32;

/// CANN's format codes.
pub mod format {
    pub const NCHW: u64 = 0;
    pub const NHWC: u64 = 1;
    pub const ND: u64 = 2;
    pub const NC1HWC0: u64 = 3;
    pub const FRACTAL_Z: u64 = 4;
    pub const NC1HWC0_C04: u64 = 12;
    pub const HWCN: u64 = 16;
    pub const C1HWNCOC0: u64 = 25;
    pub const FRACTAL_NZ: u64 = 29;
    pub const NDC1HWC0: u64 = 32;
    pub const FRACTAL_Z_3D: u64 = 33;
}

/// CANN's dtype codes.
pub mod dtype {
    pub const FLOAT32: u64 = 1;
    pub const FLOAT16: u64 = 2;
    pub const UINT8: u64 = 4;
    pub const STRING: u64 = 13;
    pub const INT4: u64 = 28;
}

/// One input or output of a container.
#[derive(Clone, Debug, Default)]
pub struct Tensor {
    pub dtype: u64,
    pub format: u64,
    pub device_shape: Vec<u64>,
    pub host_shape: Vec<u64>,
    /// The format of `host_shape`. Only an output records it.
    pub original_format: Option<u64>,
    pub groups: u64,
    pub data: Vec<u8>,
}

impl Tensor {
    /// A row-major tensor.
    pub fn from_bytes(dtype: u64, shape: &[u64], data: Vec<u8>) -> Self {
        Self { dtype, format: format::ND, device_shape: shape.into(), data, ..Self::default() }
    }

    pub fn from_f32(shape: &[u64], values: &[f32]) -> Self {
        Self::from_bytes(dtype::FLOAT32, shape, encode_f32(values))
    }

    /// Converts row-major `values` to the device layout `format`, with NaN in the padding.
    pub fn with_device_layout(
        format: u64,
        host_shape: &[u64],
        groups: u64,
        values: &[f32],
    ) -> Self {
        let locate = |index: &[u64]| compute_device_index(format, host_shape, groups, index);
        let device_shape = locate(&vec![0; host_shape.len()]).0;
        let mut buffer = vec![f32::NAN; device_shape.iter().product::<u64>() as usize];
        for (position, &value) in values.iter().enumerate() {
            let get_axis_index = |axis: usize| {
                position as u64 / host_shape[axis + 1..].iter().product::<u64>() % host_shape[axis]
            };
            let index = locate(&(0..host_shape.len()).map(get_axis_index).collect::<Vec<_>>()).1;
            let offset = index.iter().zip(&device_shape).fold(0, |sum, (i, len)| sum * len + i);
            buffer[offset as usize] = value;
        }
        Self {
            format,
            host_shape: host_shape.into(),
            groups,
            ..Self::from_f32(&device_shape, &buffer)
        }
    }

    /// Encodes the protobuf message. `size_field` is 5 in an input and 6 in an output, and the
    /// subsequent fields are numbered from it.
    fn encode_message(&self, size_field: u64) -> Vec<u8> {
        let encode_shape = |field: u64, dims: &[u64]| {
            let dims: Vec<u8> = dims.iter().flat_map(|&len| encode_varint(len)).collect();
            if dims.is_empty() {
                vec![]
            } else {
                encode_delimited_field(field, &encode_delimited_field(1, &dims))
            }
        };
        let fields = [
            encode_varint_field(1, self.dtype),
            encode_varint_field(2, self.format),
            encode_shape(3, &self.device_shape),
            self.original_format
                .map(|format| encode_delimited_field(4, &encode_varint_field(4, format)))
                .unwrap_or_default(),
            encode_varint_field(size_field, self.data.len() as u64),
            encode_shape(size_field + 1, &self.host_shape),
            encode_varint_field(size_field + 2, self.groups),
        ];
        fields.concat()
    }
}

/// Returns the device shape and the device index of a host `index`, for a block size of 16.
fn compute_device_index(
    format: u64,
    shape: &[u64],
    groups: u64,
    index: &[u64],
) -> (Vec<u64>, Vec<u64>) {
    use format::*;
    let count_blocks = |len: u64| len.div_ceil(16);
    match (format, shape, index) {
        (FRACTAL_NZ, &[ref batch @ .., rows, columns], &[ref batch_index @ .., i, j]) => (
            [batch, &[count_blocks(columns), count_blocks(rows), 16, 16]].concat(),
            [batch_index, &[j / 16, i / 16, i % 16, j % 16]].concat(),
        ),
        (FRACTAL_NZ, &[len], &[j]) if len == 1 || len.is_multiple_of(16) => (vec![len], vec![j]),
        (FRACTAL_NZ, &[len], &[j]) => compute_device_index(format, &[1, len], groups, &[0, j]),
        (_, &[ns, cs, hs, ws], &[n, c, h, w]) => match format {
            NHWC => (vec![ns, hs, ws, cs], vec![n, h, w, c]),
            HWCN => (vec![hs, ws, cs, ns], vec![h, w, c, n]),
            NC1HWC0 => (vec![ns, count_blocks(cs), hs, ws, 16], vec![n, c / 16, h, w, c % 16]),
            NC1HWC0_C04 => (vec![ns, cs.div_ceil(4), hs, ws, 4], vec![n, c / 4, h, w, c % 4]),
            C1HWNCOC0 => {
                (vec![count_blocks(cs), hs, ws, ns, 16, 16], vec![c / 16, h, w, n, c % 16, c % 16])
            }
            FRACTAL_Z if groups > 1 => {
                let group_filters = ns / groups;
                let fills_blocks = |merge_factor: &u64| {
                    (merge_factor * cs).is_multiple_of(16)
                        && (merge_factor * group_filters).is_multiple_of(16)
                };
                let merge_factor = (1..groups).find(fills_blocks).unwrap_or(groups);
                let group = n / group_filters;
                let (ci, co) = (
                    group % merge_factor * cs + c,
                    group % merge_factor * group_filters + n % group_filters,
                );
                let row = ((group / merge_factor * count_blocks(merge_factor * cs) + ci / 16) * hs
                    + h)
                    * ws
                    + w;
                let rows =
                    groups.div_ceil(merge_factor) * count_blocks(merge_factor * cs) * hs * ws;
                (
                    vec![rows, count_blocks(merge_factor * group_filters), 16, 16],
                    vec![row, co / 16, co % 16, ci % 16],
                )
            }
            FRACTAL_Z => (
                vec![count_blocks(cs) * hs * ws, count_blocks(ns), 16, 16],
                vec![(c / 16 * hs + h) * ws + w, n / 16, n % 16, c % 16],
            ),
            _ => panic!("format {format} is not for 4 dimensions"),
        },
        (NDC1HWC0, &[ns, cs, ds, hs, ws], &[n, c, d, h, w]) => {
            (vec![ns, ds, count_blocks(cs), hs, ws, 16], vec![n, d, c / 16, h, w, c % 16])
        }
        (FRACTAL_Z_3D, &[ns, cs, ds, hs, ws], &[n, c, d, h, w]) => (
            vec![ds * count_blocks(cs) * hs * ws, count_blocks(ns), 16, 16],
            vec![((d * count_blocks(cs) + c / 16) * hs + h) * ws + w, n / 16, n % 16, c % 16],
        ),
        _ => {
            let (ones, zeros) = (vec![1; 3 - shape.len()], vec![0; 3 - shape.len()]);
            let (shape, index) = ([&[1], shape, &ones].concat(), [&[0], index, &zeros].concat());
            compute_device_index(format, &shape, groups, &index)
        }
    }
}

/// Encodes the file of one call of the operator whose full name is `op_name`.
pub fn encode_container(op_name: &str, inputs: &[Tensor], outputs: &[Tensor]) -> Vec<u8> {
    let mut header = encode_delimited_field(1, b"2.0");
    header.extend(
        outputs.iter().flat_map(|output| encode_delimited_field(3, &output.encode_message(6))),
    );
    header.extend(
        inputs.iter().flat_map(|input| encode_delimited_field(4, &input.encode_message(5))),
    );
    header.extend(encode_delimited_field(6, op_name.as_bytes()));
    let mut file = [&(header.len() as u64).to_le_bytes()[..], &header].concat();
    inputs.iter().chain(outputs).for_each(|tensor| file.extend_from_slice(&tensor.data));
    file
}

/// Adds an attribute with `value` to the header of `container`.
pub fn add_attribute(container: &[u8], value: &str) -> Vec<u8> {
    let (length, content) = container.split_first_chunk().unwrap();
    let attribute = encode_delimited_field(7, &encode_delimited_field(2, value.as_bytes()));
    let length = u64::from_le_bytes(*length) + attribute.len() as u64;
    [&length.to_le_bytes(), &*attribute, content].concat()
}

/// The units that can report an overflow in the older record.
#[derive(Clone, Copy, Debug)]
pub enum Unit {
    DhaAtomicAdd,
    L2AtomicAdd,
    AiCore,
}

/// The older, 2048-byte overflow record.
pub fn encode_legacy_overflow_record(unit: Unit, task: u64, stream: u64, status: u64) -> Vec<u8> {
    let (info_offset, status_offset) = [(0, 512), (128, 768), (256, 1040)][unit as usize];
    let mut record = vec![0; 2048];
    for (offset, value) in
        [(info_offset + 8, stream), (info_offset + 16, task), (status_offset, status)]
    {
        record[offset..offset + 8].copy_from_slice(&value.to_le_bytes());
    }
    record
}

/// The newer overflow record, as a vector core writes it.
pub fn encode_overflow_record(task: u64, stream: u64, status: [u64; 4]) -> Vec<u8> {
    let ids = [1, stream, task, 0, 65535, 65535, 0x1000, 0x2000, 3, 4];
    let data: Vec<u8> = ids.into_iter().chain(status).flat_map(u64::to_le_bytes).collect();
    let header = [0x5a5a_5a5a, 1, 1, 1, 0, data.len() as u32];
    header.into_iter().flat_map(u32::to_le_bytes).chain(data).collect()
}

/// Encodes the `Opdebug` file that contains `record`.
pub fn encode_opdebug_file(record: Vec<u8>) -> Vec<u8> {
    encode_container(
        "Node_OpDebug",
        &[],
        &[Tensor::from_bytes(dtype::UINT8, &[record.len() as u64], record)],
    )
}

fn encode_varint(value: u64) -> Vec<u8> {
    match value >> 7 {
        0 => vec![value as u8],
        high => [vec![value as u8 | 0x80], encode_varint(high)].concat(),
    }
}

/// Encodes a varint field. Protobuf omits a field whose value is zero.
fn encode_varint_field(field: u64, value: u64) -> Vec<u8> {
    if value == 0 { vec![] } else { [encode_varint(field << 3), encode_varint(value)].concat() }
}

fn encode_delimited_field(field: u64, bytes: &[u8]) -> Vec<u8> {
    [&encode_varint(field << 3 | 2), &encode_varint(bytes.len() as u64), bytes].concat()
}
