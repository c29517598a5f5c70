//! `statistic.csv` from each writer, and after a spreadsheet.

use crate::support::{ReadOutput, create_proptest_config, read_file, resume_file};
use dump_core::model::{CallKind, CallTable, TensorRecord};
use dump_core::{ReadErrorKind, Stat};
use proptest::prelude::*;

const BASE_HEADER: &str =
    "Op Type,Op Name,Task ID,Stream ID,Timestamp,IO,Slot,Data Size,Data Type,Shape";
const ADD_CELLS: &str = "Add,Default_Add-op0,1,2,1733905446819790,input,0,24,float32";
pub const STANDARD_CSV: &str = "\
Op Type,Op Name,Task ID,Stream ID,Timestamp,IO,Slot,Data Size,Data Type,Shape,Max Value,Min Value,L2Norm Value
Add,Default_Add-op0,0,0,1733905446819790,input,0,131072,float32,\"(32,1024)\",1.5,-0.25,1.23457e+06,
Add,Default_Add-op0,0,0,1733905446819800,output,0,40,float32,\"(10)\",inf,-nan,null,
Parameter,fc_weight,0,0,1733905446819810,output,0,2,bfloat16,\"()\",1e-05,1e-05,1e-05,
";

fn read_csv(bytes: impl AsRef<[u8]>) -> ReadOutput {
    read_file("statistic.csv", bytes)
}

/// Formats each record as one line.
fn describe_records(output: &ReadOutput) -> Vec<String> {
    let strings = &output.batch.strings;
    let descriptions = output.batch.records.iter().map(|record| {
        let (op_type, op_name, io) =
            (&strings[record.op_type], &strings[record.op_name], record.io.name());
        let dtype = record.dtype.map_or("?", |dtype| dtype.name());
        let shape = record.shape.map_or("?", |shape| &strings[shape]);
        let extras = [record.format, record.checksum].into_iter().flatten();
        let extras: String = extras.map(|symbol| format!(" {}", &strings[symbol])).collect();
        let stats = format!("{:?}", record.stats).replace('"', "");
        format!("{op_type} {op_name} {io}.{} {dtype}[{shape}]{extras} {stats}", record.slot)
    });
    descriptions.collect()
}

#[test]
fn reads_a_current_release() {
    let output = read_csv(STANDARD_CSV);
    let expected = [
        "Add Default_Add-op0 input.0 float32[32,1024] {count: 32768.0, min: -0.25, max: 1.5, l2: 1234570.0}",
        "Add Default_Add-op0 output.0 float32[10] {count: 10.0, min: NaN, max: inf}",
        "Parameter fc_weight output.0 bfloat16[] {count: 1.0, min: 1e-5, max: 1e-5, l2: 1e-5}",
    ];
    assert_eq!(describe_records(&output), expected);
    assert_eq!(output.get_errors().len(), 0);
    let record = output.batch.records[2];
    assert_eq!((record.kind, record.sequence), (CallKind::Parameter, 4));
    assert_eq!((record.timestamp_us, record.byte_count), (Some(1733905446819810), 2));
}

