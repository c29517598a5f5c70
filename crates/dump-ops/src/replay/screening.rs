//! Freivalds' check, which finds the suspect rows of a matrix product in O(n²) time.
//!
//! For `C = A·B` and a matrix `R` of a few random columns, a wrong element of `C` shows in its row
//! of `C·R - A·(B·R)`. The rows with the largest residuals are then recomputed exactly. The screen
//! has no threshold and decides nothing, so it cannot cause a false mismatch.

use super::deviation::Sample;
use crate::array::indexing::{Indices, take};
use crate::array::layout::{broadcast_to, narrow, reshape};
use crate::array::node::{Array, Evaluation, Evaluator, Structure};
use crate::array::precision::{Bounded, Precision};
use crate::array::product::{Tile, matmul, matmul_add, split_matrix, transpose};
use crate::array::region::{Region, cover_shape, project_region, split_region};
use crate::array::simd::{LANE_COUNT, Lanes};

/// The columns of `R`. Each covers one group of the columns of `C`, so that a residual holds the
/// rounding errors of that group alone.
const PROBE_COUNT: usize = LANE_COUNT;
/// A smaller matrix is recomputed in full, which then costs about as much as reading it.
const MIN_SCREENED_ROW_COUNT: usize = 64;
const MIN_SCREENED_MULTIPLY_COUNT: usize = 1 << 21;

/// A product whose rows are ranked by their residuals.
pub(super) struct ScreenedProduct {
    left: Array,
    right: Array,
    addend: Option<Array>,
    /// In the shape of the product.
    dumped: Array,
    /// For each matrix in row-major order: its rows, the most suspect first.
    ranked_rows: Vec<Vec<u32>>,
}

impl ScreenedProduct {
    /// Returns `None` unless `expected` is a large product.
    pub fn new(expected: &Array, dumped: &Array, precision: Precision) -> Evaluation<Option<Self>> {
        let Structure::Product { left, right, addend } = expected.node().structure.clone() else {
            return Ok(None);
        };
        let dumped = reshape(dumped, matmul(&left, &right).shape());
        let (&[.., row_count, length], &[.., column_count]) = (left.shape(), right.shape()) else {
            return Ok(None);
        };
        // Operands that are products themselves would be computed twice.
        if row_count < MIN_SCREENED_ROW_COUNT
            || (row_count * length).saturating_mul(column_count) < MIN_SCREENED_MULTIPLY_COUNT
            || left.has_product()
            || right.has_product()
        {
            return Ok(None);
        }
        let product = addend.as_ref().map_or(dumped.clone(), |addend| &dumped - addend);
        let (mut evaluator, probes) = (Evaluator::new(precision), create_probes(column_count));
        let mut ranked_rows = Vec::new();
        for batch in iter_batch_indices(&dumped) {
            let projected_right = project(&mut evaluator, &right, &batch, &probes, |_, _| {})?;
            let expected = project(&mut evaluator, &left, &batch, &projected_right, |_, _| {})?;
            let mut squares = vec![0.0; row_count];
            // The dumped product is never transposed.
            let actual = project(&mut evaluator, &product, &batch, &probes, |first_row, tile| {
                for (square, row) in squares[first_row..].iter_mut().zip(tile.iter_stored_rows()) {
                    *square += sum_squares(row);
                }
            })?;
            let score = |((actual, expected), square): ((&Lanes, &Lanes), f64)| {
                // `min` turns a NaN into Inf.
                let residuals =
                    actual.iter().zip(expected).map(|(a, b)| (a - b).abs().min(f64::INFINITY));
                match residuals.fold(0.0, f64::max) {
                    0.0 => 0.0,
                    residual => (residual / square.sqrt()).min(f64::INFINITY),
                }
            };
            let scores: Vec<f64> = actual.iter().zip(&expected).zip(squares).map(score).collect();
            let mut rows: Vec<u32> = (0..row_count as u32).collect();
            rows.sort_by(|&a, &b| scores[b as usize].total_cmp(&scores[a as usize]));
            ranked_rows.push(rows);
        }
        Ok(Some(Self { left, right, addend, dumped, ranked_rows }))
    }

