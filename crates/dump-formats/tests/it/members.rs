//! Files with several named tensors. NumPy 2.4 and safetensors 0.8 wrote their fixtures, and
//! Python's pickler wrote `nested.pt`.

use crate::support::{create_proptest_config, describe_members, read_file};
use dump_core::ReadErrorKind;
use dump_formats::parse_file_rank;
use proptest::prelude::*;

const STORED_NPZ: &[u8] = include_bytes!("../fixtures/numpy/stored.npz");
const DEFLATED_NPZ: &[u8] = include_bytes!("../fixtures/numpy/deflated.npz");
const SAFETENSORS: &[u8] = include_bytes!("../fixtures/safetensors/layers.safetensors");
const NESTED_PT: &[u8] = include_bytes!("../fixtures/torch/nested.pt");
const SINGLE_PT: &[u8] = include_bytes!("../fixtures/torch/cpu.pt");

fn list_errors(name: &str, bytes: &[u8]) -> Vec<String> {
    read_file(name, bytes).get_errors().iter().map(ToString::to_string).collect()
}

fn encode_safetensors(header: &str, values: &[u8]) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), values].concat()
}

fn find_bytes(file: &[u8], pattern: &[u8]) -> usize {
    memchr::memmem::find(file, pattern).unwrap()
}

#[test]
fn an_npz_file_has_its_arrays_in_the_order_of_the_arguments() {
    for file in [STORED_NPZ, DEFLATED_NPZ] {
        let expected = [
            "a.stem float32 [2, 3] [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]",
            "a.gate float16 [3, 2] [0.0, 3.0, 1.0, 4.0, 2.0, 5.0]",
            "a.big int32 [2] [1.0, -2.0]",
            "a.loss float64 [] [2.5]",
            "a.empty float32 [0, 3] []",
        ];
        assert_eq!(describe_members("a.npz", file), expected);
        assert_eq!(list_errors("a.npz", file), ["tensor \"label\": unknown dtype '<U1'"]);
    }
}

#[test]
fn a_damaged_npz_member_hides_no_other() {
    let mut file = STORED_NPZ.to_vec();
    file[find_bytes(STORED_NPZ, b"NUMPY")] = b'x';
    assert_eq!(describe_members("a.npz", &file).len(), 4);
    assert!(list_errors("a.npz", &file)[0].starts_with("tensor \"stem\": not an npy file"));

    // The first member's CRC-32 and inflated size in the central directory.
    let entry_offset = find_bytes(DEFLATED_NPZ, b"PK\x01\x02");
    for (field_offset, expected) in [(16, "CRC-32 mismatch"), (27, "the archive cannot contain")] {
        let mut file = DEFLATED_NPZ.to_vec();
        file[entry_offset + field_offset] ^= 0x40;
        assert_eq!(describe_members("a.npz", &file).len(), 4);
        assert!(list_errors("a.npz", &file)[0].ends_with(expected));
    }
}

#[test]
fn overlapping_deflated_members_are_refused() {
    let entry_start = find_bytes(DEFLATED_NPZ, b"PK\x01\x02");
    let name_offset = find_bytes(&DEFLATED_NPZ[entry_start..], b"stem.npy");
    let entry_bytes = 1 + find_bytes(&DEFLATED_NPZ[entry_start + 1..], b"PK\x01\x02");
    let mut file = DEFLATED_NPZ[..entry_start].to_vec();
    let entry_count: u16 = 1000;
    for index in 0..entry_count {
        let mut entry = DEFLATED_NPZ[entry_start..][..entry_bytes].to_vec();
        entry[name_offset..][..4].copy_from_slice(format!("{index:04}").as_bytes());
        // The stored size now covers all the original members.
        entry[20..24].copy_from_slice(&(entry_start as u32).to_le_bytes());
        file.extend(entry);
    }
    let counts = [entry_count; 2].map(u16::to_le_bytes).concat();
    let extents = [file.len() - entry_start, entry_start].map(|bytes| (bytes as u32).to_le_bytes());
    file.extend([b"PK\x05\x06\0\0\0\0", &counts[..], &extents.concat(), &[0, 0]].concat());
    assert!(list_errors("a.npz", &file).last().unwrap().ends_with("members overlap"));
}

#[test]
fn a_declared_member_count_is_checked_before_the_directory_is_read() {
    let mut zip64_record = [0; 56];
    zip64_record[..4].copy_from_slice(b"PK\x06\x06");
    zip64_record[32..40].copy_from_slice(&(1u64 << 40).to_le_bytes());
    let file = [&zip64_record[..], b"PK\x05\x06", &[0xff; 18]].concat();
    assert_eq!(read_file("a.npz", file).get_errors()[0].kind, ReadErrorKind::TooLarge);
}

