//! Each kind of fault is named, with its elements.

use crate::dumps::{copy_demo, edit_tensor, find_file, index_volume, read_tensor, verify_path};
use dump_analysis::diagnosis::diagnose_run;
use dump_api::{Mismatch, VerificationOutcome};
use dump_store::TaskContext;
use dump_testkit::script::create_scripted_dump;

/// A float32 result of 12 rows and 16 columns.
const PRODUCT: &str = "up-Dense_MatMul-op0.";
const WIDTH: usize = 16;

/// Edits the product of iteration 1, given that of iteration 0.
fn find_mismatch(edit: impl FnOnce(&mut [f32], &[f32])) -> Mismatch {
    let dump = copy_demo("healthy", |_| true);
    let find_product = |iteration| find_file(&dump, &[iteration, PRODUCT, ".output.0."]);
    let (_, previous) = read_tensor(&find_product("/0/0/MatMul.Default"));
    edit_tensor(&find_product("/0/1/MatMul.Default"), |values| edit(values, &previous));
    let mut report = verify_path(dump.path());
    assert_eq!((report.outcome, report.mismatches.len()), (VerificationOutcome::Mismatched, 1));
    report.mismatches.remove(0)
}

fn edit_where(is_edited: fn(usize, usize) -> bool, edit: fn(f32) -> f32) -> Mismatch {
    find_mismatch(|values, _| {
        for (index, value) in values.iter_mut().enumerate() {
            if is_edited(index / WIDTH, index % WIDTH) {
                *value = edit(*value);
            }
        }
    })
}

#[test]
fn scaled_columns_are_located_with_their_line_and_values() {
    let mismatch = edit_where(|_, column| (4..8).contains(&column), |x| 1.5 * x);
    assert_eq!(mismatch.cause, "columns 4 to 7 are 1.5 times the right value");
    assert_eq!((mismatch.location.iteration, &*mismatch.location.op_type), (Some(1), "MatMul"));
    assert!(mismatch.source.unwrap().frame.code.contains("up"));
    assert_eq!(
        (mismatch.elements.count, &mismatch.elements.ranges[1]),
        (48, &(vec![1, 4], vec![1, 7]))
    );
    let first = &mismatch.values[0];
    assert_eq!(first.index, [0, 4]);
    assert!((first.dumped.0 / first.expected.0 - 1.5).abs() < 1e-4);
}

#[test]
fn each_cause_is_named() {
    let check = |is_edited, edit, cause: &str| assert_eq!(edit_where(is_edited, edit).cause, cause);
    check(
        |row, column| (row, column) == (3, 5),
        |x| f32::from_bits(x.to_bits() ^ 1 << 25),
        "element [3, 5] is wrong: one bit is flipped (bit 25, in the exponent), which points to hardware",
    );
    check(
        |_, _| true,
        |x| half::bf16::from_f32(x).into(),
        "the result is rounded through bfloat16",
    );
    check(|row, _| row >= 10, |_| 0.0, "rows 10 to 11 are 0, as if never written");
    check(
        |row, column| row < 2 && column >= 12,
        |x| x + 3.0,
        "the tile from [0, 12] to [1, 15] is wrong by up to 3",
    );
    check(
        |row, _| row == 2,
        |_| f32::NAN,
        "row 2 is NaN or Inf, although the inputs give a finite result",
    );
}

#[test]
fn a_row_of_the_previous_iteration_is_stale() {
    let mismatch =
        find_mismatch(|values, previous| values[..WIDTH].copy_from_slice(&previous[..WIDTH]));
    assert_eq!(mismatch.cause, "row 0 is stale, with the values of iteration 0");
}

#[test]
fn a_weight_that_an_optimizer_wrote_wrongly_is_found_in_the_first_iteration() {
    let dump = copy_demo("healthy", |_| true);
    edit_tensor(&find_file(&dump, &["/0/0/ApplyMomentum.", ".input.0."]), |values| {
        values[1] += 0.01
    });
    let location = verify_path(dump.path()).mismatches.remove(0).location;
    assert_eq!(
        (&*location.op_type, location.format_port()),
        ("ApplyMomentum", "input.0".to_owned())
    );
}

#[test]
fn a_diagnosis_tells_a_kernel_fault_from_an_overflow() {
    let find_cause = |script| {
        let dump = create_scripted_dump(script);
        let (store, volume, _index_directory) = index_volume(dump.path());
        let examination = diagnose_run(&store, &volume.runs()[0], &TaskContext::default()).unwrap();
        examination.diagnosis.verdict.origin.clone().unwrap().cause
    };
    assert!(
        find_cause("Mul 1 2e10 | 1 2e10 > 1 inf").contains("e20 at [1]. The kernel or the device")
    );
    assert!(find_cause("Mul 1 2e20 | 1 2e20 > 1 inf").contains("overflow"));
}

#[test]
fn a_rank_whose_collective_alone_is_wrong_is_suspect() {
    let dump = copy_demo("multi-rank", |_| true);
    edit_tensor(&find_file(&dump, &["rank_1/", "/0/0/AllReduce.", ".output.0."]), |values| {
        for value in values {
            *value *= 1.25;
        }
    });
    let report = verify_path(dump.path());
    assert_eq!(report.mismatches[0].location.op_type, "AllReduce");
    assert_eq!(report.ranks.iter().map(|rank| rank.is_suspect).collect::<Vec<_>>(), [false, true]);
    assert!(report.summary[1].text.contains("only rank 1 has mismatches"));
}
