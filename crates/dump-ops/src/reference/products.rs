//! Matrix products and linear layers.

use super::arguments::{Arguments, NAMED, Outputs, Result, convert_length, require};
use super::recorded_call::{Unsupported, list_leaves};
use crate::array::layout::{concatenate, insert_axis, narrow, reshape, split, stack};
use crate::array::node::Array;
use crate::array::product::{matmul, matmul_add, transpose};
use std::ops::Range;

/// Multiplies by NumPy's rules. A batch of rows and one matrix make one large product.
fn multiply(left: &Array, right: &Array, addend: Option<&Array>) -> Array {
    let right = if right.ndim() == 1 { insert_axis(right, 1) } else { right.clone() };
    match (left.shape(), right.shape()) {
        ([rows @ .., length], &[_, column_count]) if left.is_valid() => {
            let matrix = reshape(left, &[left.element_count() / length, *length]);
            reshape(&matmul_add(&matrix, &right, addend), &[rows, &[column_count]].concat())
        }
        ([_], _) => matmul_add(&insert_axis(left, 0), &right, addend),
        _ => matmul_add(left, &right, addend),
    }
}

pub fn multiply_matrices(arguments: &Arguments<'_>) -> Outputs {
    let [left, right] = arguments.get_tensors(["input x input_x", "other mat2 vec tensor"])?;
    Ok(vec![multiply(&left, &right, None)])
}

/// Returns the first two arguments, each transposed if its flag is set. Flags that the dump lacks
/// are inferred if only one setting fits the shapes.
fn get_transposed_operands(arguments: &Arguments<'_>, position: usize) -> Result<[Array; 2]> {
    // MindSpore 2.0 dumps a flattened operand of a product of matrices in its old shape.
    let has_batch = arguments.get_output(0)?.ndim() != 2;
    let [left, right] = arguments.get_tensors(["x", "y"])?.map(|x| match *x.shape() {
        [row_count, _, _, ..] if !has_batch && row_count > 0 => {
            arguments.note_assumption();
            reshape(&x, &[row_count, x.element_count() / row_count])
        }
        _ => x,
    });
    let list_forms = |x: &Array, flag: Result<bool>| match flag {
        Ok(true) => vec![transpose(x)],
        Ok(false) => vec![x.clone()],
        Err(Unsupported::MissingArgument(_)) => vec![x.clone(), transpose(x)],
        Err(_) => Vec::new(),
    };
    let left_forms =
        list_forms(&left, arguments.get_flag(position, "transpose_a transpose_x1 adj_x1", false));
    let right_forms = list_forms(
        &right,
        arguments.get_flag(position + 1, "transpose_b transpose_x2 adj_x2", false),
    );
    let output_shape = arguments.get_output(0)?.shape();
    let mut fitting = Vec::new();
    for left in &left_forms {
        let forms = right_forms.iter().filter(|right| matmul(left, right).shape() == output_shape);
        fitting.extend(forms.map(|right| [left.clone(), right.clone()]));
    }
    match fitting.pop() {
        Some(operands) if fitting.is_empty() => Ok(operands),
        Some(_) => Err(Unsupported::MissingArgument("transpose_b")),
        None => Err(Unsupported::UnknownVariant),
    }
}

/// The form that takes a flag to transpose each operand.
pub fn multiply_transposed(arguments: &Arguments<'_>) -> Outputs {
    let [left, right] = get_transposed_operands(arguments, 2)?;
    Ok(vec![multiply(&left, &right, None)])
}

pub fn multiply_transposed_with_bias(arguments: &Arguments<'_>) -> Outputs {
    let [left, right] = get_transposed_operands(arguments, 3)?;
    Ok(vec![multiply(&left, &right, Some(&arguments.get_tensor(2, "bias")?))])
}

pub fn linear(arguments: &Arguments<'_>) -> Outputs {
    let [x, weight] = arguments.get_tensors(["input x", "weight"])?;
    require(weight.ndim() == 2)?;
    Ok(vec![multiply(&x, &transpose(&weight), arguments.find_tensor(2, "bias")?.as_ref())])
}

/// `beta · input + alpha · left · right`.
pub fn add_product(arguments: &Arguments<'_>) -> Outputs {
    let [x, left, right] = arguments.get_tensors(["input", "mat1 batch1", "mat2 batch2"])?;
    let (beta, alpha) =
        (arguments.get_number(3, "beta", 1.0)?, arguments.get_number(4, "alpha", 1.0)?);
    let left = if alpha == 1.0 { left } else { left * arguments.get_scalar(4, "alpha", 1.0)? };
    let addend = match beta {
        // The input is then an uninitialized buffer.
        0.0 => None,
        1.0 => Some(x),
        _ => Some(x * arguments.get_scalar(3, "beta", 1.0)?),
    };
    Ok(vec![matmul_add(&left, &right, addend.as_ref())])
}