#[test]
fn safetensors_that_the_writer_sorted_take_the_natural_order() {
    let expected = [
        "a.layers.1 float32 [2] [1.0, 2.0]",
        "a.layers.2 float16 [2, 1] [3.0, 4.0]",
        "a.layers.10 float32 [1] [5.0]",
        "a.steps int64 [] [7.0]",
    ];
    assert_eq!(describe_members("a.safetensors", SAFETENSORS), expected);
}

#[test]
fn other_safetensors_keep_their_order_and_survive_invalid_neighbours() {
    let header = r#"{"head":{"dtype":"U8","shape":[1],"data_offsets":[1,2]},
        "stem":{"dtype":"U8","shape":[1],"data_offsets":[0,1]},
        "scale":{"dtype":"F6_E2M3","shape":[1],"data_offsets":[2,3]},
        "cut":{"dtype":"U8","shape":[9],"data_offsets":[3,12]},
        "short":{"dtype":"F32","shape":[1],"data_offsets":[0,1]},
        "number":7}"#;
    let file = encode_safetensors(header, &[5, 6, 7, 8]);
    let expected = ["a.stem uint8 [1] [5.0]", "a.head uint8 [1] [6.0]"];
    assert_eq!(describe_members("a.safetensors", &file), expected);
    let output = read_file("a.safetensors", &file);
    let kinds: Vec<_> = output.get_errors().iter().map(|error| error.kind).collect();
    use ReadErrorKind::*;
    assert_eq!(kinds, [Corrupt, Unsupported, Truncated, Corrupt]);
    assert_eq!(read_file("a.safetensors", [0xff; 16]).get_errors()[0].kind, TooLarge);
}

#[test]
fn a_pickle_has_the_tensors_of_its_containers_and_objects() {
    let expected = [
        "a.logits float32 [2] [1.0, 2.0]",
        "a.hidden.0 float32 [1] [2.0]",
        "a.hidden.2.0 float32 [1] [3.0]",
        "a.state.weight float32 [1] [4.0]",
        "a.state.bias float32 [1] [5.0]",
        "a.cache.0 float32 [1] [6.0]",
        "a.cache.1 float32 [1] [7.0]",
        "a.output.loss float32 [1] [8.0]",
        "a.by_layer.12 float32 [1] [9.0]",
        "a.tied float32 [2] [1.0, 2.0]",
    ];
    assert_eq!(describe_members("a.pt", NESTED_PT), expected);
    let errors = list_errors("a.pt", NESTED_PT);
    assert!(matches!(&errors[..], [error] if error.starts_with("tensor \"array\": not a dense")));
}

#[test]
fn sglang_file_names_give_the_iteration_the_order_and_the_rank() {
    let dumper_name = "step=4___rank=3___dump_index=17___name=hidden___recompute_status=disabled\
                       ___layer_id=2.pt";
    let cases = [
        ("Pass00002.pt", NESTED_PT, ("logits", Some(2), 0), None),
        (dumper_name, SINGLE_PT, ("hidden.layer_id=2", Some(4), 17), Some(3)),
        ("Passage.pt", SINGLE_PT, ("Passage", None, 0), None),
    ];
    for (name, file, expected, expected_rank) in cases {
        let output = read_file(name, file);
        let record = output.tensors[0].0;
        let op_name = &output.batch.strings[record.op_name];
        assert_eq!((op_name, record.iteration, record.sequence), expected);
        assert_eq!(parse_file_rank(name), expected_rank);
    }
}

proptest! {
    #![proptest_config(create_proptest_config(1000))]

    /// `describe_members` panics if a layout that the reader accepted cannot be read.
    #[test]
    fn a_changed_file_is_rejected_or_readable(
        (name, file) in prop::sample::select(vec![
            ("a.npz", STORED_NPZ),
            ("a.npz", DEFLATED_NPZ),
            ("a.safetensors", SAFETENSORS),
            ("a.pt", NESTED_PT),
        ]),
        changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..6),
    ) {
        let mut file = file.to_vec();
        for (index, byte) in changes {
            *index.get_mut(&mut file) = byte;
        }
        describe_members(name, &file);
        let output = read_file(name, &file);
        prop_assert!(output.get_errors().iter().all(|error| error.is_content_error()));
    }
}
