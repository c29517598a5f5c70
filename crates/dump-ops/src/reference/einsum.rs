//! Einstein summation, as a batched matrix product.

use super::arguments::{Arguments, Outputs, Result, require};
use super::recorded_call::{Unsupported, Value, list_leaves};
use crate::array::layout::{permute, reshape};
use crate::array::node::Array;
use crate::array::product::matmul;
use crate::array::reduction::sum;

/// A letter of the equation, or below `b'A'` the distance of an axis from the end of an ellipsis.
type Label = u8;

/// An array with a distinct label for each axis.
struct Term {
    array: Array,
    labels: Vec<Label>,
}

impl Term {
    fn find_axes(&self, labels: &[Label]) -> Vec<usize> {
        labels.iter().filter_map(|label| self.labels.iter().position(|own| own == label)).collect()
    }

    fn get_lengths(&self, labels: &[Label]) -> Vec<usize> {
        self.find_axes(labels).iter().filter_map(|&i| self.array.shape().get(i).copied()).collect()
    }

    /// Sums over the axes whose labels are not in `labels`, and orders the others as they are there.
    fn reduce_to(&self, labels: &[Label]) -> Array {
        let kept = self.find_axes(labels);
        let summed = Vec::from_iter((0..self.labels.len()).filter(|axis| !kept.contains(axis)));
        let ordered = permute(&sum(&self.array, &summed), &[kept, summed].concat());
        reshape(&ordered, &self.get_lengths(labels))
    }

    /// Returns the matrices whose rows and columns have the labels `rows` and `columns`.
    fn to_matrices(&self, batch: &[Label], rows: &[Label], columns: &[Label]) -> Array {
        let mut shape = self.get_lengths(batch);
        shape.extend(
            [rows, columns].map(|labels| self.get_lengths(labels).iter().product::<usize>()),
        );
        reshape(&self.reduce_to(&[batch, rows, columns].concat()), &shape)
    }

    /// Multiplies with `right`, and sums over the labels that are not in `needed`.
    fn contract(&self, right: &Self, needed: &[Label]) -> Self {
        let select = |own: &Self, other: &Self, is_shared: bool, is_needed: bool| -> Vec<Label> {
            let is_selected = |label: &Label| {
                other.labels.contains(label) == is_shared && needed.contains(label) == is_needed
            };
            own.labels.iter().copied().filter(is_selected).collect()
        };
        let (batch, inner) = (select(self, right, true, true), select(self, right, true, false));
        let (rows, columns) = (select(self, right, false, true), select(right, self, false, true));
        let product = matmul(
            &self.to_matrices(&batch, &rows, &inner),
            &right.to_matrices(&batch, &inner, &columns),
        );
        let batch_shape = product.shape().iter().take(batch.len()).copied().collect();
        let shape = [batch_shape, self.get_lengths(&rows), right.get_lengths(&columns)].concat();
        Self { array: reshape(&product, &shape), labels: [batch, rows, columns].concat() }
    }
}

/// Returns the labels that `subscripts` gives to `ndim` axes. A repeated label is unsupported.
fn parse_labels(subscripts: &str, ndim: usize) -> Result<Vec<Label>> {
    let (before, after) = subscripts.split_once("...").unwrap_or((subscripts, ""));
    let letter_count = before.len() + after.len();
    require(letter_count == ndim || letter_count < ndim && subscripts.contains("..."))?;
    let ellipsis = (0..(ndim - letter_count) as Label).rev();
    let labels: Vec<Label> = before.bytes().chain(ellipsis).chain(after.bytes()).collect();
    require((0..ndim).all(|axis| !labels[..axis].contains(&labels[axis])))?;
    Ok(labels)
}

/// Supports an explicit output and up to two operands. With more, the rounding errors depend on the
/// order of the products, which the framework chooses.
pub fn einsum(arguments: &Arguments<'_>) -> Outputs {
    let Some(Value::Text(equation)) = arguments.find(0, "equation")? else {
        return Err(Unsupported::MissingArgument("equation"));
    };
    let equation = equation.replace(' ', "");
    let (inputs, output) = equation.split_once("->").ok_or(Unsupported::UnknownVariant)?;
    let output_labels = parse_labels(output, arguments.get_output(0)?.ndim())?;
    arguments.ignore_from(1);
    let operands = list_leaves(arguments.call.positional.iter().skip(1));
    require(operands.len() == inputs.split(',').count())?;
    let mut terms = Vec::new();
    for (operand, subscripts) in operands.into_iter().zip(inputs.split(',')) {
        let array = arguments.convert_to_array(operand)?;
        terms.push(Term { labels: parse_labels(subscripts, array.ndim())?, array });
    }
    Ok(vec![match &terms[..] {
        [term] => term.reduce_to(&output_labels),
        [left, right] => left.contract(right, &output_labels).reduce_to(&output_labels),
        _ => return Err(Unsupported::UnknownVariant),
    }])
}
