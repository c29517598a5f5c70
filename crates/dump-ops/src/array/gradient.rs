//! Reverse-mode differentiation, which derives each backward kernel from its forward kernel.

use super::layout::{broadcast_to, reshape, stack};
use super::node::{Array, Structure};
use super::product::{matmul, transpose};
use super::reduction::sum_with_stored_partials;
use super::region::broadcast_shapes;
use foldhash::{HashMap, HashSet};

/// Returns the gradient of each of `targets`, given pairs of an output and its gradient. It is
/// invalid for a target that no output depends on differentiably.
pub fn differentiate(outputs: &[(Array, Array)], targets: &[Array]) -> Vec<Array> {
    let (mut order, mut visited) = (Vec::new(), HashSet::default());
    let mut terms = HashMap::<usize, Vec<Array>>::default();
    for (output, gradient) in outputs {
        sort_topologically(output, &mut visited, &mut order);
        terms.entry(output.address()).or_default().push(reshape(gradient, output.shape()));
    }
    let mut gradients = HashMap::default();
    for array in order.iter().rev() {
        let Some(gradient) = terms.remove(&array.address()).map(add_terms) else { continue };
        let node = array.node();
        let operand_gradients = match &node.derivative {
            Some(_)
                if array.is_valid()
                    && let Some(swapped) = transpose_product(array, &gradient) =>
            {
                vec![swapped]
            }
            Some(derivative) if array.is_valid() && gradient.is_valid() => {
                derivative(&gradient, array, &node.operands)
            }
            _ => vec![Array::invalid(); node.operands.len()],
        };
        for (operand, term) in node.operands.iter().zip(operand_gradients) {
            terms.entry(operand.address()).or_default().push(sum_to_shape(&term, operand.shape()));
        }
        gradients.insert(array.address(), gradient);
    }
    let find_gradient = |target: &Array| gradients.get(&target.address()).cloned();
    targets.iter().map(|target| find_gradient(target).unwrap_or_else(Array::invalid)).collect()
}

/// Returns the gradient of `x` in `function(x)`, given the `gradient` of the result.
pub fn differentiate_function(
    x: &Array,
    gradient: &Array,
    function: impl FnOnce(&Array) -> Array,
) -> Array {
    differentiate(&[(function(x), gradient.clone())], std::slice::from_ref(x)).remove(0)
}

/// Keeps the gradient of a transposed weight a plain product, which can be screened.
fn transpose_product(array: &Array, gradient: &Array) -> Option<Array> {
    let (Structure::Transposed(_), Structure::Product { left, right, addend: None }) =
        (&array.node().structure, &gradient.node().structure)
    else {
        return None;
    };
    let swapped = matmul(&transpose(right), &transpose(left));
    if swapped.shape() == array.node().operands[0].shape() { Some(swapped) } else { None }
}

fn sort_topologically(array: &Array, visited: &mut HashSet<usize>, order: &mut Vec<Array>) {
    if visited.insert(array.address()) {
        for operand in &array.node().operands {
            sort_topologically(operand, visited, order);
        }
        order.push(array.clone());
    }
}

fn add_terms(terms: Vec<Array>) -> Array {
    match &terms[..] {
        [term] => term.clone(),
        [first, second] => first + second,
        _ => reshape(&sum_with_stored_partials(&stack(&terms, 0), &[0]), terms[0].shape()),
    }
}

/// Sums `x` over the axes along which an operand of `shape` is broadcast.
pub fn sum_to_shape(x: &Array, shape: &[usize]) -> Array {
    let Some(full_shape) = broadcast_shapes(x.shape(), shape) else { return Array::invalid() };
    let new_axis_count = full_shape.len() - shape.len();
    let is_broadcast = |&axis: &usize| axis < new_axis_count || shape[axis - new_axis_count] == 1;
    let axes: Vec<usize> = (0..full_shape.len()).filter(is_broadcast).collect();
    reshape(&sum_with_stored_partials(&broadcast_to(x, &full_shape), &axes), shape)
}
