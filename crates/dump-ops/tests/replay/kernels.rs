//! Kernels with several forms, on results that were computed by hand.

use crate::device::{
    Tensor, check_call, check_output, look_up_operator, record_call, wrap_as, wrap_numbers,
};
use dump_core::DType;
use dump_ops::InputValue;
use dump_ops::replay::{Group, RecordedCall, Value};

fn create_tensor(dtype: DType, shape: &[usize], values: &[f32]) -> Value {
    wrap_as(dtype, &Tensor::from_shape_vec(shape, values.to_vec()).unwrap())
}

fn create_floats(shape: &[usize], values: &[f32]) -> Value {
    create_tensor(DType::Float32, shape, values)
}

/// Checks that `call` is right with the result `values`, and wrong if the first of them changes.
fn assert_result(call: &RecordedCall, shape: &[usize], values: &[f32]) {
    let count_wrong = |offset: f32| {
        let mut values = values.to_vec();
        values[0] += offset;
        let (mut call, result) = (call.clone(), create_floats(shape, &values));
        let access = look_up_operator(&call).resolve_access(|_| InputValue::Present);
        match result {
            Value::Tensor(updated) if access.writes_input(0) => {
                call.updated_inputs.push((0, updated))
            }
            output => call.outputs.push(output),
        }
        check_call(&call).unwrap().deviation.wrong_count
    };
    assert_eq!([count_wrong(0.0), count_wrong(0.5)], [0, 1], "{}", call.op_type);
}

fn add_named(mut call: RecordedCall, name: &str, value: Value) -> RecordedCall {
    call.named.push((name.to_owned(), value));
    call
}

#[test]
fn scatter_kernels_add_to_their_variable() {
    let x = create_floats(&[2, 2], &[1.0, 2.0, 3.0, 4.0]);
    let indices = create_tensor(DType::Int32, &[2], &[1.0, 1.0]);
    let operands = vec![x, indices, create_floats(&[2, 2], &[10.0, 20.0, 30.0, 40.0])];
    assert_result(&record_call("ScatterAdd", operands.clone()), &[2, 2], &[1.0, 2.0, 43.0, 64.0]);
    let by_column = add_named(record_call("IndexAdd", operands), "axis", Value::Number(1.0));
    assert_result(&by_column, &[2, 2], &[1.0, 32.0, 3.0, 74.0]);
}

#[test]
fn a_cumulative_product_may_be_exclusive_and_reversed() {
    let x = create_floats(&[3], &[2.0, 3.0, 5.0]);
    for (flags, expected) in [
        ([0.0, 0.0], [2.0, 6.0, 30.0]),
        ([1.0, 0.0], [1.0, 2.0, 6.0]),
        ([1.0, 1.0], [15.0, 5.0, 1.0]),
    ] {
        let settings = [0.0, flags[0], flags[1]].map(Value::Number);
        let call = record_call("CumProd", [x.clone()].into_iter().chain(settings).collect());
        assert_result(&call, &[3], &expected);
    }
}

#[test]
fn each_group_of_rows_has_its_own_weight() {
    let x = create_floats(&[4, 1], &[1.0, 2.0, 3.0, 4.0]);
    let weights = create_floats(&[3, 1, 1], &[10.0, 100.0, 1000.0]);
    let lists = [x, weights].map(|tensor| Value::List(vec![tensor]));
    // The second group is empty, and the last row is in no group.
    for (list_type, group_list) in [(0.0, [2, 2, 3]), (1.0, [2, 0, 1])] {
        let call = record_call("NPU.npu_grouped_matmul", lists.to_vec());
        let call = add_named(call, "group_list", wrap_numbers(&group_list));
        let call = add_named(call, "group_list_type", Value::Number(list_type));
        assert_result(&call, &[4, 1], &[10.0, 20.0, 3000.0, -7.0]);
    }
}

#[test]
fn the_groups_of_a_weight_gradient_divide_the_inner_axis() {
    let x = create_floats(&[1, 3], &[1.0, 2.0, 3.0]);
    let gradient = create_floats(&[3, 1], &[10.0, 100.0, 1000.0]);
    let call = record_call("NPU.npu_grouped_matmul", vec![x, gradient]);
    let call = add_named(call, "group_list", wrap_numbers(&[2, 3]));
    assert_result(&call, &[2, 1, 1], &[210.0, 3000.0]);
}

#[test]
fn a_fused_reduce_scatter_sums_the_products_of_all_ranks() {
    let create_member = |rank: u32, factor: f32| {
        let x = create_floats(&[2, 2], &[1.0, 2.0, 3.0, 4.0]);
        (rank, vec![x, create_floats(&[2, 1], &[factor, 10.0 * factor])])
    };
    let members = vec![create_member(0, 1.0), create_member(1, -0.5)];
    let mut call = record_call("MatmulReduceScatter", members[1].1.clone());
    call.group = Group { members, own_index: 1 };
    assert_result(&call, &[1, 1], &[21.5]);
}

#[test]
fn a_dropout_with_more_zeros_than_its_probability_explains_is_wrong() {
    let count_wrong = |unwritten_count: usize| {
        let compute_output =
            |index: usize| if index < unwritten_count || index % 2 == 1 { 0.0 } else { 2.0 };
        let output = create_floats(&[1000], &Vec::from_iter((0..1000).map(compute_output)));
        let arguments = vec![create_floats(&[1000], &[1.0; 1000]), Value::Number(0.5)];
        check_output("Functional.dropout", arguments, output).unwrap().deviation.wrong_count
    };
    assert_eq!([0, 100, 400].map(count_wrong), [0, 0, 700]);
}
