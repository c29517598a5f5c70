//! Collectives, which are recomputed from the inputs of all ranks in the group.

use super::arguments::{Arguments, NAMED, Outputs, Result, require};
use super::recorded_call::{Unsupported, Value, list_leaves};
use crate::array::layout::{concatenate, flatten, narrow, reshape, stack};
use crate::array::node::Array;
use crate::array::product::{matmul, transpose};
use crate::array::reduction::{reduce_max, reduce_min, sum_stepwise};

/// Returns the flattened data of each member. If `has_buffer`, an API may take the buffer for the
/// result before the data.
fn list_inputs(arguments: &Arguments<'_>, has_buffer: bool) -> Result<Vec<Array>> {
    arguments.ignore_from(0);
    arguments.ignore(NAMED, "group async_op tag");
    let mut inputs = Vec::new();
    for (_, values) in &arguments.call.group.members {
        let is_data_second = has_buffer
            && !arguments.is_kernel()
            && matches!(values.get(1), Some(Value::Tensor(_) | Value::List(_)));
        let parts = list_leaves(values.get(usize::from(is_data_second)));
        let parts: Option<Vec<Array>> =
            parts.iter().map(|part| part.as_tensor().map(flatten)).collect();
        inputs.push(concatenate(&parts.ok_or(Unsupported::MissingArgument("tensor"))?, 0));
    }
    if inputs.is_empty() { Err(Unsupported::MissingArgument("group")) } else { Ok(inputs) }
}

/// Divides `result` among the tensors of the first output, which is one tensor or a list.
fn distribute(arguments: &Arguments<'_>, result: &Array) -> Outputs {
    let (mut outputs, mut end) = (Vec::new(), 0);
    for output in list_leaves(arguments.call.outputs.first()) {
        let output = output.as_tensor().ok_or(Unsupported::MissingResult)?;
        let start = end;
        end += output.element_count();
        outputs.push(reshape(&narrow(result, 0, start..end), output.shape()));
    }
    require(end == result.element_count())?;
    Ok(outputs)
}

/// Combines `inputs` by the argument `op`.
fn reduce(arguments: &Arguments<'_>, position: usize, inputs: &[Array]) -> Result<Array> {
    let (terms, name) = (stack(inputs, 0), arguments.get_text(position, "op", "sum")?);
    let result = match name.rsplit('.').next() {
        Some("sum") => sum_stepwise(&terms, &[0]),
        Some("avg" | "mean") => sum_stepwise(&(terms / inputs.len() as f64), &[0]),
        Some("max") => reduce_max(&terms, &[0]),
        Some("min") => reduce_min(&terms, &[0]),
        _ => return Err(Unsupported::UnknownVariant),
    };
    Ok(flatten(&result))
}

/// Returns this rank's share of the vector `x`.
fn get_own_share(arguments: &Arguments<'_>, x: &Array) -> Array {
    let group = &arguments.call.group;
    let length = x.element_count() / group.members.len();
    narrow(x, 0, group.own_index * length..(group.own_index + 1) * length)
}

pub fn all_reduce(arguments: &Arguments<'_>) -> Outputs {
    arguments.notes.borrow_mut().is_replicated = true;
    distribute(arguments, &reduce(arguments, 1, &list_inputs(arguments, false)?)?)
}

pub fn all_gather(arguments: &Arguments<'_>) -> Outputs {
    arguments.notes.borrow_mut().is_replicated = true;
    distribute(arguments, &concatenate(&list_inputs(arguments, true)?, 0))
}

pub fn reduce_scatter(arguments: &Arguments<'_>) -> Outputs {
    let inputs = list_inputs(arguments, true)?;
    let shares: Vec<Array> = inputs.iter().map(|input| get_own_share(arguments, input)).collect();
    let has_buffer =
        matches!(arguments.call.positional.get(1), Some(Value::Tensor(_) | Value::List(_)));
    require_equal_parts(arguments.call.positional.get(1))?;
    distribute(arguments, &reduce(arguments, 1 + usize::from(has_buffer), &shares)?)
}

/// Returns this rank's rows of the sum of every rank's product. No form has another reduction.
pub fn multiply_and_reduce_scatter(arguments: &Arguments<'_>) -> Outputs {
    for (position, names) in [
        (0, "input"),
        (1, "x2"),
        (2, "group hcom"),
        (3, "world_size"),
        (4, "reduce_op"),
        (6, "comm_turn"),
    ] {
        arguments.ignore(position, names);
    }
    require(arguments.find(5, "bias")?.is_none())?;
    arguments.reject(7, "trans_input")?;
    let (group, output) = (&arguments.call.group, arguments.get_output(0)?);
    let &[row_count, column_count] = output.shape() else {
        return Err(Unsupported::UnknownVariant);
    };
    let mut products = Vec::new();
    for (_, values) in &group.members {
        let [Value::Tensor(left), Value::Tensor(right), ..] = &values[..] else {
            return Err(Unsupported::MissingArgument("x2"));
        };
        // Without the flag, only a weight that is not square shows whether it is transposed.
        let is_transposed = match arguments.get_flag(8, "trans_x2", false) {
            Err(_) if right.shape() != [column_count; 2] => {
                right.shape().first() == Some(&column_count)
            }
            flag => flag?,
        };
        require(left.shape().first() == Some(&(row_count * group.members.len())))?;
        let rows = narrow(left, 0, group.own_index * row_count..(group.own_index + 1) * row_count);
        products.push(matmul(&rows, &if is_transposed { transpose(right) } else { right.clone() }));
    }
    if products.is_empty() {
        return Err(Unsupported::MissingArgument("group"));
    }
    Ok(vec![sum_stepwise(&stack(&products, 0), &[0])])
}

fn require_equal_parts(list: Option<&Value>) -> Result<()> {
    let parts: Vec<&Array> = list_leaves(list).into_iter().filter_map(Value::as_tensor).collect();
    require(parts.iter().all(|part| part.shape() == parts[0].shape()))
}

/// Supports the API, with equal shares along the first axis.
pub fn all_to_all(arguments: &Arguments<'_>) -> Outputs {
    require(arguments.has_defaults())?;
    arguments.reject(2, "output_split_sizes")?;
    arguments.reject(3, "input_split_sizes")?;
    for (_, values) in &arguments.call.group.members {
        require_equal_parts(values.get(1))?;
    }
    let inputs = list_inputs(arguments, true)?;
    let shares: Vec<Array> = inputs.iter().map(|input| get_own_share(arguments, input)).collect();
    distribute(arguments, &concatenate(&shares, 0))
}

pub fn broadcast(arguments: &Arguments<'_>) -> Outputs {
    arguments.notes.borrow_mut().is_replicated = true;
    let members = &arguments.call.group.members;
    // An API names the global rank, and a kernel the index in its group.
    let index = if arguments.has_defaults() {
        let rank = arguments.get_integer(1, "src")?;
        members.iter().position(|member| i64::from(member.0) == rank)
    } else {
        usize::try_from(arguments.get_integer(NAMED, "root_rank")?).ok()
    };
    let inputs = list_inputs(arguments, false)?;
    distribute(
        arguments,
        index.and_then(|index| inputs.get(index)).ok_or(Unsupported::UnknownVariant)?,
    )
}

/// The group has the sender alone.
pub fn receive(arguments: &Arguments<'_>) -> Outputs {
    arguments.ignore(NAMED, "src");
    distribute(arguments, &list_inputs(arguments, false)?[0])
}