#[test]
fn reads_the_other_writers() {
    let counts = "Count,Negative Zero Count,Positive Zero Count,NaN Count,Negative Inf Count,\
                  Positive Inf Count,Zero Count";
    let msprobe = BASE_HEADER.replace("IO", "Input/Output").replace("Shape", "Format,Shape");
    let sha1 = "0670e6cc18b96072e4c67381294e77ba47ffe2f3";
    let md5 = "0123456789abcdef0123456789abcdef";
    let cases = [
        (
            "statistic.csv",
            format!("{BASE_HEADER},Max Value,Min Value,Avg Value,{counts},MD5\n{ADD_CELLS},\"(7)\",3,-2,0.4,7,1,2,1,0,1,2,{md5}\n"),
            format!("[7] md5:{md5} {{count: 7.0, nan: 1.0, pos_inf: 1.0, neg_inf: 0.0, zero: 2.0, negative: 1.0, positive: 2.0, min: -2.0, max: 3.0, mean: 0.4}}"),
        ),
        (
            "statistic.csv",
            format!("{BASE_HEADER},SHA1\n{ADD_CELLS},\"(7)\",{sha1},\n"),
            format!("[7] sha1:{sha1} {{count: 7.0}}"),
        ),
        (
            "Statistic (1).CSV",
            format!("{BASE_HEADER},Max Value,Min Value\n{ADD_CELLS},\"(2,3)\",True,False,\n"),
            "[2,3] {count: 6.0, min: 0.0, max: 1.0}".into(),
        ),
        (
            "statistic.csv",
            format!("{msprobe},MD5 Value\n{ADD_CELLS},ND,(2,3),B20E96B1\n"),
            "[2,3] ND crc32:b20e96b1 {count: 6.0}".into(),
        ),
        (
            "Add.Default_Add-op0.1.2.1733905446819790.csv",
            "Input/Output,Index,Data Size,Data Type,Format,Shape,Nan Count,l2norm\nInput,0,24,DT_FLOAT,ND,2x3,0,2.5\n".into(),
            "[2,3] ND {count: 6.0, nan: 0.0, l2: 2.5}".into(),
        ),
    ];
    for (name, text, expected) in cases {
        let output = read_file(name, &text);
        assert_eq!(
            describe_records(&output),
            [format!("Add Default_Add-op0 input.0 float32{expected}")]
        );
        let record = output.batch.records[0];
        assert_eq!(
            (record.task, record.stream, record.byte_count),
            (Some(1), Some(2), 24),
            "{text}"
        );
    }
}

/// Applies `change` to the cells of each line of `STANDARD_CSV`, and joins them with `separator`.
fn reformat_csv(separator: &str, change: impl Fn(&mut Vec<String>)) -> String {
    let convert_line = |line: &str| {
        let line = line.replace("32,1024", "32|1024").replace('"', "");
        let cells = line.trim_end_matches(',').split(',');
        let mut cells = cells.map(|cell| cell.replace('|', ",")).collect();
        change(&mut cells);
        cells.join(separator) + "\n"
    };
    STANDARD_CSV.lines().map(convert_line).collect()
}

#[test]
fn spreadsheet_formatting_does_not_change_the_records() {
    let map_cells = |change: fn(&str) -> String| {
        move |cells: &mut Vec<String>| {
            for cell in cells {
                *cell = change(cell);
            }
        }
    };
    let (header, body) = STANDARD_CSV.split_once('\n').unwrap();
    let texts = [
        format!("\u{feff}{STANDARD_CSV}"),
        STANDARD_CSV.replace('\n', "\r\n"),
        STANDARD_CSV.replace('\n', "\r"),
        STANDARD_CSV.replace('\n', "\n\n,,,,\n"),
        STANDARD_CSV.trim_end().into(),
        STANDARD_CSV.replace("\"(10)\"", "-10"),
        STANDARD_CSV.replace("131072", "\"131,072\"").replace("1.23457e+06", "\"1,234,570.00\""),
        format!("sep=,\nRun 7, the bad one\n\n{STANDARD_CSV}"),
        format!("{}\n{body}", header.to_uppercase()),
        format!("{header},\n{header}\n{body}"),
        reformat_csv(";", map_cells(|cell| cell.replace('.', ","))),
        reformat_csv("\t", |cells| cells.reverse()),
        reformat_csv(",", map_cells(|cell| format!("\"{}\"", cell.replace('.', ",")))),
        reformat_csv(" , ", |cells| cells.insert(0, String::new())),
    ];
    let utf16 =
        format!("\u{feff}{STANDARD_CSV}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let (output, text) = (read_csv(&bytes), String::from_utf8_lossy(&bytes));
        assert_eq!(output.get_errors().first(), None, "{text}");
        assert_eq!(describe_records(&output), describe_records(&read_csv(STANDARD_CSV)), "{text}");
    }
}

