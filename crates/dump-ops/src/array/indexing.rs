//! Primitives that read and accumulate elements by index.

use super::layout::replace_length;
use super::node::{Array, Evaluation, Evaluator, MAX_INDEX_COUNT, Node};
use super::precision::{Bounded, Precision};
use super::region::{BLOCK_ELEMENT_COUNT, Region, count_elements, replace_range};
use std::rc::Rc;

/// Two slices are read at once if fewer elements lie between them: the cost of one more read.
const MAX_GAP_ELEMENT_COUNT: usize = 1024;

/// Indices along one axis. An index that is out of range refers to no element.
pub type Indices = Rc<[usize]>;

/// Returns `None` if there are more than [`MAX_INDEX_COUNT`] indices.
pub fn collect_indices(indices: impl Iterator<Item = usize>) -> Option<Indices> {
    let indices: Indices = indices.take(MAX_INDEX_COUNT + 1).collect();
    if indices.len() <= MAX_INDEX_COUNT { Some(indices) } else { None }
}

/// Returns the slices of `x` at `indices` along `axis`, and `fill` for an index out of range.
pub fn take(x: &Array, axis: usize, indices: &Indices, fill: Bounded) -> Array {
    let Some(&length) = x.shape().get(axis) else { return Array::invalid() };
    let (shape, all_indices) = (replace_length(x.shape(), axis, indices.len()), indices.clone());
    let node = Node::new(shape, vec![x.clone()], move |evaluator, operands, region| {
        let indices = all_indices[region[axis].clone()].iter().copied();
        let mut pairs: Vec<_> = indices.zip(0..).filter(|&(index, _)| index < length).collect();
        let mut elements = vec![fill; count_elements(region)];
        visit_slices(evaluator, &operands[0], axis, region, &mut pairs, |offset, slice| {
            elements[offset..][..slice.len()].copy_from_slice(slice);
        })?;
        Ok(elements.into())
    });
    let indices = indices.clone();
    node.build_with_derivative(move |gradient, _, _| {
        vec![scatter_add(gradient, axis, &indices, length)]
    })
}

/// The terms that are added to one element by a kernel that may store each partial sum.
#[derive(Clone, Copy, Default)]
pub struct ScatteredSum {
    sum: Bounded,
    /// `Σ|term|`.
    magnitude: f64,
    term_count: f64,
}

impl ScatteredSum {
    pub fn add(&mut self, term: Bounded) {
        self.sum.value += term.value;
        self.sum.bound += term.bound;
        self.magnitude += term.value.abs();
        self.term_count += 1.0;
    }

    /// Adds `count_roundings(term_count)` roundings of `Σ|term|` to the bound of a sum of several terms.
    pub fn finish(self, precision: &Precision, count_roundings: impl Fn(f64) -> f64) -> Bounded {
        if self.term_count <= 1.0 {
            return self.sum;
        }
        let error = count_roundings(self.term_count) * precision.round(self.magnitude, 0.0).bound;
        Bounded { bound: self.sum.bound + error, ..self.sum }
    }
}

/// Adds slice `i` of `x` along `axis` to slice `indices[i]` of `length` slices of zeros.
///
/// Kernels do so with atomic additions in any order, so the bound is the worst case.
pub fn scatter_add(x: &Array, axis: usize, indices: &Indices, length: usize) -> Array {
    if x.shape().get(axis) != Some(&indices.len()) {
        return Array::invalid();
    }
    let mut sorted: Vec<(usize, usize)> = indices.iter().copied().zip(0..).collect();
    sorted.sort_unstable();
    let shape = replace_length(x.shape(), axis, length);
    let node = Node::new(shape, vec![x.clone()], move |evaluator, operands, region| {
        let range = &region[axis];
        let [first, end] = [range.start, range.end].map(|i| sorted.partition_point(|x| x.0 < i));
        let targets = sorted[first..end].iter();
        let mut pairs: Vec<_> = targets.map(|&(index, from)| (from, index - range.start)).collect();
        let mut sums = vec![ScatteredSum::default(); count_elements(region)];
        visit_slices(evaluator, &operands[0], axis, region, &mut pairs, |offset, slice| {
            for (sum, &term) in sums[offset..].iter_mut().zip(slice) {
                sum.add(term);
            }
        })?;
        let finish = |sum: ScatteredSum| sum.finish(&evaluator.precision, |count| count - 1.0);
        Ok(sums.into_iter().map(finish).collect::<Vec<_>>().into())
    });
    let indices = indices.clone();
    node.build_with_derivative(move |gradient, _, _| {
        vec![take(gradient, axis, &indices, Bounded::default())]
    })
}

/// For each pair of an index along `axis` of `source` and a position along `axis` of `region`,
/// passes each contiguous part of that slice to `visit`, with its offset in the block of `region`.
fn visit_slices(
    evaluator: &mut Evaluator,
    source: &Array,
    axis: usize,
    region: &Region,
    pairs: &mut [(usize, usize)],
    mut visit: impl FnMut(usize, &[Bounded]),
) -> Evaluation<()> {
    let (outer_count, inner_count) =
        (count_elements(&region[..axis]), count_elements(&region[axis + 1..]));
    let max_gap = (MAX_GAP_ELEMENT_COUNT / inner_count).max(1);
    let max_span = (2 * BLOCK_ELEMENT_COUNT / (outer_count * inner_count)).max(1);
    pairs.sort_unstable();
    let is_near = |a: &(usize, usize), b: &(usize, usize)| b.0 - a.0 <= max_gap;
    for mut remaining in pairs.chunk_by(is_near) {
        while let Some(&(start, _)) = remaining.first() {
            let batch;
            (batch, remaining) =
                remaining.split_at(remaining.partition_point(|pair| pair.0 < start + max_span));
            let span = batch[batch.len() - 1].0 + 1 - start;
            let part = replace_range(region, axis, start..start + span);
            let block = evaluator.evaluate(source, &part)?;
            for (outer, slices) in block.chunks_exact(span * inner_count).enumerate() {
                for &(index, position) in batch {
                    let offset = (outer * region[axis].len() + position) * inner_count;
                    visit(offset, &slices[(index - start) * inner_count..][..inner_count]);
                }
            }
        }
    }
    Ok(())
}
