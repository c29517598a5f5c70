//! The error metrics between a tensor and its reference, as totals that merge across blocks and
//! threads.

use super::cursor::{Cursor, split_into_blocks};
use super::decode::{Arithmetic, Scalar, widen_elements};
use super::difference_lanes::{count_errors, sum_errors};
use super::file_order::FileRegion;
use super::moments::{CHUNK_ELEMENTS, Moments};
use super::tolerance::Tolerance;
use crate::dtype::DType;
use crate::error::ReadError;
use std::ops::Range;

/// The number of elements that the search for the largest errors can skip at once.
const GROUP_ELEMENTS: usize = 64;

/// An element that differs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Deviation {
    /// The element's position in row-major order.
    pub position: u64,
    pub value: f64,
    pub reference: f64,
}

impl Deviation {
    /// The absolute error. It is infinite if a NaN or an Inf is paired with a different value.
    #[inline]
    pub fn abs_error(self) -> f64 {
        let Self { value, reference, .. } = self;
        match (value - reference).abs() {
            _ if value == reference || (value.is_nan() && reference.is_nan()) => 0.0,
            error if error.is_nan() => f64::INFINITY,
            error => error,
        }
    }
}

/// Running totals over the elements of a tensor and its reference. Arrays with a value for each
/// side are ordered `[target, reference]`. NaN equals NaN, and errors cover the elements where both
/// values are finite.
///
/// ```
/// use dump_core::values::Difference;
/// let mut difference = Difference::new(Default::default(), 1);
/// difference.add(0, &[1.0f32, 2.0, 3.0], &[1.0, 2.0, 4.0]);
/// assert_eq!((difference.max_error, difference.max_relative_error), (1.0, 0.25));
/// assert_eq!(difference.largest_deviations[0].position, 2);
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Difference {
    tolerance: Tolerance,
    max_deviations: usize,
    pub element_count: u64,
    /// Elements that are not equal.
    pub differing_count: u64,
    /// Elements that are not within the tolerance.
    pub out_of_tolerance_count: u64,
    /// Elements where a NaN or an Inf is paired with a different value.
    pub non_finite_count: u64,
    /// Elements whose relative error is below 0.1%, and below 0.5%.
    pub close_counts: [u64; 2],
    /// The sum of each side's finite values. Its bits do not depend on the other side.
    pub sums: [f64; 2],
    pub squares: [f64; 2],
    /// Each side's sum of squares where both values are finite: the denominator of relative errors.
    pub shared_squares: [f64; 2],
    /// The largest finite magnitude on either side.
    pub max_magnitude: f64,
    pub dot: f64,
    pub error_sum: f64,
    pub error_squares: f64,
    pub max_error: f64,
    /// Where the reference is 0, the error is taken relative to the working type's epsilon.
    pub max_relative_error: f64,
    /// The largest errors in descending order. Of equal errors, the first that was read comes first.
    pub largest_deviations: Vec<Deviation>,
}

impl Difference {
    /// Creates empty totals that retain the `max_deviations` largest errors.
    pub fn new(tolerance: Tolerance, max_deviations: usize) -> Self {
        Self { tolerance, max_deviations, ..Self::default() }
    }

    /// Accumulates the elements that start at `position`. Both slices must have the same length.
    pub fn add<T: Arithmetic>(&mut self, position: u64, values: &[T], references: &[T]) {
        self.add_with_moments(position, [values, references], &mut Default::default());
    }

    /// Like [`add`](Self::add), and also adds each side's values to its entry of `moments`.
    pub(super) fn add_with_moments<T: Arithmetic>(
        &mut self,
        position: u64,
        [values, references]: [&[T]; 2],
        moments: &mut [Moments; 2],
    ) {
        let chunks = values.chunks(CHUNK_ELEMENTS).zip(references.chunks(CHUNK_ELEMENTS));
        for (start, (a, b)) in (position..).step_by(CHUNK_ELEMENTS).zip(chunks) {
            let totals = self.measure_chunk(a, b, moments);
            self.accumulate_totals(&totals);
            let largest_error =
                if totals.non_finite_count > 0 { f64::INFINITY } else { totals.max_error };
            let retention_threshold = self.get_retention_threshold();
            // Errors in a 16-bit type often tie, and a tie never replaces the single largest.
            if self.max_deviations == 1 && largest_error > retention_threshold {
                self.find_deviations(start, a, b, T::from_f64(largest_error));
            } else if self.max_deviations > 1
                && largest_error > 0.0
                && largest_error >= T::from_f64(retention_threshold).into()
                && retention_threshold.is_finite()
            {
                self.find_deviations(start, a, b, T::from_f64(retention_threshold));
            }
        }
    }

