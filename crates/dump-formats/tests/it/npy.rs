//! npy files from MindSpore and NumPy.

use crate::support::{describe_tensors, read_file};
use dump_core::values::{Cursor, TensorLayout};
use dump_core::{DType, ReadError, ReadErrorKind};
use dump_formats::npy::write_tensor;
use dump_testkit::{encode_f32, encode_npy};

fn encode_npy_with_header(version: u8, dictionary: &str, data: &[u8]) -> Vec<u8> {
    let length = &(dictionary.len() as u32).to_le_bytes()[..if version == 1 { 2 } else { 4 }];
    [b"\x93NUMPY", &[version, 0][..], length, dictionary.as_bytes(), data].concat()
}

#[test]
fn values_are_decoded_according_to_the_header_and_the_name() {
    let fortran = "{\"shape\": (2L, 3L), \"fortran_order\": True, \"descr\": \"|u1\"}\n";
    let mindspore = "{'descr': '<f2', 'fortran_order': False, 'shape': (1,2,), }  \n";
    let bf16 = b"\x80\x3f\x49\xc0";
    let cases = [
        (
            "a.npy",
            encode_npy_with_header(1, mindspore, b"\0\x3c\0\xc0"),
            "float16 - [1, 2] [1.0, -2.0]",
        ),
        (
            "a.npy",
            encode_npy_with_header(2, mindspore, b"\0\x3c\0\xc0"),
            "float16 - [1, 2] [1.0, -2.0]",
        ),
        (
            "a.NPY",
            encode_npy_with_header(3, fortran, &[1, 4, 2, 5, 3, 6]),
            "uint8 - [2, 3] [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]",
        ),
        ("a.npy", encode_npy(">i2", &[2], &[1, 0, 255, 254]), "int16 - [2] [256.0, -2.0]"),
        ("a.npy", encode_npy(">c8", &[], b"\x40\x40\0\0\xc0\x80\0\0"), "complex64 - [] [5.0]"),
        ("a.npy", encode_npy("|b1", &[2], &[0, 2]), "bool - [2] [0.0, 1.0]"),
        ("a.npy", encode_npy("<f2", &[0, 3], &[]), "float16 - [0, 3] []"),
        ("a.npy", encode_npy("<h2", &[2], bf16), "bfloat16 - [2] [1.0, -3.140625]"),
        ("a.npy", encode_npy("<T2", &[2], bf16), "bfloat16 - [2] [1.0, -3.140625]"),
        ("a.npy", encode_npy("<E2", &[2], bf16), "bfloat16 - [2] [1.0, -3.140625]"),
        ("a.bfloat16.npy", encode_npy("<V2", &[2], b"\x80\x3f\0\x40"), "bfloat16 - [2] [1.0, 2.0]"),
        ("a.float8_e5m2.npy", encode_npy("<f1", &[1], b"\x3e"), "float8_e5m2 - [1] [1.5]"),
        (
            "a.float8_e4m3fn.npy",
            encode_npy("<V1", &[3], b"\x7e\x81\xff"),
            "float8_e4m3fn - [3] [448.0, -0.001953125, NaN]",
        ),
    ];
    for (name, bytes, expected) in cases {
        assert_eq!(describe_tensors(name, bytes), [expected]);
    }
}

#[test]
fn float32_data_under_a_float16_header_is_float32() {
    let bytes = encode_npy("<f2", &[2], &encode_f32(&[1.0, 2.0]));
    assert_eq!(describe_tensors("a.npy", &bytes), ["float32 - [2] [1.0, 2.0]"]);
    assert_eq!(read_file("a.npy", &bytes).tensors[0].0.declared_dtype, Some(DType::Float16));
}

#[test]
fn an_invalid_file_has_the_expected_error_kind() {
    use ReadErrorKind::*;
    let cases = [
        (vec![], Truncated),
        (b"PK\x03\x04 a zip file".into(), Corrupt),
        (encode_npy_with_header(4, "{}", &[]), Unsupported),
        (encode_npy_with_header(1, "{'descr': '<f4'}", &[]), Corrupt),
        (b"\x93NUMPY\x02\0\xff\xff\xff\xff".into(), TooLarge),
        (encode_npy("<f4", &[2], &[0; 7]), Truncated),
        (encode_npy("<f2", &[2], &[0; 6]), Corrupt),
        (encode_npy("<f4", &[1 << 40, 1 << 40], &[]), TooLarge),
        (encode_npy("<f4", &[1; 65], &[0; 4]), TooLarge),
        (encode_npy("<f1", &[1], b"\x3e"), Unsupported),
        (encode_npy("|O", &[1], &[0; 8]), Unsupported),
    ];
    for (bytes, kind) in cases {
        assert_eq!(
            read_file("a.npy", &bytes).get_errors()[0].kind,
            kind,
            "{}",
            bytes.escape_ascii()
        );
    }
}

#[test]
fn every_dtype_round_trips() {
    let data: Vec<u8> = (0..96).map(|index| index * 2 + 1).collect();
    for dtype in DType::all() {
        let layout = TensorLayout::row_major(0, dtype, vec![2, 3]).unwrap();
        let mut file = Vec::new();
        let append_chunk = |bytes: &[u8]| {
            file.extend_from_slice(bytes);
            Ok::<_, ReadError>(())
        };
        write_tensor(Cursor::new(&data, &layout), &layout.shape, append_chunk).unwrap();
        let (mut cursor, mut buffer) = (Cursor::new(&data, &layout), Vec::new());
        let expected =
            format!("[2, 3] {:?}", cursor.read_values::<f64>(0..6, &mut buffer).unwrap());
        assert!(describe_tensors("a.npy", &file)[0].ends_with(&expected), "{dtype}");
        assert_eq!(read_file("a.npy", &file).tensors[0].1.start_byte % 64, 0);
    }
}
