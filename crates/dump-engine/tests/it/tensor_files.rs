//! Files with several tensors, and the order and the precision of tensors that users saved.

use crate::support::Fixture;
use dump_api::{PageQuery, TableQuery};
use dump_engine::{CompareRequest, SliceRequest, Status};
use dump_testkit::{Dump, encode_f32, encode_npy};
use flate2::{Compression, Crc, write::DeflateEncoder};
use serde_json::{Value, json};
use std::io::Write;
use std::path::Path;

const SINGLE_PT: &[u8] = include_bytes!("../../../dump-formats/tests/fixtures/torch/cpu.pt");
const STORED_NPZ: &[u8] = include_bytes!("../../../dump-formats/tests/fixtures/numpy/stored.npz");
const DEFLATED_NPZ: &[u8] =
    include_bytes!("../../../dump-formats/tests/fixtures/numpy/deflated.npz");

fn encode_vector(values: &[f32]) -> Vec<u8> {
    encode_npy("<f4", &[values.len() as u64], &encode_f32(values))
}

/// Returns `{rank} {iteration} {op_name}` for each tensor under `path`, in order.
fn list_tensors(path: &Path) -> Vec<String> {
    let fixture = Fixture::new();
    let volume = fixture.open_volume(path);
    let mut lines = Vec::new();
    for run in fixture.engine.list_runs(&volume) {
        for step in run.query_steps(&Default::default(), PageQuery::default()).items {
            let step = run.open_step(step.id, &fixture.task).unwrap();
            let page = step.query_tensors(&TableQuery::default(), PageQuery::default()).unwrap();
            lines.extend(page.rows.items.iter().map(|row| {
                let (location, iteration) =
                    (&row.tensor.location, row.tensor.location.iteration.unwrap());
                format!("{} {iteration} {}", location.rank, location.op_name)
            }));
        }
    }
    lines
}

fn read_values(file: &Path, name: &str, slice: &str) -> Value {
    let request = SliceRequest::Expression(slice);
    let (_, slice) = Fixture::new().engine.read_slice(file, Some(name), request).unwrap();
    serde_json::to_value(slice.contents.values).unwrap()
}

#[test]
fn files_take_the_natural_order_and_their_members_stay_together() {
    let dump = Dump::default();
    dump.write_file("layer_10.npz", STORED_NPZ);
    dump.write_file("layer_9.pt", SINGLE_PT);
    dump.write_file("layer_2.npz", DEFLATED_NPZ);
    let lines = list_tensors(dump.path());
    assert_eq!(lines[..3], ["0 0 layer_2.stem", "0 0 layer_2.gate", "0 0 layer_2.big"]);
    assert_eq!(lines[5..8], ["0 0 layer_2.empty", "0 0 layer_9", "0 0 layer_10.stem"]);
}

#[test]
fn a_checkpoint_beside_a_dump_is_read_only_if_it_is_named() {
    let dump = Dump::default();
    dump.write_file("job/tensors/logits.npy", encode_vector(&[1.0]));
    let beside = dump.write_file("job/tensors/model.pt", SINGLE_PT);
    let elsewhere = dump.write_file("job/checkpoints/optimizer.pt", SINGLE_PT);
    assert_eq!(list_tensors(dump.path()), ["0 0 logits"]);
    assert_eq!(list_tensors(&beside), ["0 0 model"]);
    assert_eq!(list_tensors(elsewhere.parent().unwrap()), ["0 0 optimizer"]);
}

#[test]
fn sglang_dumps_have_their_ranks_and_iterations() {
    let passes = Dump::default();
    passes.write_file("TP0_PP0_Rank0_pid70/Pass00003.pt", SINGLE_PT);
    passes.write_file("TP1_PP0_Rank1_pid71/Pass00004.pt", SINGLE_PT);
    assert_eq!(list_tensors(passes.path()), ["0 3 Pass00003", "1 4 Pass00004"]);

    let dumper = Dump::default();
    for (step, rank, index, name) in
        [(1, 0, 9, "q"), (1, 0, 10, "k"), (2, 0, 11, "q"), (1, 1, 9, "q")]
    {
        let tags = format!("step={step}___rank={rank}___dump_index={index}___name={name}");
        dumper.write_file(&format!("{tags}.pt"), SINGLE_PT);
    }
    let mut lines = list_tensors(dumper.path());
    lines.sort_by_key(|line| line[..3].to_owned());
    assert_eq!(lines, ["0 1 q", "0 1 k", "0 2 q", "1 1 q"]);
}