    /// Returns the totals of one chunk, without its deviations.
    fn measure_chunk<T: Arithmetic>(&self, a: &[T], b: &[T], moments: &mut [Moments; 2]) -> Self {
        let is_identical = bytemuck::cast_slice::<T, u8>(a) == bytemuck::cast_slice::<T, u8>(b);
        let reference = moments[1].reduce_next_chunk(b);
        let sides =
            [if is_identical { reference } else { moments[0].reduce_next_chunk(a) }, reference];
        moments.iter_mut().zip(sides).for_each(|(total, chunk)| total.add_chunk(chunk));

        let (element_count, squares) = (a.len() as u64, sides.map(|side| side.get_square_sum()));
        let equal = Self {
            element_count,
            close_counts: [element_count; 2],
            sums: sides.map(|side| side.get_sum()),
            squares,
            shared_squares: squares,
            max_magnitude: sides[0].get_max_magnitude().max(sides[1].get_max_magnitude()),
            dot: squares[1],
            ..Self::default()
        };
        if is_identical {
            return equal;
        }
        let are_finite = sides.iter().all(Moments::is_finite);
        let (sums, counts) = if are_finite {
            (sum_errors::<T, false>(a, b), count_errors::<T, false>(a, b, self.tolerance))
        } else {
            (sum_errors::<T, true>(a, b), count_errors::<T, true>(a, b, self.tolerance))
        };
        Self {
            differing_count: counts.differing + counts.non_finite,
            out_of_tolerance_count: counts.out_of_tolerance + counts.non_finite,
            non_finite_count: counts.non_finite,
            close_counts: counts.not_close.map(|count| element_count - count - counts.non_finite),
            shared_squares: if are_finite { squares } else { sums.squares },
            dot: sums.dot,
            error_sum: sums.error_sum,
            error_squares: sums.error_squares,
            max_error: counts.max_error,
            max_relative_error: counts.max_relative_error,
            ..equal
        }
    }

    /// Records the deviations of each group that may contain an error of at least `threshold`.
    fn find_deviations<T: Arithmetic>(&mut self, position: u64, a: &[T], b: &[T], threshold: T) {
        let is_below_threshold = |a: T, b: T| (a - b).abs() < threshold;
        let groups = a.chunks(GROUP_ELEMENTS).zip(b.chunks(GROUP_ELEMENTS));
        for (start, (a, b)) in (position..).step_by(GROUP_ELEMENTS).zip(groups) {
            let below_threshold_flags =
                a.iter().zip(b).map(|(&a, &b)| u32::from(is_below_threshold(a, b)));
            if below_threshold_flags.sum::<u32>() < a.len() as u32 {
                for (position, (&a, &b)) in (start..).zip(a.iter().zip(b)) {
                    if !is_below_threshold(a, b) {
                        let (value, reference) = (a.into(), b.into());
                        self.record_deviation(Deviation { position, value, reference });
                    }
                }
            }
        }
    }

