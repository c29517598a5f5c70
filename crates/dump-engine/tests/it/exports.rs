//! The contents of the exported files.

use crate::support::Fixture;
use dump_engine::export::{ExportError, FileExport};
use dump_engine::{CompareRequest, Error, RowExportFormat};
use dump_testkit::script::create_scripted_dump;
use dump_testkit::{Dump, copy_dump, encode_f32, encode_npy, is_graph_file, unpack_demo_dumps};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use serde_json::{Value, json};
use std::io;
use std::io::{Cursor, Read};
use std::path::Path;

type Archive = zip::ZipArchive<Cursor<Vec<u8>>>;

fn export_rows(path: &Path, format: RowExportFormat) -> Vec<u8> {
    let fixture = Fixture::new();
    let volume = fixture.open_volume(path);
    let mut bytes = Vec::new();
    let query = fixture.engine.query_tensors(&volume, None).unwrap();
    query.export(format, &mut bytes, &fixture.task).unwrap();
    bytes
}

fn export_lines(path: &Path, format: RowExportFormat) -> Vec<String> {
    String::from_utf8(export_rows(path, format)).unwrap().lines().map(str::to_owned).collect()
}

fn write_to_memory(export: FileExport) -> Vec<u8> {
    let mut bytes = Vec::new();
    export.write_to(&mut bytes).unwrap();
    bytes
}

fn read_member(archive: &mut Archive, name: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    archive.by_name(name).unwrap().read_to_end(&mut bytes).unwrap();
    bytes
}

fn convert_to_json(field: &Field) -> Value {
    match field {
        Field::Null => Value::Null,
        Field::Long(integer) => json!(integer),
        Field::Double(float) => json!(dump_api::Float(*float)),
        Field::Str(text) => json!(text),
        Field::ListInternal(list) => list.elements().iter().map(convert_to_json).collect(),
        other => panic!("{other} has an undocumented type"),
    }
}

/// Asserts that the Parquet export has the columns of the CSV one and the values of the JSON one.
fn assert_formats_agree(path: &Path) {
    let file = bytes::Bytes::from(export_rows(path, RowExportFormat::Parquet));
    let reader = SerializedFileReader::new(file).unwrap();
    let rows: Vec<_> = reader.get_row_iter(None).unwrap().collect();
    let json_lines = export_lines(path, RowExportFormat::JsonLines);
    let csv_lines = export_lines(path, RowExportFormat::Csv);
    let header: Vec<&str> = csv_lines[0].split(',').collect();
    assert!(!rows.is_empty());
    assert_eq!(rows.len(), json_lines.len());
    assert_eq!(rows.len(), csv_lines.len() - 1);
    for (row, line) in rows.into_iter().map(Result::unwrap).zip(json_lines) {
        let expected: Value = serde_json::from_str(&line).unwrap();
        assert!(row.get_column_iter().map(|(name, _)| name).eq(&header));
        for (name, field) in row.get_column_iter() {
            assert_eq!(convert_to_json(field), expected[name], "{name} of {expected}");
        }
    }
}

#[test]
fn parquet_agrees_with_csv_and_json() {
    assert_formats_agree(&unpack_demo_dumps().join("multi-rank"));
    let dump = Dump::default();
    let statistics = "Op Type,Op Name,IO,Slot,Shape,Max Value\n\
                      Exp,Exp-op0,input,0,\"(-1,4)\",inf\nExp,Exp-op0,output,0,\"()\",nan\n";
    dump.write_file("rank_0/Net/0/0/statistic.csv", statistics);
    assert_formats_agree(dump.path());
}

#[test]
fn a_broken_pipe_keeps_its_error_kind_in_every_format() {
    let fixture = Fixture::new();
    let volume = fixture.open_volume(&unpack_demo_dumps().join("nan"));
    let query = fixture.engine.query_tensors(&volume, None).unwrap();
    for format in [RowExportFormat::JsonLines, RowExportFormat::Csv, RowExportFormat::Parquet] {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let result = query.export(format, writer, &fixture.task);
        let Err(ExportError::Write(error)) = result else { panic!("{format:?}: {result:?}") };
        assert_eq!(error.kind(), io::ErrorKind::BrokenPipe, "{format:?}");
    }
}