#[test]
fn fields_that_a_spreadsheet_corrupted_are_unknown() {
    let format_line =
        |io: &str| format!("Add,Add-op0,0,0,1.79892E+15,{io},0,16384,float32,-32128\n");
    let output = read_csv(format!(
        "{BASE_HEADER}\n{}",
        [format_line("input"), format_line("output")].concat().repeat(2)
    ));
    let is_unknown = |record: &TensorRecord| (record.timestamp_us, record.shape) == (None, None);
    assert!(output.batch.records.iter().all(is_unknown));
    assert_eq!(output.batch.records[0].stats.get(Stat::Count), None);
    let table = CallTable::assemble(output.batch, None).0;
    assert_eq!(table.calls().map(|call| call.tensors().len()).collect::<Vec<_>>(), [2, 2]);
}

#[test]
fn an_invalid_line_does_not_affect_the_others() {
    let cases = [
        (format!("{ADD_CELLS},\"(2,"), "expected 13 columns, found 11"),
        (format!("{ADD_CELLS},\"(6)\",1,2,"), "expected 13 columns, found 12"),
        (format!("{ADD_CELLS},\"(6)\",1,2,3,4,"), "expected 13 columns, found 14"),
        (
            format!("{ADD_CELLS},\"(6)\",1,2x,3,"),
            "expected a number under \"Min Value\", found \"2x\"",
        ),
        (format!("{ADD_CELLS},\"(6)\",1,#NAME?,3,"), "use the original file"),
        (format!("{ADD_CELLS},\"(6)\",\"1,234\",0,3,"), "decimals or thousands"),
    ];
    for (line, message) in cases {
        let output = read_csv(STANDARD_CSV.replace("Parameter,", &format!("{line}\nParameter,")));
        assert_eq!(describe_records(&output), describe_records(&read_csv(STANDARD_CSV)));
        let [error] = output.get_errors()[..] else { panic!("{line}: {:?}", output.get_errors()) };
        assert!(error.message.contains(message), "{line}: {error}");
        assert_eq!((error.kind, error.line), (ReadErrorKind::Corrupt, Some(4)));
    }
}

#[test]
fn many_invalid_lines_are_counted() {
    let output = read_csv(format!("{STANDARD_CSV}{}", "garbage\n".repeat(1000)));
    assert_eq!(output.get_errors().len(), 21);
    assert_eq!(output.get_errors()[20].message, "980 more lines could not be read");
}

#[test]
fn a_file_with_no_header_is_rejected() {
    let cases = [
        ("".into(), ReadErrorKind::Truncated),
        ("Op Type,Op Na".into(), ReadErrorKind::Truncated),
        ("a,b\n1,2\n".into(), ReadErrorKind::Corrupt),
        ("x".repeat(2 << 20), ReadErrorKind::TooLarge),
    ];
    for (text, kind) in cases {
        assert_eq!(read_csv(String::into_bytes(text)).get_errors()[0].kind, kind);
    }
}

#[test]
fn a_partial_last_line_is_truncated() {
    for length in STANDARD_CSV.find("Parameter").unwrap() + 1..STANDARD_CSV.len() - 1 {
        let output = read_csv(&STANDARD_CSV[..length]);
        let errors: Vec<_> =
            output.get_errors().iter().map(|error| (error.kind, error.line)).collect();
        assert_eq!(
            (output.batch.records.len(), errors),
            (2, vec![(ReadErrorKind::Truncated, Some(4))])
        );
    }
}

proptest! {
    #![proptest_config(create_proptest_config(24))]

    #[test]
    fn resuming_gives_the_same_records_as_a_single_read(fraction in 0.01..1.0, is_crlf: bool) {
        let text = format!(
            "\u{feff}{STANDARD_CSV}{}",
            STANDARD_CSV.split_once('\n').unwrap().1.repeat(400)
        );
        let text = if is_crlf { text.replace('\n', "\r\n") } else { text };
        let first = read_csv(&text[..(text.len() as f64 * fraction) as usize]);
        prop_assume!(first.resume_point.is_some());
        let (second, complete) =
            (resume_file("statistic.csv", &text, first.resume_point), read_csv(&text));
        prop_assert_eq!(
            [describe_records(&first), describe_records(&second)].concat(),
            describe_records(&complete)
        );
        prop_assert_eq!(second.batch.records.last().unwrap().sequence, 1204);
        prop_assert_eq!(second.resume_point.unwrap().offset, text.len() as u64);
    }
}