    /// Accumulates `range` of both cursors. An error includes the index of the cursor that failed.
    pub fn add_from_cursors(
        &mut self,
        cursors: [&mut Cursor<'_>; 2],
        range: Range<u64>,
    ) -> Result<(), (usize, ReadError)> {
        let fits_f32 =
            |cursor: &&mut Cursor<'_>| cursor.dtype().fits_f32() && cursor.dtype().is_float();
        if cursors.iter().all(fits_f32) {
            self.read_as::<f32>(cursors, range)
        } else {
            self.read_as::<f64>(cursors, range)
        }
    }

    fn read_as<T: Arithmetic>(
        &mut self,
        [a, b]: [&mut Cursor<'_>; 2],
        range: Range<u64>,
    ) -> Result<(), (usize, ReadError)> {
        use DType::{Complex64, Complex128, Int64, UInt64};
        let is_lossy = matches!(a.dtype(), Int64 | UInt64 | Complex64 | Complex128);
        let is_lossy = is_lossy && a.dtype() == b.dtype();
        let [mut value_buffer, mut reference_buffer] = [Vec::<T>::new(), Vec::new()];
        for block in split_into_blocks(range, a.get_block_size().max(b.get_block_size())) {
            if is_lossy {
                let dtype = a.dtype();
                let bytes = a.read_bytes(block.clone()).map_err(|error| (0, error))?;
                let reference_bytes = b.read_bytes(block.clone()).map_err(|error| (1, error))?;
                self.add_exact(block.start, dtype, [bytes, reference_bytes]);
            } else {
                let values =
                    a.read_values(block.clone(), &mut value_buffer).map_err(|error| (0, error))?;
                let references = b
                    .read_values(block.clone(), &mut reference_buffer)
                    .map_err(|error| (1, error))?;
                self.add(block.start, values, references);
            }
        }
        Ok(())
    }

    /// Accumulates elements that may be equal as `f64` although they differ: 64-bit integers, and
    /// complex numbers of equal magnitude. Each value is adjusted to preserve its distance from the
    /// reference.
    fn add_exact(&mut self, position: u64, dtype: DType, bytes: [&[u8]; 2]) {
        use Scalar::{Complex, Int, UInt};
        let [mut values, references] = bytes.map(|bytes| {
            let mut values = vec![0.0f64; bytes.len() / dtype.byte_width()];
            widen_elements(dtype, bytes, &mut values);
            values
        });
        let [a, b] = bytes.map(|bytes| bytes.chunks_exact(dtype.byte_width()));
        let elements = values.iter_mut().zip(&references).zip(a.zip(b));
        for ((value, &reference), (a, b)) in elements.filter(|(_, (a, b))| a != b) {
            match (Scalar::decode(dtype, a), Scalar::decode(dtype, b)) {
                (Complex(a), Complex(b)) if (*value + reference).is_finite() => {
                    let distance = (a[0] - b[0]).hypot(a[1] - b[1]);
                    *value = reference + distance.copysign(*value - reference);
                }
                (Int(_) | UInt(_), _) if *value == reference => *value = reference.next_up(),
                _ => {}
            }
        }
        self.add(position, &values, &references);
    }

    /// Converts the positions of the deviations, which were read from `region`, to host order.
    pub fn relocate_deviations(&mut self, region: &FileRegion<2>) {
        for deviation in &mut self.largest_deviations {
            deviation.position = region.get_host_position(deviation.position);
        }
    }

    /// Merges in `other`, which must have been read later.
    #[must_use]
    pub fn merge(mut self, other: Self) -> Self {
        self.accumulate_totals(&other);
        for deviation in other.largest_deviations {
            self.record_deviation(deviation);
        }
        self
    }

    fn accumulate_totals(&mut self, other: &Self) {
        self.element_count += other.element_count;
        self.differing_count += other.differing_count;
        self.out_of_tolerance_count += other.out_of_tolerance_count;
        self.non_finite_count += other.non_finite_count;
        for side in 0..2 {
            self.close_counts[side] += other.close_counts[side];
            self.sums[side] += other.sums[side];
            self.squares[side] += other.squares[side];
            self.shared_squares[side] += other.shared_squares[side];
        }
        self.max_magnitude = self.max_magnitude.max(other.max_magnitude);
        self.dot += other.dot;
        self.error_sum += other.error_sum;
        self.error_squares += other.error_squares;
        self.max_error = self.max_error.max(other.max_error);
        self.max_relative_error = self.max_relative_error.max(other.max_relative_error);
    }

    /// The error that an element must exceed to be among the retained deviations.
    #[inline]
    fn get_retention_threshold(&self) -> f64 {
        self.largest_deviations
            .get(self.max_deviations.wrapping_sub(1))
            .map_or(0.0, |last| last.abs_error())
    }

    #[inline]
    fn record_deviation(&mut self, deviation: Deviation) {
        if self.max_deviations > 0 && deviation.abs_error() > self.get_retention_threshold() {
            let index = self
                .largest_deviations
                .partition_point(|retained| retained.abs_error() >= deviation.abs_error());
            self.largest_deviations.truncate(self.max_deviations - 1);
            self.largest_deviations.reserve_exact(1);
            self.largest_deviations.insert(index, deviation);
        }
    }

    /// The cosine similarity: 1 for equal tensors, and `None` if exactly one is all zeros.
    pub fn cosine(&self) -> Option<f64> {
        if self.differing_count == 0 {
            return Some(1.0);
        }
        let cosine = self.dot / (self.shared_squares[0].sqrt() * self.shared_squares[1].sqrt());
        if cosine.is_finite() { Some(cosine.clamp(-1.0, 1.0)) } else { None }
    }

    /// `‖a - b‖ / ‖b‖`: 0 for equal tensors, and infinite if only the reference is all zeros.
    pub fn relative_l2(&self) -> f64 {
        let Self { error_squares, shared_squares, .. } = *self;
        if error_squares == 0.0 { 0.0 } else { (error_squares / shared_squares[1]).sqrt() }
    }
}
