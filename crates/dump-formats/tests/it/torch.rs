//! `.pt` files: a recorded one, and synthetic ones that follow the format's description.

use crate::support::{create_proptest_config, read_file};
use dump_core::values::Cursor;
use dump_core::{DType, ReadErrorKind};
use proptest::prelude::*;
use std::io::Write;
use zip::write::{SimpleFileOptions, ZipWriter};

const RECORDED_FILE: &[u8] = include_bytes!("../fixtures/msprobe/weight.pt");

fn load_tensor(file: &[u8]) -> Result<(DType, Vec<u64>, Vec<f64>), ReadErrorKind> {
    let (output, file) = (read_file("dump_tensor_data/x.pt", file), file.to_vec());
    let Some((_, layout)) = output.tensors.first() else { return Err(output.get_errors()[0].kind) };
    let (mut cursor, mut buffer) = (Cursor::new(&file, layout), Vec::new());
    let values =
        cursor.read_values(0..layout.element_count().min(100), &mut buffer).unwrap().to_vec();
    Ok((layout.dtype, layout.shape.clone(), values))
}

fn encode_archive(pickle: &[u8], values: &[u8], is_zip64: bool) -> Vec<u8> {
    let mut zip = ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, bytes) in [("x/data.pkl", pickle), ("x/data/0", values)] {
        zip.start_file(name, options.large_file(is_zip64)).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Encodes a tensor as opcodes. A `dtype` that starts in lower case has no storage class.
fn encode_tensor(dtype: &str, storage_offset: u64, shape: &[u64], strides: &[u64]) -> Vec<u8> {
    let encode_long = |number: &u64| [&b"\x8a\x08"[..], &number.to_le_bytes()].concat();
    let encode_tuple = |numbers: &[u64]| {
        [b"(", &*numbers.iter().flat_map(encode_long).collect::<Vec<_>>(), b"t"].concat()
    };
    let (version, class, dtype_argument) = if dtype.starts_with(char::is_lowercase) {
        (3, "Untyped", format!("ctorch\n{dtype}\n"))
    } else {
        (2, dtype, String::new())
    };
    let prefix = format!(
        "ctorch._utils\n_rebuild_tensor_v{version}\n((X\x07\0\0\0storagectorch\n{class}Storage\n\
         X\x01\0\0\x000X\x03\0\0\0cpuK\x06tQ"
    );
    let hooks = b"\x89ccollections\nOrderedDict\n)R";
    [
        prefix.as_bytes(),
        &encode_long(&storage_offset),
        &encode_tuple(shape),
        &encode_tuple(strides),
        hooks,
        dtype_argument.as_bytes(),
        b"tR",
    ]
    .concat()
}

fn encode_file(opcodes: &[u8], values: &[u8]) -> Vec<u8> {
    encode_archive(&[b"\x80\x02", opcodes, b"."].concat(), values, false)
}

#[test]
fn a_real_file_has_the_values_that_numpy_computed() {
    let (dtype, shape, values) = load_tensor(RECORDED_FILE).unwrap();
    assert_eq!((dtype, shape), (DType::Float32, vec![6, 4]));
    assert_eq!(values.iter().copied().reduce(f64::max), Some(1.0089309215545654));
    assert_eq!(values.iter().copied().reduce(f64::min), Some(-0.8130209445953369));
}

/// The NPU pickles follow the source of torch_npu, and have the values of `cpu.pt`.
#[test]
fn both_npu_forms_have_the_values_of_the_cpu_file() {
    let expected = load_tensor(include_bytes!("../fixtures/torch/cpu.pt")).unwrap();
    let npu_files: [&[u8]; 2] = [
        include_bytes!("../fixtures/torch/npu_metadata.pt"),
        include_bytes!("../fixtures/torch/npu_rebuild.pt"),
    ];
    for file in npu_files {
        assert_eq!(load_tensor(file).unwrap(), expected);
    }
}

#[test]
fn a_lazily_negated_view_is_rejected() {
    let tensor = encode_tensor("Byte", 0, &[1], &[1]);
    let opcodes = [tensor.strip_suffix(b"tR").unwrap(), b"}X\x03\0\0\0neg\x88stR"].concat();
    assert_eq!(load_tensor(&encode_file(&opcodes, &[0])), Err(ReadErrorKind::Unsupported));
}

#[test]
fn deep_and_repeated_containers_are_bounded() {
    let tensor = encode_tensor("Byte", 0, &[1], &[1]);
    // Each tuple contains the previous one twice, which describes 2^100 tensors.
    let repeated = [&*tensor, &b"q\0h\0\x86".repeat(100)].concat();
    assert_eq!(read_file("a.pt", encode_file(&repeated, &[0])).tensors.len(), 2);

    let deep = [&*tensor, &[0x85; 100_000]].concat();
    let too_many = [b"(", &*tensor, b"q\0", &b"h\0".repeat(100_000), b"t"].concat();
    for opcodes in [deep, too_many] {
        let output = read_file("a.pt", encode_file(&opcodes, &[0]));
        assert_eq!(output.get_errors()[0].kind, ReadErrorKind::TooLarge);
    }

    let expanded = encode_tensor("Byte", 0, &[1 << 30], &[0]);
    let output = read_file("a.pt", encode_file(&[&*expanded, b"q\0h\0\x86"].concat(), &[0]));
    assert_eq!((output.tensors.len(), output.get_errors()[0].kind), (1, ReadErrorKind::TooLarge));
}

#[test]
fn every_storage_class_has_its_dtype() {
    let classes = "Bool bool,Byte uint8,Char int8,Short int16,Int int32,Long int64,Half float16,\
        BFloat16 bfloat16,Float float32,Double float64,ComplexFloat complex64,\
        ComplexDouble complex128,uint16 uint16,float8_e4m3fn float8_e4m3fn";
    for (class, name) in classes.split(',').filter_map(|pair| pair.split_once(' ')) {
        let (dtype, ..) =
            load_tensor(&encode_file(&encode_tensor(class, 0, &[], &[]), &[0; 16])).unwrap();
        assert_eq!(dtype.name(), name);
    }
}

#[test]
fn views_are_read_through_their_strides() {
    let wrap_in_parameter =
        |data: Vec<u8>| [b"ctorch._utils\n_rebuild_parameter\n", &*data, b"\x88N\x87R"].concat();
    let cases: [(Vec<u8>, &[u8]); 5] = [
        (encode_tensor("Byte", 0, &[3, 2], &[1, 3]), &[0, 3, 1, 4, 2, 5]),
        (encode_tensor("Byte", 1, &[1, 3], &[1 << 62, 2]), &[1, 3, 5]),
        (encode_tensor("Byte", 4, &[2, 2], &[0, 1]), &[4, 5, 4, 5]),
        (encode_tensor("Byte", 0, &[0, 2], &[2, 1]), &[]),
        (wrap_in_parameter(encode_tensor("Byte", 0, &[2], &[1])), &[0, 1]),
    ];
    for (opcodes, expected) in cases {
        for is_zip64 in [false, true] {
            let file = encode_archive(&[&*opcodes, b"."].concat(), &[0, 1, 2, 3, 4, 5], is_zip64);
            assert_eq!(
                load_tensor(&file).unwrap().2,
                Vec::from_iter(expected.iter().map(|&value| f64::from(value)))
            );
        }
    }
}

#[test]
fn anything_but_one_valid_tensor_is_rejected() {
    let cases = [
        (b"cbuiltins\nprint\nX\x02\0\0\0hi\x85R".to_vec(), ReadErrorKind::Unsupported),
        (
            [b"}X\x01\0\0\0w", &*encode_tensor("Byte", 0, &[], &[]), b"s"].concat(),
            ReadErrorKind::Unsupported,
        ),
        ([&b"N"[..], &[0x85; 100_000]].concat(), ReadErrorKind::Unsupported),
        (b"X\xff\xff\xff\xff".to_vec(), ReadErrorKind::Corrupt),
        (encode_tensor("Byte", 1, &[6], &[1]), ReadErrorKind::Corrupt),
        (encode_tensor("Byte", 0, &[9], &[1 << 62]), ReadErrorKind::Corrupt),
        (encode_tensor("Byte", 0, &[1 << 40], &[0]), ReadErrorKind::TooLarge),
    ];
    for (opcodes, kind) in cases {
        assert_eq!(load_tensor(&encode_file(&opcodes, &[0; 6])), Err(kind));
    }
}

#[test]
fn every_prefix_is_reported_as_truncated() {
    for length in 0..RECORDED_FILE.len() {
        assert_eq!(
            load_tensor(&RECORDED_FILE[..length]),
            Err(ReadErrorKind::Truncated),
            "{length} bytes"
        );
    }
}

proptest! {
    #![proptest_config(create_proptest_config(2000))]

    /// `load_tensor` panics if a layout that the reader accepted cannot be output.
    #[test]
    fn a_changed_file_is_rejected_or_readable(
        changes in prop::collection::vec((0..RECORDED_FILE.len(), any::<u8>()), 1..6),
    ) {
        let mut file = RECORDED_FILE.to_vec();
        for (offset, byte) in changes {
            file[offset] = byte;
        }
        prop_assert_ne!(load_tensor(&file), Err(ReadErrorKind::Io));
    }
}
