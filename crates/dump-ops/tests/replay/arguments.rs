//! A call with a missing or an unknown argument is unsupported.

use crate::device::{
    Device, check_call, check_output, check_plan, look_up_operator, record_call, wrap_numbers,
};
use crate::workloads::to_matrix;
use dump_core::DType;
use dump_ops::replay::{Plan, RecordedCall, Unsupported, Value, find_setting_name};

#[test]
fn a_missing_argument_is_named() {
    let mut device = Device::new(DType::Float32, 0);
    let square = device.create_tensor(&[4, 4]);
    let x = device.wrap(&square);
    for (name, input_count, argument) in [
        ("Softmax", 1, "dim"),
        ("Primitive.Softmax", 1, "dim"),
        ("Transpose", 1, "dims"),
        ("MatMul", 2, "transpose_b"),
        ("AddExt", 2, "alpha"),
        ("Mul", 1, "other"),
    ] {
        let error = check_output(name, vec![x.clone(); input_count], x.clone()).unwrap_err();
        assert_eq!(error, Unsupported::MissingArgument(argument), "{name}");
    }
}

#[test]
fn transpose_flags_are_inferred_from_shapes_that_allow_one_setting() {
    let mut device = Device::new(DType::Float32, 0);
    let (x, weight) = (device.create_tensor(&[5, 4]), device.create_tensor(&[6, 4]));
    let y = device.store(to_matrix(&x).dot(&to_matrix(&weight).t()));
    let check = check_output(
        "Primitive.MatMul",
        vec![device.wrap(&x), device.wrap(&weight)],
        device.wrap(&y),
    )
    .unwrap();
    assert_eq!((check.deviation.decided_count, check.deviation.wrong_count), (30, 0));
}

#[test]
fn an_argument_that_the_kernel_does_not_read_is_an_unknown_variant() {
    let mut device = Device::new(DType::Float32, 0);
    let tensor = device.create_tensor(&[4]);
    let x = device.wrap(&tensor);
    let mut call =
        RecordedCall { outputs: vec![x.clone()], ..record_call("Torch.round", vec![x.clone()]) };
    call.named.push(("decimals".to_owned(), Value::Number(3.0)));
    assert_eq!(check_call(&call).unwrap_err(), Unsupported::UnknownVariant);
    let error = check_output("Torch.exp", vec![x.clone(), wrap_numbers(&[1])], x.clone());
    assert_eq!(error.unwrap_err(), Unsupported::UnknownVariant);
    assert_eq!(check_output("Hadamard", vec![x.clone()], x).unwrap_err(), Unsupported::NoKernel);
}

#[test]
fn a_backward_record_is_matched_in_any_order() {
    let mut device = Device::new(DType::Float32, 0);
    let [x, weight, gradient] = [[5, 4], [6, 4], [5, 6]].map(|shape| device.create_tensor(&shape));
    let forward = record_call("Functional.linear", vec![device.wrap(&x), device.wrap(&weight)]);
    let input_gradient = device.store(to_matrix(&gradient).dot(&to_matrix(&weight)));
    let transposed_weight_gradient = device.store(to_matrix(&x).t().dot(&to_matrix(&gradient)));
    let count_wrong = |factor: f32| {
        let results = [
            device.wrap(&(&transposed_weight_gradient * factor)),
            Value::None,
            device.wrap(&input_gradient),
        ];
        let plan = Plan::new_backward(
            look_up_operator(&forward),
            &forward,
            &[device.wrap(&gradient)],
            &results,
        );
        check_plan(&plan.unwrap(), false).deviation.wrong_count
    };
    assert_eq!([count_wrong(1.0), count_wrong(1.5)], [0, 24]);
}

#[test]
fn an_unchanged_gradient_is_wrong_unless_the_forward_call_was_in_place() {
    let mut device = Device::new(DType::Float32, 0);
    let [x, gradient] = [[5, 4]; 2].map(|shape| device.create_tensor(&shape));
    let count_wrong = |is_in_place: bool| {
        let arguments = vec![device.wrap(&x), Value::Number(is_in_place.into())];
        let forward = record_call("Functional.relu", arguments);
        let [gradients, results] = [(); 2].map(|()| [device.wrap(&gradient)]);
        let plan = Plan::new_backward(look_up_operator(&forward), &forward, &gradients, &results);
        check_plan(&plan.unwrap(), false).deviation.wrong_count
    };
    let negative_count = x.iter().filter(|&&value| value < 0.0).count();
    assert!(negative_count > 0);
    assert_eq!([count_wrong(false), count_wrong(true)], [negative_count, 0]);
}

#[test]
fn a_positional_setting_has_the_name_that_its_kernel_reads() {
    let mut device = Device::new(DType::Float32, 0);
    let tensor = device.create_tensor(&[2, 4]);
    let find_name = |name: &str, settings: Vec<Value>| {
        let position = settings.len();
        let call = record_call(name, [vec![device.wrap(&tensor)], settings].concat());
        find_setting_name(look_up_operator(&call), &call, position)
    };
    let settings = vec![wrap_numbers(&[4]), Value::None, Value::None, Value::Number(0.01)];
    assert_eq!(find_name("Functional.layer_norm", settings), Some("eps"));
    assert_eq!(find_name("Tensor.mul", vec![Value::Number(2.0)]), None);
}
