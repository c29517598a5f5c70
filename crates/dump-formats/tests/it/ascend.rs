//! Containers, device layouts and overflow records. All the fixtures are synthetic.

use crate::support::{create_proptest_config, describe_tensors, read_file};
use dump_core::model::{CallTable, Io, StatsFrom};
use dump_core::values::{Cursor, FileRegion, Moments};
use dump_core::{ReadErrorKind, Stat};
use dump_testkit::ascend::{
    Tensor, Unit, add_attribute, dtype, encode_container, encode_legacy_overflow_record,
    encode_opdebug_file, encode_overflow_record, format::*,
};
use dump_testkit::{encode_f16, encode_npy};
use itertools::Itertools;
use proptest::prelude::*;

pub const CONTAINER_NAME: &str = "Add.Default_Add-op0.2.7.1612439563338020";
pub const OVERFLOW_FILE_NAME: &str = "Opdebug.Node_OpDebug.1.25.1612439563338025";

fn create_range(shape: &[u64]) -> Vec<f32> {
    (0..shape.iter().product::<u64>()).map(|index| index as f32).collect()
}

fn encode_output(tensor: Tensor) -> Vec<u8> {
    encode_container("Default/Add-op0", &[], &[tensor])
}

#[test]
fn reads_a_container_that_was_encoded_byte_by_byte() {
    let bytes = b"\x24\0\0\0\0\0\0\0\x0a\x032.0\x1a\x0b\x08\x01\x10\x02\x1a\x03\x0a\x01\x01\x30\x04\
                  \x22\x0b\x08\x02\x10\x02\x1a\x03\x0a\x01\x02\x28\x04\x32\x03A/b\0\x3c\0\xc0\0\0\x40\x40";
    assert_eq!(
        describe_tensors(CONTAINER_NAME, bytes),
        ["float16 ND [2] [1.0, -2.0]", "float32 ND [1] [3.0]"]
    );
    let slots: Vec<_> = read_file(CONTAINER_NAME, bytes)
        .tensors
        .iter()
        .map(|(record, _)| (record.io, record.slot))
        .collect();
    assert_eq!(slots, [(Io::Input, 0), (Io::Output, 0)]);
    let input = Tensor::from_bytes(dtype::FLOAT16, &[2], encode_f16(&[1.0, -2.0]));
    assert_eq!(encode_container("A/b", &[input], &[Tensor::from_f32(&[1], &[3.0])]), bytes);

    let anonymous = read_file("1234567890123456789", bytes);
    assert_eq!(&anonymous.batch.strings[anonymous.tensors[0].0.op_name], "A/b");
}

#[test]
fn reads_a_bare_header_with_inline_data_and_unpacked_dimensions() {
    let bytes = b"\x0a\x031.0\x1a\x0e\x08\x04\x1a\x04\x08\x01\x08\x02\x2a\x02\x07\x09\x78\x01";
    assert_eq!(describe_tensors(CONTAINER_NAME, bytes), ["uint8 NCHW [1, 2] [7.0, 9.0]"]);
}

#[test]
fn an_invalid_tensor_does_not_affect_the_others() {
    let valid =
        Tensor { data: [1f32.to_le_bytes(), [9; 4]].concat(), ..Tensor::from_f32(&[], &[]) };
    let inputs = [
        Tensor::from_bytes(dtype::STRING, &[1], b"abc".into()),
        Tensor::default(),
        Tensor::from_f32(&[3], &[1.0]),
        Tensor::from_f32(&[1 << 40, 1 << 40], &[1.0]),
        Tensor::from_bytes(dtype::INT4, &[3], vec![0xf1, 0x08]),
    ];
    let mut bytes = encode_container("A", &inputs, &[valid, Tensor::from_f32(&[2], &[1.0, 2.0])]);
    bytes.pop();
    assert_eq!(
        describe_tensors(CONTAINER_NAME, &bytes),
        ["int4 ND [3] [1.0, -1.0, -8.0]", "float32 ND [] [1.0]"]
    );
    let output = read_file(CONTAINER_NAME, &bytes);
    let errors: Vec<_> = output
        .get_errors()
        .iter()
        .map(|error| (error.message.split(':').next().unwrap(), error.kind))
        .collect();
    let expected = [
        ("input.0", ReadErrorKind::Unsupported),
        ("input.2", ReadErrorKind::Corrupt),
        ("input.3", ReadErrorKind::TooLarge),
        ("output.1", ReadErrorKind::Truncated),
    ];
    assert_eq!(errors, expected);
    let stats_sources: Vec<_> =
        output.batch.records.iter().map(|record| record.stats_from).collect();
    assert_eq!(stats_sources, [StatsFrom::Unreadable; 4]);
}