    /// The multiply-adds that recomputing one row of every matrix takes.
    pub fn count_row_multiplies(&self) -> usize {
        self.right.shape().iter().rev().take(2).product::<usize>() * self.ranked_rows.len()
    }

    pub fn row_count(&self) -> usize {
        self.ranked_rows[0].len()
    }

    /// Returns the `count` most suspect rows of each matrix.
    pub fn select_rows(&self, count: usize) -> Vec<Sample> {
        let mut samples = Vec::new();
        for (index, (batch, ranked)) in
            iter_batch_indices(&self.dumped).zip(&self.ranked_rows).enumerate()
        {
            let mut rows: Vec<usize> = ranked.iter().take(count).map(|&row| row as usize).collect();
            rows.sort_unstable();
            let indices = Indices::from(&rows[..]);
            let take_rows =
                |x: &Array| take(&select_matrix(x, &batch), 0, &indices, Bounded::UNKNOWN);
            let addend = self
                .addend
                .as_ref()
                .map(|addend| take_rows(&broadcast_to(addend, self.dumped.shape())));
            samples.push(Sample {
                expected: matmul_add(
                    &take_rows(&self.left),
                    &select_matrix(&self.right, &batch),
                    addend.as_ref(),
                ),
                dumped: take_rows(&self.dumped),
                rows: Some(rows.iter().map(|row| index * ranked.len() + row).collect()),
                block_step: 1,
            });
        }
        samples
    }
}

fn iter_batch_indices(x: &Array) -> impl Iterator<Item = Vec<std::ops::Range<usize>>> + use<> {
    let batch_shape = &x.shape()[..x.ndim() - 2];
    split_region(&cover_shape(batch_shape), vec![1; batch_shape.len()])
}

/// Returns the matrix of `x` at the index `batch` that `x` is broadcast to.
fn select_matrix(x: &Array, batch: &Region) -> Array {
    if let Structure::Transposed(source) = &x.node().structure {
        return transpose(&select_matrix(source, batch));
    }
    let (batch_shape, matrix_shape) = x.shape().split_at(x.ndim() - 2);
    let ranges = project_region(batch, batch_shape).into_iter().enumerate();
    reshape(&ranges.fold(x.clone(), |x, (axis, range)| narrow(&x, axis, range)), matrix_shape)
}

/// The weights have random signs and magnitudes from 1 to 2, so that no errors cancel by design.
/// The seed is fixed, which makes a report reproducible.
fn create_probes(length: usize) -> Vec<Lanes> {
    let (mut probes, mut random) = (vec![Lanes::default(); length], fastrand::Rng::with_seed(0));
    for (index, weights) in probes.iter_mut().enumerate() {
        let sign = if random.bool() { 1.0 } else { -1.0 };
        weights[index * PROBE_COUNT / length] = sign * (1.0 + random.f64());
    }
    probes
}

/// Returns `x · probes` for the matrix at `batch`. `visit` gets each tile after its first row's index.
fn project(
    evaluator: &mut Evaluator,
    x: &Array,
    batch: &Region,
    probes: &[Lanes],
    mut visit: impl FnMut(usize, &Tile),
) -> Evaluation<Vec<Lanes>> {
    let row_count = x.shape()[x.ndim() - 2];
    let mut projection = vec![Lanes::default(); row_count];
    for [rows, columns] in split_matrix(x, [0..row_count, 0..probes.len()], PROBE_COUNT, usize::MAX)
    {
        let tile = Tile::read(evaluator, x, batch, [&rows, &columns])?;
        visit(rows.start, &tile);
        tile.project(&probes[columns], &mut projection[rows]);
    }
    Ok(projection)
}

/// The order of the additions is free, since the sum only scales a score.
fn sum_squares(elements: &[Bounded]) -> f64 {
    elements.iter().fold(0.0, |sum, x| f64::algebraic_add(sum, x.value * x.value))
}