pub fn multiply_vectors(arguments: &Arguments<'_>) -> Outputs {
    require(arguments.get_input()?.ndim() == 1)?;
    multiply_matrices(arguments)
}

pub fn multiply_outer(arguments: &Arguments<'_>) -> Outputs {
    let [left, right] = arguments.get_tensors(["input", "vec2"])?;
    Ok(vec![insert_axis(&left, 1) * right])
}

/// The positions of the settings of a grouped product, which differ between its forms.
#[derive(Clone, Copy)]
pub struct GroupedForm {
    pub group_list: usize,
    pub split_item: usize,
    pub group_list_type: usize,
    /// Of `transpose_a`, which `transpose_b` follows.
    pub transpose: usize,
}

impl GroupedForm {
    /// The APIs, which take their settings by name.
    pub const API: Self =
        Self { group_list: NAMED, split_item: NAMED, group_list_type: NAMED, transpose: NAMED - 1 };
}

/// Returns the matrices of a tensor or of a list of tensors.
fn list_matrices(
    arguments: &Arguments<'_>,
    position: usize,
    names: &'static str,
) -> Result<Vec<Array>> {
    let mut matrices = Vec::new();
    for value in list_leaves(arguments.find(position, names)?) {
        let x = arguments.convert_to_array(value)?;
        require(x.is_valid())?;
        match *x.shape() {
            [_, _] => matrices.push(x),
            [count, row_count, column_count] => matrices.extend(
                split(&x, 0, vec![1; count]).iter().map(|x| reshape(x, &[row_count, column_count])),
            ),
            _ => return Err(Unsupported::UnknownVariant),
        }
    }
    Ok(matrices)
}

/// Multiplies each group of rows with its own weight, as the experts of a mixture do. With one
/// weight and a result of three axes, the groups divide the inner axis, as in a weight's gradient.
pub fn multiply_groups(arguments: &Arguments<'_>, form: GroupedForm) -> Outputs {
    // No recording from a device confirms the conventions of these kernels.
    arguments.note_assumption();
    // The shapes show `split_item` and `group_type`, which follows it.
    arguments.ignore(form.split_item, "split_item");
    arguments.ignore(form.split_item.saturating_add(1), "group_type");
    arguments.reject(form.group_list_type.saturating_add(1), "act_type")?;
    let mut operands =
        [list_matrices(arguments, 0, "x mat_a")?, list_matrices(arguments, 1, "weight mat_b")?];
    for (offset, name) in [(0, "transpose_a"), (1, "transpose_b")] {
        if arguments.find_number(form.transpose + offset, name)?.is_some_and(|flag| flag != 0.0) {
            operands[offset] = operands[offset].iter().map(transpose).collect();
        }
    }
    let ([x], weights) = (&operands[0][..], &operands[1]) else {
        return Err(Unsupported::UnknownVariant);
    };
    // The list holds the end of each group, or with type 1 its length.
    let list_type = arguments.find_number(form.group_list_type, "group_list_type")?.unwrap_or(0.0);
    require(list_type <= 1.0)?;
    let (mut groups, mut start) = (Vec::new(), 0usize);
    for entry in arguments.get_integers(form.group_list, "group_list offs")? {
        let end = convert_length(entry)? + if list_type == 1.0 { start } else { 0 };
        require(start <= end)?;
        groups.push(start..end);
        start = end;
    }
    if let ([weight], &[_, row_count, column_count]) =
        (&weights[..], arguments.get_output(0)?.shape())
    {
        let multiply_group = |group: Range<usize>| match group.len() {
            0 => Array::unknown(vec![row_count, column_count]),
            _ => matmul(&narrow(x, 1, group.clone()), &narrow(weight, 0, group)),
        };
        return Ok(vec![stack(&Vec::from_iter(groups.into_iter().map(multiply_group)), 0)]);
    }
    require(groups.len() == weights.len() && start <= x.shape()[0] && !weights.is_empty())?;
    let pairs = groups.into_iter().zip(weights).filter(|(group, _)| !group.is_empty());
    let mut parts: Vec<Array> =
        pairs.map(|(group, weight)| matmul(&narrow(x, 0, group), weight)).collect();
    // The rows after the last group are not written.
    if start < x.shape()[0] {
        parts.push(Array::unknown(vec![x.shape()[0] - start, weights[0].shape()[1]]));
    }
    Ok(vec![concatenate(&parts, 0)])
}