#[test]
fn the_pairs_of_several_parallel_batches_are_exported_in_order() {
    let names: Vec<String> = (0..1500).map(|index| format!("Default_Add-op{index}")).collect();
    let mut statistics = "Op Type,Op Name,IO,Slot,Shape,Max Value,Min Value\n".to_owned();
    for name in &names {
        statistics += &format!("Add,{name},output,0,\"(2)\",2,1\n");
    }
    let dump = Dump::default();
    dump.write_file("rank_0/Net/0/0/statistic.csv", statistics);
    let path = dump.path().to_owned();
    let request =
        CompareRequest { target: path.clone(), reference: path, ..CompareRequest::default() };
    let fixture = Fixture::new();
    let mut bytes = Vec::new();
    fixture.engine.export_comparison(&request, &mut bytes, &fixture.task).unwrap();

    let mut reader = csv::Reader::from_reader(bytes.as_slice());
    let column = reader.headers().unwrap().iter().position(|name| name == "op_name").unwrap();
    let exported: Vec<_> = reader.records().map(|row| row.unwrap()[column].to_owned()).collect();
    assert_eq!(exported, names);
}

#[test]
fn a_slice_is_exported_as_npy() {
    let dump = create_scripted_dump("Neg > 2x2 1 2 3 4");
    let export = Fixture::new().open_tensor(dump.path(), "Neg").export_values(":,1").unwrap();
    assert!(export.file_stem.ends_with(".output.0"), "{}", export.file_stem);
    let bytes = write_to_memory(export);
    assert!(bytes.starts_with(b"\x93NUMPY"));
    assert!(bytes.ends_with(&encode_f32(&[2.0, 4.0])));
}

#[test]
fn an_npz_export_takes_undumped_inputs_from_their_producers() {
    // Without the optimizer's calls, nothing shows that the saved weights are the updated ones.
    let dump = copy_dump(&unpack_demo_dumps().join("nan"), |path| {
        let is_output = path.contains("/0/2/") && !path.contains(".input.");
        is_graph_file(path) || (is_output && !path.contains("/ApplyMomentum."))
    });
    let export = Fixture::new().open_tensor(dump.path(), "LayerNorm").export_call().unwrap();
    let mut archive = Archive::new(Cursor::new(write_to_memory(export))).unwrap();
    let manifest: Value = serde_json::from_slice(&read_member(&mut archive, "call.json")).unwrap();
    assert_eq!(
        manifest["missing"],
        json!({"input.1": "it was not dumped", "input.2": "it was not dumped"})
    );
    let attributes = manifest["attributes"].as_array().unwrap();
    assert!(attributes.iter().any(|attribute| attribute["value"] == "1e-5"));
    assert_eq!(archive.len(), 5);
    assert!(read_member(&mut archive, "input.0.npy").starts_with(b"\x93NUMPY"));
}

#[test]
fn a_call_without_values_cannot_be_exported() {
    let dump = create_scripted_dump("Torch.abs.0.forward -1 > 1");
    let fixture = Fixture::new();
    let volume = fixture.open_volume(dump.path());
    let run = fixture.engine.list_runs(&volume).remove(0);
    let hits = run.search_operators(&Default::default(), Default::default(), &fixture.task);
    let location = hits.unwrap().items.remove(0).location;
    let step = run.open_step(location.step_id, &fixture.task).unwrap();
    let result = step.open_tensor(location.tensor_id).unwrap().export_call();
    let Err(Error::NotFound(message)) = result else { panic!("expected Error::NotFound") };
    assert_eq!(message.id, "query.call_without_values");
}

#[test]
fn commas_and_quotes_in_a_name_are_read_back_from_csv() {
    let names = ["a,b", "say \"x\"", "\",\"", "=1,2"];
    let dump = Dump::default();
    for name in names {
        let file_name = format!("Add.{name}.0.0.1700000000000000.output.0.DefaultFormat.npy");
        let bytes = encode_npy("<f4", &[1, 2], &encode_f32(&[1.0, 2.0]));
        dump.write_file(&format!("rank_0/Net/0/0/{file_name}"), bytes);
    }
    let path = dump.path().to_owned();
    let request =
        CompareRequest { target: path.clone(), reference: path, ..CompareRequest::default() };
    let (fixture, mut bytes) = (Fixture::new(), Vec::new());
    fixture.engine.export_comparison(&request, &mut bytes, &fixture.task).unwrap();

    let mut reader = csv::Reader::from_reader(bytes.as_slice());
    let column = reader.headers().unwrap().iter().position(|name| name == "op_name").unwrap();
    let mut exported: Vec<_> =
        reader.records().map(|row| row.unwrap()[column].to_owned()).collect();
    exported.sort();
    assert_eq!(exported, ["\",\"", "'=1,2", "a,b", "say \"x\""]);
}
