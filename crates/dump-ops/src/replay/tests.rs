//! No arguments make a reference kernel panic.

use super::{Array, Plan, RecordedCall, Value, check_result};
use crate::operator::{CallingConvention, Operator};
use crate::table;
use dump_core::DType;
use fastrand::Rng;

const CALLS_PER_NAME: usize = 150;

fn create_tensor(random: &mut Rng, usual_shape: &[usize]) -> Array {
    let shape = if random.u8(..4) > 0 { usual_shape.to_vec() } else { create_shape(random) };
    let values = (0..shape.iter().product::<usize>()).map(|_| random.i8(-1..3).into()).collect();
    let dtypes = [DType::Float32, DType::Float32, DType::BFloat16, DType::Int64, DType::Bool];
    Array::from_values(0, dtypes[random.usize(..dtypes.len())], shape, values)
}

fn create_shape(random: &mut Rng) -> Vec<usize> {
    (0..random.usize(..5)).map(|_| [0, 1, 1, 1, 2, 2, 2, 2, 2, 3][random.usize(..10)]).collect()
}

fn create_value(random: &mut Rng, shape: &[usize]) -> Value {
    let numbers = [0.0, 0.0, 1.0, 1.0, 2.0, -1.0, 0.5, 1e18, -1e18, f64::NAN];
    let create_number = |random: &mut Rng| Value::Number(numbers[random.usize(..numbers.len())]);
    match random.u8(..12) {
        0 => Value::None,
        1 => Value::Text(["same", "mean", "NCHW", "BSH"][random.usize(..4)].to_owned()),
        2 => Value::List((0..random.usize(..5)).map(|_| create_number(random)).collect()),
        3 => Value::List(
            (0..random.usize(..3)).map(|_| Value::Tensor(create_tensor(random, shape))).collect(),
        ),
        4..8 => create_number(random),
        _ => Value::Tensor(create_tensor(random, shape)),
    }
}

#[test]
fn random_arguments_give_a_plan_or_a_reason() {
    let (mut random, mut plan_count) = (Rng::with_seed(0), 0);
    let specs =
        table::iter_specs().filter(|spec| spec.reference.is_some() || !spec.variants.is_empty());
    let names = specs.flat_map(|spec| {
        spec.variants.iter().flat_map(|variant| variant.names).chain([&spec.name])
    });
    for name in names.flat_map(|name| [name; CALLS_PER_NAME]) {
        let (shape, is_kernel) = (create_shape(&mut random), random.u8(..3) == 0);
        let tensor_count = random.usize(1..4);
        let mut positional: Vec<Value> =
            (0..tensor_count).map(|_| Value::Tensor(create_tensor(&mut random, &shape))).collect();
        positional.extend((0..random.usize(..4)).map(|_| create_value(&mut random, &shape)));
        let mut call = RecordedCall {
            op_type: (*name).to_owned(),
            namespace: if is_kernel { None } else { Some("Functional".to_owned()) },
            outputs: vec![Value::Tensor(create_tensor(&mut random, &shape))],
            updated_inputs: (0..3).map(|slot| (slot, create_tensor(&mut random, &shape))).collect(),
            positional,
            ..RecordedCall::default()
        };
        call.group.members = vec![(0, call.positional.clone()); 2];
        let operator = Operator::new(
            name,
            if is_kernel { CallingConvention::Kernel } else { CallingConvention::Api },
        );
        let plans = [
            Plan::new(operator, &call),
            Plan::new_backward(operator, &call, &call.outputs, &call.positional[..1]),
        ];
        for plan in plans.iter().flatten() {
            plan_count += 1;
            for expectation in &plan.expectations {
                let deviation = check_result(plan, expectation, false).unwrap().deviation;
                assert!(deviation.wrong_count <= deviation.decided_count, "{name}");
            }
        }
    }
    assert!(plan_count > 1000, "only {plan_count} calls were replayed");
}