#[test]
fn offsets_match_the_published_ones() {
    type Case = (u64, &'static [u64], &'static [u64], [(&'static [u64], u64); 2]);
    #[rustfmt::skip]
    let cases: [Case; 8] = [
        (NHWC, &[2, 3, 4, 5], &[2, 4, 5, 3], [(&[0, 1, 0, 0], 1), (&[1, 0, 2, 3], 99)]),
        (HWCN, &[2, 3, 4, 5], &[4, 5, 3, 2], [(&[0, 1, 0, 0], 2), (&[1, 0, 2, 3], 79)]),
        (NC1HWC0, &[2, 17, 2, 3], &[2, 2, 2, 3, 16], [(&[0, 1, 0, 1], 17), (&[1, 16, 1, 2], 368)]),
        (FRACTAL_Z, &[18, 17, 2, 3], &[12, 2, 16, 16], [(&[1, 2, 0, 1], 530), (&[17, 16, 1, 2], 5904)]),
        (FRACTAL_NZ, &[2, 18, 35], &[2, 3, 2, 16, 16], [(&[0, 1, 16], 528), (&[1, 17, 34], 2834)]),
        (NDC1HWC0, &[2, 17, 2, 2, 3], &[2, 2, 2, 2, 3, 16], [(&[0, 1, 1, 0, 0], 193), (&[1, 16, 0, 1, 2], 560)]),
        (FRACTAL_Z_3D, &[18, 17, 2, 2, 3], &[24, 2, 16, 16], [(&[1, 2, 1, 0, 0], 6162), (&[17, 16, 0, 1, 2], 5904)]),
        (C1HWNCOC0, &[1, 17, 2, 3], &[2, 2, 3, 1, 16, 16], [(&[0, 1, 0, 1], 273), (&[0, 16, 1, 2], 2816)]),
    ];
    for (format, host, device, offsets) in cases {
        let tensor = Tensor {
            format,
            host_shape: host.into(),
            ..Tensor::from_f32(device, &create_range(device))
        };
        let layout = &read_file(CONTAINER_NAME, encode_output(tensor)).tensors[0].1;
        assert_eq!(layout.shape, host);
        for (index, offset) in offsets {
            assert_eq!(
                layout.axis_layout.compute_offset(index),
                offset,
                "format {format} at {index:?}"
            );
        }
    }
}

/// Creates a tensor whose host shape is `nchw_shape` permuted by `axes`, and whose elements are
/// their row-major positions in that host shape.
fn create_permuted_tensor(
    format: u64,
    nchw_shape: [u64; 4],
    axes: [usize; 4],
    groups: u64,
) -> Tensor {
    let nchw_indices = nchw_shape.map(|length| 0..length).into_iter().multi_cartesian_product();
    let compute_position = |index: Vec<u64>| {
        axes.iter().fold(0, |position, &axis| position * nchw_shape[axis] + index[axis]) as f32
    };
    let values: Vec<f32> = nchw_indices.map(compute_position).collect();
    Tensor {
        host_shape: axes.map(|axis| nchw_shape[axis]).into(),
        ..Tensor::with_device_layout(format, &nchw_shape, groups, &values)
    }
}

#[test]
fn a_host_shape_in_any_original_format_gives_the_host_values() {
    let (nchw, nhwc, hwcn) = ([0, 1, 2, 3], [0, 2, 3, 1], [2, 3, 1, 0]);
    let cases = [
        (NHWC, [2, 4, 4, 4], nhwc, 0, None),
        (NHWC, [2, 4, 4, 4], nchw, 0, Some(NCHW)),
        (NHWC, [2, 3, 4, 5], nchw, 0, Some(NHWC)),
        (HWCN, [3, 3, 3, 3], hwcn, 0, None),
        (NC1HWC0, [2, 4, 4, 4], nchw, 0, None),
        (NC1HWC0, [2, 4, 4, 4], nhwc, 0, Some(NHWC)),
        (NC1HWC0, [2, 17, 2, 3], nhwc, 0, None),
        (FRACTAL_Z, [3, 3, 3, 3], hwcn, 0, Some(HWCN)),
        (FRACTAL_Z, [18, 17, 2, 3], hwcn, 0, None),
        (FRACTAL_Z, [8, 4, 3, 3], hwcn, 2, Some(HWCN)),
    ];
    for (format, nchw_shape, axes, groups, original_format) in cases {
        let tensor = create_permuted_tensor(format, nchw_shape, axes, groups);
        let expected = format!("{:?} {:?}", tensor.host_shape, create_range(&nchw_shape));
        let bytes = encode_output(Tensor { original_format, ..tensor });
        let actual = &describe_tensors(CONTAINER_NAME, bytes)[0];
        assert!(actual.ends_with(&expected), "format {format}, axes {axes:?}: {actual}");
    }
}

#[test]
fn inputs_are_channels_last_if_the_output_is() {
    let image = create_permuted_tensor(NC1HWC0, [3; 4], [0, 2, 3, 1], 0);
    let filter = create_permuted_tensor(FRACTAL_Z, [3; 4], [2, 3, 1, 0], 0);
    let output = Tensor { original_format: Some(NHWC), ..image.clone() };
    let bytes = encode_container("Conv2D", &[image, filter], &[output]);
    let expected = format!("{:?}", create_range(&[3; 4]));
    let tensors = describe_tensors(CONTAINER_NAME, bytes);
    assert_eq!(tensors.iter().filter(|tensor| tensor.ends_with(&expected)).count(), 3);
}

#[test]
fn an_ffts_container_gives_the_slice_of_its_thread() {
    let name = format!("{CONTAINER_NAME}.4.330.1.0");
    let slice = Tensor::from_f32(&[3, 2], &[5.0, 6.0, f32::NAN]);
    let bytes = encode_container("A", &[Tensor::from_f32(&[1], &[7.0])], &[slice]);
    let table = r#"{"threadMode": true, "output_tensor_slice": [
        [[{"lower": 0, "higher": 2}, {"lower": 0, "higher": 2}]],
        [[{"lower": 2, "higher": 3}, {"lower": 0, "higher": 2}]]]}"#;
    let cases = [
        (add_attribute(&bytes, table), "float32 ND [1, 2] [5.0, 6.0]", false),
        (bytes.clone(), "float32 ND [3] [5.0, 6.0, NaN]", true),
    ];
    for (bytes, expected, is_padded) in cases {
        assert_eq!(describe_tensors(&name, &bytes), ["float32 ND [1] [7.0]", expected]);
        let output = read_file(&name, &bytes);
        let record = output.tensors[1].0;
        assert_eq!(&output.batch.strings[record.op_name], "Default_Add-op0_slice1");
        assert_eq!(record.is_padded, is_padded);
    }
    // For any other task type, a short payload is an error.
    assert_eq!(read_file(&format!("{CONTAINER_NAME}.0.330.1.0"), &bytes).get_errors().len(), 1);
}

#[test]
fn the_block_size_comes_from_the_device_shape() {
    let buffer = Tensor::from_f32(&[2, 1, 16, 8], &create_range(&[256]));
    let tensor = Tensor { format: FRACTAL_NZ, host_shape: vec![2, 9], ..buffer };
    assert_eq!(
        read_file(CONTAINER_NAME, encode_output(tensor)).tensors[0]
            .1
            .axis_layout
            .compute_offset(&[1, 8]),
        136
    );
}

#[test]
fn a_host_shape_that_does_not_match_the_buffer_is_ignored() {
    for host_shape in [vec![], vec![u64::MAX, 3, 1, 1], vec![2, 3], vec![0]] {
        let tensor =
            Tensor { host_shape, ..Tensor::with_device_layout(NC1HWC0, &[2, 3, 1, 1], 0, &[]) };
        let tensors = describe_tensors(CONTAINER_NAME, encode_output(tensor));
        assert!(tensors[0].starts_with("float32 NC1HWC0 [2, 1, 1, 1, 16]"), "{tensors:?}");
    }
}

#[test]
fn an_npy_named_with_a_device_format_is_read_by_its_shape_and_length() {
    let name = format!("{CONTAINER_NAME}.output.0.FRACTAL_NZ.npy");
    let device = Tensor::with_device_layout(FRACTAL_NZ, &[2, 2], 0, &[1.0, 2.0, 3.0, 4.0]);
    let build_file = |shape: &[u64], data: &[u8]| encode_npy("<f4", shape, data);
    assert_eq!(
        describe_tensors(&name, build_file(&[2, 2], &device.data)),
        ["float32 FRACTAL_NZ [2, 2] [1.0, 2.0, 3.0, 4.0]"]
    );
    let as_device = describe_tensors(&name, build_file(&device.device_shape, &device.data));
    assert!(as_device[0].starts_with("float32 FRACTAL_NZ [1, 1, 16, 16] [1.0, 2.0, NaN"));
    let as_host = describe_tensors(&name, build_file(&[1, 2], &device.data[..8]));
    assert_eq!(as_host, ["float32 FRACTAL_NZ [1, 2] [1.0, 2.0]"]);
    let truncated = read_file(&name, build_file(&[2, 2], &device.data[..500]));
    assert_eq!(truncated.get_errors()[0].kind, ReadErrorKind::Truncated);

    // Without padding both layouts have the same length. The data is still in device order.
    let unpadded = Tensor::with_device_layout(FRACTAL_NZ, &[16, 32], 0, &create_range(&[512]));
    let expected = format!("float32 FRACTAL_NZ [16, 32] {:?}", create_range(&[512]));
    assert_eq!(describe_tensors(&name, build_file(&[16, 32], &unpadded.data)), [expected]);
}

/// Generates a format, a host shape that it can represent, and a group count.
fn generate_layout() -> impl Strategy<Value = (u64, Vec<u64>, u64)> {
    let formats_4d =
        prop::sample::select(vec![NHWC, HWCN, NC1HWC0, NC1HWC0_C04, FRACTAL_Z, C1HWNCOC0]);
    let formats_5d = prop::sample::select(vec![NDC1HWC0, FRACTAL_Z_3D]);
    let generate_shape = |ndim: std::ops::RangeInclusive<usize>| {
        let lengths = (1..20u64, 1..35u64, 1..3u64, 1..3u64, 1..3u64, ndim);
        lengths.prop_map(|(n, c, d, h, w, ndim)| [n, c, d, h, w][..ndim].to_vec())
    };
    let grouped = (generate_shape(4..=4), 2..7u64).prop_map(|(mut shape, groups)| {
        shape[0] *= groups;
        (FRACTAL_Z, shape, groups)
    });
    let matrices = generate_shape(1..=4).prop_map(|shape| shape.into_iter().rev().collect());
    prop_oneof![
        3 => (formats_4d, generate_shape(1..=4), 0..2u64),
        1 => (formats_5d, generate_shape(5..=5), Just(0)),
        1 => (Just(FRACTAL_NZ), matrices, Just(0)),
        1 => grouped,
    ]
}

proptest! {
    #![proptest_config(create_proptest_config(200))]

    #[test]
    fn each_layout_gives_the_host_values_and_no_padding(
        (format, shape, groups) in generate_layout(),
    ) {
        let values = create_range(&shape);
        let bytes = encode_output(Tensor::with_device_layout(format, &shape, groups, &values));
        let layout = &read_file(CONTAINER_NAME, &bytes).tensors[0].1;
        prop_assert_eq!(&layout.shape, &shape);
        let (mut cursor, mut buffer) = (Cursor::new(&bytes, layout), Vec::new());
        prop_assert_eq!(cursor.read_values::<f32>(0..layout.element_count(), &mut buffer).unwrap(), &values);

        let parts = FileRegion::split([layout]);
        let moments =
            parts.iter().map(|part| Cursor::new(&bytes, &part.layouts[0]).compute_moments(0..part.element_count()).unwrap());
        let stats = moments.fold(Moments::default(), Moments::merge).to_stats();
        let count = values.len() as f64;
        let actual = [Stat::Count, Stat::Nan, Stat::Mean].map(|stat| stats.get(stat).unwrap());
        prop_assert_eq!(actual, [count, 0.0, (count - 1.0) / 2.0]);
    }
}

#[test]
fn overflow_records_are_decoded_in_every_form() {
    let json = format!("{OVERFLOW_FILE_NAME}.output.0.json");
    let encode_legacy = |unit, status| encode_legacy_overflow_record(unit, 2, 7, status);
    let cases = [
        (
            OVERFLOW_FILE_NAME.into(),
            encode_opdebug_file(encode_legacy(Unit::AiCore, 0x420)),
            "AI Core: floating-point overflow, overflow in the matrix accumulator (status 0x420)",
        ),
        (
            OVERFLOW_FILE_NAME.into(),
            encode_opdebug_file(encode_legacy(Unit::DhaAtomicAdd, 11 << 8)),
            "DHA Atomic Add: the source is NaN (status 0xb00)",
        ),
        (
            format!("{OVERFLOW_FILE_NAME}.output.0.ND.npy"),
            encode_npy("|u1", &[2048], &encode_legacy(Unit::L2AtomicAdd, 2 << 16)),
            "L2 Atomic Add: underflow (status 0x20000)",
        ),
        (
            format!("{OVERFLOW_FILE_NAME}.4.330.0.0"),
            encode_opdebug_file(encode_overflow_record(2, 7, [0, 32, 0, 1])),
            "AIV: overflow (status 0x0 0x20 0x0 0x1)",
        ),
        (
            json.clone(),
            br#"{"DHA Atomic Add": {"stream_id": 0, "task_id": 0, "status": 0},
                 "AI Core": {"stream_id": 7, "task_id": 2, "pc_start": "0x10", "status": 1}}"#.into(),
            "AI Core: overflow of an unknown kind (status 0x1)",
        ),
        (
            json,
            br#"{"acc_list": {"acc_type": "AIC", "data": {"stream_id": 7, "task_id": 2, "status": 32}}}"#.into(),
            "AIC: overflow (status 0x20)",
        ),
    ];
    for (name, bytes, description) in cases {
        let decoded = read_file(&name, bytes);
        assert_eq!(
            (decoded.tensors.len(), decoded.batch.records.len(), decoded.get_errors()),
            (0, 0, vec![])
        );
        assert_eq!(decoded.batch.overflows[0].candidate_ids, [(2, 7), (1, 25)]);

        // The ids in the record take precedence over those in the file name.
        let mut batch = decoded.batch;
        for name in ["Mul.Mul-op1.1.25.1612439563338024", CONTAINER_NAME] {
            let mut call = read_file(name, encode_output(Tensor::from_f32(&[], &[1.0])));
            call.batch.records.push(call.tensors[0].0);
            batch.append(call.batch);
        }
        let table = CallTable::assemble(batch, None).0;
        let marked: Vec<_> = table.calls().map(|call| (call.op_type(), call.overflow())).collect();
        assert_eq!(marked, [("Add", Some(description)), ("Mul", None)]);
    }
}
