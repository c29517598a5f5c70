//! The CSV files of msprobe's monitor.

use crate::support::{create_proptest_config, read_file, resume_file};
use dump_core::model::{CallTable, Io, RecordBatch, TensorRecord};
use dump_core::{DType, ReadErrorKind, Stat};
use itertools::Itertools;
use proptest::prelude::*;

const FILE_NAME: &str = "actv_grad_0-24.csv";
const RECORDED_CSV: &str = include_str!("../fixtures/msprobe/actv_grad_0-24.csv");

fn describe_records(batch: &RecordBatch) -> Vec<String> {
    let describe_record = |record: &TensorRecord| {
        let (name, step) = (&batch.strings[record.op_name], record.iteration.unwrap());
        format!("{name} {step} {:?}", record.stats)
    };
    batch.records.iter().map(describe_record).collect()
}

#[test]
fn a_real_file_gives_the_tensors_that_exist() {
    let (table, _, errors) = CallTable::assemble(read_file(FILE_NAME, RECORDED_CSV).batch, None);
    assert_eq!(errors, []);
    assert_eq!(table.records().len(), RECORDED_CSV.matches("torch.float32").count());
    assert!(table.tensors().all(|tensor| !tensor.infer_non_finite().has_any()));
    let (first, second) = (table.get_tensor_by_index(0), table.get_tensor_by_index(1));
    assert_eq!((first.call().op_type(), first.call().op_name()), ("actv_grad", ".output"));
    assert_eq!((first.io, second.io, first.micro_step), (Io::Output, Io::Input, Some(0)));
    assert_eq!((first.dtype, first.shape()), (Some(DType::Float32), Some(vec![32, 8])));
    assert_eq!(first.stats.get(Stat::L2), Some(0.220241));
}

#[test]
fn a_monitor_v2_line_has_the_kind_and_the_name_of_the_first_version() {
    let cases = [
        ("module", "-1,fc.input.0,forward", "actv fc.input Input"),
        ("module", "-1,.output.0,forward", "actv .output Output"),
        ("module", "1,1:fc.grad_input.2,backward", "actv_grad 1:fc_2.input Input"),
        ("weight_grad", "0,0:fc.weight,unreduced", "grad_unreduced fc.weight Output"),
        ("weight_grad", "-1,fc.weight,reduced", "grad_reduced fc.weight Output"),
        ("optimizer", "-1,fc.weight.exp_avg_sq,exp_avg_sq", "exp_avg_sq fc.weight Output"),
        ("param", "-1,fc.weight,param_updated", "param_updated fc.weight Output"),
        ("cc", ",all_reduce/post,comm", "comm all_reduce/post Output"),
    ];
    for (monitor, cells, expected) in cases {
        let csv = format!("vpp_stage,module_name,scope,step,norm\n{cells},4,nan\n");
        let output = read_file(&format!("{monitor}_step3-5.csv"), csv);
        let (record, strings) = (output.batch.records[0], &output.batch.strings);
        let (op_type, op_name) = (&strings[record.op_type], &strings[record.op_name]);
        assert_eq!(format!("{op_type} {op_name} {:?}", record.io), expected);
        assert_eq!((record.iteration, record.stats.infer_non_finite().nan), (Some(4), true));
    }
    let output = read_file("param_step0-0.csv", "step,module_name,scope\n0,w,other\n");
    assert_eq!(output.get_errors()[0].line, Some(2));
}

#[test]
fn any_subset_of_the_columns_is_read() {
    let cases = [
        ("name,step,zeros,id,shape\nw,3,0.25,x,\"[2, 4]\"\n", r#"w 3 {"count": 8.0, "zero": 2.0}"#),
        ("name,step,zeros\nw,3,0.25\n", "w 3 {}"),
        ("vpp_stage,name,step,nans\n1,w,3,2.0\n", r#"1:w 3 {"nan": 2.0}"#),
        ("name,step,norm,dtype\na.input,3,nan,Float32\n", r#"a.input 3 {"l2": NaN}"#),
        (
            "name,step,norm\n.input,3,nan\na_1.output,3,nan\n.output,3,nan\n",
            r#".output 3 {"l2": NaN}"#,
        ),
        ("\u{feff}Run 7\r\n\r\nName;Step;Max;\r\n;;;\r\nw;3;-1,5;\r\n", r#"w 3 {"max": -1.5}"#),
    ];
    for (csv, expected) in cases {
        let output = read_file(FILE_NAME, csv);
        assert_eq!(
            (describe_records(&output.batch), output.get_errors().len()),
            (vec![expected.into()], 0)
        );
    }
}

#[test]
fn an_invalid_line_does_not_affect_the_others() {
    let output = read_file(FILE_NAME, "name,step,norm\na,0,x\nb,0\nc,0,1\nd,0,12");
    assert_eq!(describe_records(&output.batch), [r#"c 0 {"l2": 1.0}"#, "d 0 {}"]);
    let errors =
        output.get_errors().iter().map(|error| (error.line.unwrap(), error.kind)).collect_vec();
    assert_eq!(
        errors,
        [(2, ReadErrorKind::Corrupt), (3, ReadErrorKind::Corrupt), (5, ReadErrorKind::Truncated)]
    );
}

#[test]
fn a_step_runs_forward_then_backward_then_the_optimizer() {
    let kinds =
        ["actv", "actv_grad", "grad_unreduced", "grad_reduced", "param_origin", "param_updated"];
    let mut batch = RecordBatch::default();
    for kind in kinds.iter().rev() {
        batch.append(read_file(&format!("{kind}_0-1.csv"), "name,step,norm\nw,0,1\nw,1,1\n").batch);
    }
    let (table, segments, _) = CallTable::assemble(batch, None);
    assert_eq!(table.calls().map(|call| call.op_type()).collect_vec(), kinds.repeat(2));
    assert_eq!(segments.iter().map(|segment| segment.iteration).collect_vec(), [Some(0), Some(1)]);
}

proptest! {
    #![proptest_config(create_proptest_config(500))]

    #[test]
    fn resuming_after_any_truncation_gives_all_records(length in 0..RECORDED_CSV.len()) {
        let (expected, first) = (
            describe_records(&read_file(FILE_NAME, RECORDED_CSV).batch),
            read_file(FILE_NAME, &RECORDED_CSV[..length]),
        );
        prop_assert!(expected.starts_with(&describe_records(&first.batch)));
        prop_assert!(first.get_errors().iter().all(|error| error.kind == ReadErrorKind::Truncated));
        if first.resume_point.is_some() {
            let resumed = resume_file(FILE_NAME, RECORDED_CSV, first.resume_point);
            prop_assert_eq!(
                [describe_records(&first.batch), describe_records(&resumed.batch)].concat(),
                expected
            );
        }
    }

    #[test]
    fn a_changed_byte_loses_at_most_two_records(
        index in RECORDED_CSV.find('\n').unwrap() + 1..RECORDED_CSV.len(),
        byte: u8,
    ) {
        let mut bytes = RECORDED_CSV.as_bytes().to_vec();
        bytes[index] = byte;
        prop_assert!(
            read_file(FILE_NAME, bytes).batch.records.len() + 2
                >= read_file(FILE_NAME, RECORDED_CSV).batch.records.len()
        );
    }
}
