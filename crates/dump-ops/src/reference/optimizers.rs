//! Kernels that update their inputs in place.
//!
//! A weight is computed from the dumped new moments. It is therefore checked even in the first
//! dumped iteration, in which the old moments are unknown.

use super::arguments::{Arguments, NAMED, Outputs, Result, require};
use crate::array::arithmetic::{allow_alternative, compare, select};
use crate::array::functions::{power, sqrt, square};
use crate::array::layout::broadcast_to;
use crate::array::node::Array;

/// Expects `value` in the input `slot` after the call, and returns what the dump has there.
fn update<'a>(arguments: &Arguments<'a>, slot: usize, value: Array) -> Result<&'a Array> {
    let updated = arguments.call.get_updated_input(slot)?;
    arguments.expect(updated, broadcast_to(&value, updated.shape()));
    Ok(updated)
}

/// Writes `combine(variable, value)` to the variable, which an API also returns.
pub fn assign(arguments: &Arguments<'_>, combine: fn(&Array, &Array) -> Array) -> Outputs {
    let variable = arguments.get_tensor(0, "variable");
    let variable = variable.unwrap_or_else(|_| Array::unknown(Vec::new()));
    let value = combine(&variable, &arguments.get_tensor(1, "value src other")?);
    arguments.ignore(2, "non_blocking");
    write_variable(arguments, value)
}

/// Expects `value` in the first input of a kernel, or in the output of an API.
pub fn write_variable(arguments: &Arguments<'_>, value: Array) -> Outputs {
    if arguments.is_kernel() {
        if update(arguments, 0, value.clone()).is_ok() {
            return Ok(Vec::new());
        }
        // A subgraph's variable is not dumped. The output is the variable on most devices.
        arguments.note_assumption();
    }
    Ok(vec![broadcast_to(&value, arguments.get_output(0)?.shape())])
}

pub fn apply_momentum(arguments: &Arguments<'_>) -> Outputs {
    let names = ["variable", "accumulation", "learning_rate", "gradient", "momentum"];
    let [weight, velocity, rate, gradient, momentum] = arguments.get_tensors(names)?;
    require(arguments.find_number(NAMED, "gradient_scale")?.is_none_or(|scale| scale == 1.0))?;
    let velocity = update(arguments, 1, velocity * &momentum + &gradient)?;
    if arguments.get_flag(NAMED, "use_nesterov", false)? {
        update(arguments, 0, weight - (gradient * &rate + velocity * momentum * rate))?;
        // Not every device's kernel implements the flag.
        arguments.note_assumption();
    } else {
        update(arguments, 0, weight - velocity * rate)?;
    }
    Ok(Vec::new())
}

pub fn sgd(arguments: &Arguments<'_>) -> Outputs {
    let names = ["parameters", "gradient", "learning_rate", "accum", "momentum", "stat"];
    let [weight, gradient, rate, velocity, momentum, is_first_step] =
        arguments.get_tensors(names)?;
    let gradient = gradient + &weight * arguments.get_scalar(NAMED, "weight_decay", 0.0)?;
    let mut direction = gradient.clone();
    if arguments.get_number(4, "momentum", 0.0)? != 0.0 {
        let damped = &gradient * (-arguments.get_scalar(NAMED, "dampening", 0.0)? + 1.0);
        let velocity = select(
            &compare(&is_first_step, 0.0, f64::gt),
            &gradient,
            velocity * &momentum + damped,
        );
        let velocity = update(arguments, 3, velocity)?;
        let is_nesterov = arguments.get_flag(NAMED, "nesterov", false)?;
        direction = if is_nesterov { gradient + velocity * momentum } else { velocity.clone() };
    }
    update(arguments, 0, weight - direction * rate)?;
    Ok(Vec::new())
}

/// The moving average `beta · average + (1 - beta) · sample`, in either of its usual forms.
fn average(previous: &Array, sample: &Array, beta: &Array) -> Array {
    let weight = -beta + 1.0;
    allow_alternative(
        &(previous * beta + sample * &weight),
        &(previous + (sample - previous) * weight),
    )
}

/// Updates the moments in slots 1 and 2, and returns their dumped values.
fn update_moments<'a>(
    arguments: &Arguments<'a>,
    gradient: &Array,
    betas: [&Array; 2],
) -> Result<[&'a Array; 2]> {
    let first = average(&arguments.get_tensor(1, "m")?, gradient, betas[0]);
    let second = average(&arguments.get_tensor(2, "v")?, &square(gradient), betas[1]);
    Ok([update(arguments, 1, first)?, update(arguments, 2, second)?])
}

pub fn adam(arguments: &Arguments<'_>) -> Outputs {
    let names = [
        "var",
        "m",
        "v",
        "beta1_power",
        "beta2_power",
        "lr",
        "beta1",
        "beta2",
        "epsilon",
        "gradient",
    ];
    let [weight, _, _, beta1_power, beta2_power, rate, beta1, beta2, epsilon, gradient] =
        arguments.get_tensors(names)?;
    arguments.ignore(10, "use_locking");
    let [first, second] = update_moments(arguments, &gradient, [&beta1, &beta2])?;
    let is_nesterov = arguments.get_flag(11, "use_nesterov", false)?;
    let direction = if is_nesterov { average(first, &gradient, &beta1) } else { first.clone() };
    let rate = rate * sqrt(&(-beta2_power + 1.0)) / (-beta1_power + 1.0);
    update(arguments, 0, weight - rate * direction / (sqrt(second) + epsilon))?;
    Ok(Vec::new())
}

pub fn adam_weight_decay(arguments: &Arguments<'_>) -> Outputs {
    let names = ["var", "m", "v", "lr", "beta1", "beta2", "epsilon", "decay", "gradient"];
    let [weight, _, _, rate, beta1, beta2, epsilon, decay, gradient] =
        arguments.get_tensors(names)?;
    arguments.ignore(9, "use_locking");
    let [first, second] = update_moments(arguments, &gradient, [&beta1, &beta2])?;
    update(arguments, 0, &weight - rate * (first / (sqrt(second) + epsilon) + decay * &weight))?;
    Ok(Vec::new())
}

pub fn adamw(arguments: &Arguments<'_>) -> Outputs {
    let names =
        ["var", "m", "v", "max_v", "gradient", "step", "lr", "beta1", "beta2", "decay", "epsilon"];
    let [weight, _, _, _, gradient, step, rate, beta1, beta2, decay, epsilon] =
        arguments.get_tensors(names)?;
    arguments.reject(11, "amsgrad")?;
    arguments.reject(12, "maximize")?;
    // No recording from a device shows whether `step` counts from 0 or from 1.
    arguments.note_assumption();
    let [first, second] = update_moments(arguments, &gradient, [&beta1, &beta2])?;
    for step in [&step + 1.0, step] {
        let [first, second] = [(first, &beta1), (second, &beta2)]
            .map(|(moment, beta)| moment / (-power(beta, &step) + 1.0));
        update(
            arguments,
            0,
            &weight * (-(&rate * &decay) + 1.0) - &rate * first / (sqrt(&second) + &epsilon),
        )?;
    }
    Ok(Vec::new())
}