#[test]
fn a_member_is_opened_by_its_name() {
    let dump = Dump::default();
    for (name, bytes) in [("stored.npz", STORED_NPZ), ("deflated.npz", DEFLATED_NPZ)] {
        let file = dump.write_file(name, bytes);
        assert_eq!(read_values(&file, "gate", ":,1"), json!([3.0, 4.0, 5.0]));
        let result = Fixture::new().engine.read_slice(&file, None, SliceRequest::default());
        let message = result.err().unwrap().to_string();
        assert!(message.ends_with("--tensor: stem, gate, big, label, loss, empty"), "{message}");
    }
}

/// Encodes a zip archive whose one member is deflated, which the zip library is built without.
fn encode_deflated_npz(npy: &[u8]) -> Vec<u8> {
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::none());
    encoder.write_all(npy).unwrap();
    let data = encoder.finish().unwrap();
    let mut crc = Crc::new();
    crc.update(npy);
    let sizes = [crc.sum(), data.len() as u32, npy.len() as u32].map(u32::to_le_bytes).concat();
    // The version, flags, method, time and date; the sizes; the name and extra field lengths.
    let fields = [&[20, 0, 0, 0, 8, 0, 0, 0, 33, 0][..], &sizes, &[5, 0, 0, 0]].concat();
    let member = [&b"PK\x03\x04"[..], &fields, b"a.npy", &data].concat();
    let entry = [&b"PK\x01\x02\x14\0"[..], &fields, &[0; 14], b"a.npy"].concat();
    let extents = [entry.len() as u32, member.len() as u32].map(u32::to_le_bytes).concat();
    [&member[..], &entry, b"PK\x05\x06\0\0\0\0\x01\0\x01\0", &extents, &[0, 0]].concat()
}

#[test]
fn a_large_deflated_array_has_the_values_and_the_statistics_of_its_npy_file() {
    let values: Vec<f32> = (0..2_200_000).map(|index| index as f32 / 7.0).collect();
    let (dump, npy) = (Dump::default(), encode_vector(&values));
    let npz_file = dump.write_file("a.npz", encode_deflated_npz(&npy));
    let npy_file = dump.write_file("a.npy", npy);
    assert_eq!(read_values(&npz_file, "a", "2100000:0:-700000"), json!([3e5, 2e5, 1e5]));
    let [actual, expected] = [npz_file, npy_file].map(|file| {
        serde_json::to_value(Fixture::new().open_tensor(&file, "Tensor").get_detail()).unwrap()
    });
    assert!(expected["row"]["l2"].is_number());
    assert_eq!(actual["row"]["l2"], expected["row"]["l2"]);
}

/// Compares two directories with one file for each of the layers' values.
fn compare_layers(target: &[&[f32]], reference: &[&[f32]]) -> Status {
    let (dump, fixture) = (Dump::default(), Fixture::new());
    let [target, reference] =
        [("target", target), ("reference", reference)].map(|(name, layers)| {
            for (index, values) in layers.iter().enumerate() {
                dump.write_file(&format!("{name}/layer_{index}.npy"), encode_vector(values));
            }
            dump.path().join(name)
        });
    let request = CompareRequest { target, reference, ..CompareRequest::default() };
    fixture.engine.compare_runs(&request, &fixture.task).unwrap().status
}

#[test]
fn bfloat16_values_saved_as_float32_are_compared_at_their_precision() {
    let scale = |values: &[f32]| Vec::from_iter(values.iter().map(|value| value * 1.002));
    let exact: Vec<f32> = (1..200).map(|index| (index as f32).sin()).collect();
    let round = |value: &f32| f32::from_bits((value.to_bits() + 0x8000) & 0xffff_0000);
    let rounded: Vec<f32> = exact.iter().map(round).collect();
    assert_eq!(compare_layers(&[&rounded], &[&exact]), Status::Success);

    // An error of the same size is a finding in integers, although they fit bfloat16, and in a
    // float32 layer after equal bfloat16 values.
    let integers: Vec<f32> = (1..200u8).map(f32::from).collect();
    assert_eq!(compare_layers(&[&integers], &[&scale(&integers)]), Status::Finding);
    assert_eq!(compare_layers(&[&rounded, &scale(&exact)], &[&rounded, &exact]), Status::Finding);
}
