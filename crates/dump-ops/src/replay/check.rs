//! Decides whether a dumped result is one that a correct kernel could produce.
//!
//! A result is first held to IEEE float32 arithmetic. If it fails, it is held to the relaxed model
//! of an accelerator, and its errors must then also be distributed as that model's are.

use super::deviation::{Deviation, Sample, Tolerance};
use super::plan::{Expectation, Plan};
use super::screening::ScreenedProduct;
use crate::array::layout::{flatten, narrow, reshape};
use crate::array::node::{Array, Evaluator, Interrupted, Structure};
use crate::array::precision::{Bounded, Format, Precision, TF32_UNIT};
use crate::array::product::matmul_add;
use crate::array::region::split_into_blocks;
use dump_core::DType;
use std::ops::Range;

/// The rows of each screened matrix that are recomputed.
const SUSPECT_ROW_COUNT: usize = 8;
/// The multiply-adds spent on one result that cannot be screened, or on describing a mismatch:
/// about one second.
const MULTIPLY_BUDGET: f64 = (1u64 << 33) as f64;
/// A common factor that rounding cannot explain, in unit roundoffs: two truncated operands.
const MAX_SCALE_UNITS: f64 = 4.0;
/// The fewest elements of comparable size from which a common factor is estimated.
const MIN_SCALE_ELEMENT_COUNT: f64 = 8.0;
/// TF32 makes most errors coarse. If under this share are, the product was not computed in it.
const MIN_COARSE_SHARE: f64 = 0.25;
/// An error that is isolated must also exceed the strict bound by this factor. TF32 errors do not
/// where they are rare, which is in sums of more than 1,500 terms of one sign.
const MIN_ISOLATED_RATIO: f64 = 16.0;
/// The fewest wrong elements that count as an area, such as a row or a tile.
const MIN_AREA_ELEMENT_COUNT: usize = 4;
/// The elements of each result that [`probe_plan`] examines.
const PROBED_ELEMENT_COUNT: usize = 64;

/// The arithmetic that explains a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Arithmetic {
    /// IEEE arithmetic in float32 or better, with one rounding to the result's dtype.
    Strict,
    /// Intermediate results in a narrow dtype, or approximate functions.
    Reduced,
    /// A float32 product whose operands are rounded to TF32 or HF32.
    Tf32,
}

/// The outcome for one result.
#[derive(Clone, Debug)]
pub struct Check {
    /// The result is wrong if this has wrong elements.
    pub deviation: Deviation,
    /// The model that gave the bounds of `deviation`.
    pub arithmetic: Arithmetic,
    /// Whether `deviation` covers only a part of the result.
    pub is_partial: bool,
    /// Whether a part of the result was neither recomputed nor screened.
    pub is_sampled: bool,
    /// For a wrong result: the narrow dtype in which a sum that accumulates would explain it.
    pub narrow_accumulator: Option<DType>,
}

/// Checks the result `expectation` of `plan`. If `is_full`, every element is recomputed.
pub fn check_result(
    plan: &Plan,
    expectation: &Expectation,
    is_full: bool,
) -> Result<Check, Interrupted> {
    let mut checkers = Vec::new();
    for expected in &expectation.candidates {
        let checker = Checker::new(plan, expected, &expectation.dumped, is_full)?;
        if let Some(check) = checker.accept_strictly()? {
            return Ok(check);
        }
        checkers.push(checker);
    }
    let mut closest: Option<(f64, &Checker)> = None;
    for checker in &checkers {
        let relaxed = checker.measure(&checker.samples, checker.relaxed)?;
        if relaxed.wrong_count == 0 && checker.has_plausible_distribution(&relaxed)? {
            return Ok(checker.create_check(relaxed, checker.get_relaxed_arithmetic()));
        }
        // The share of wrong elements, and at equal shares the size of the error.
        let distance =
            relaxed.wrong_count as f64 + relaxed.compute_relative_error().min(1e6) * 1e-6;
        if closest.is_none_or(|(least, _)| distance < least) {
            closest = Some((distance, checker));
        }
    }
    closest.expect("an expectation has a candidate").1.describe_mismatch()
}

/// Whether the first elements of each result are within the relaxed bounds. This rejects a plan with
/// wrong operands at a small part of the cost of [`check_result`].
pub fn probe_plan(plan: &Plan) -> Result<bool, Interrupted> {
    let take_first =
        |x: &Array| narrow(&flatten(x), 0, 0..x.element_count().min(PROBED_ELEMENT_COUNT));
    'results: for Expectation { dumped, candidates } in &plan.expectations {
        let dtype = dumped.dtype().unwrap_or(DType::Float32);
        let precision = Precision::relaxed(plan.find_narrowest_dtype(dumped));
        for expected in candidates {
            let (expected, dumped) = (take_first(expected), take_first(dumped));
            let sample = Sample { expected, dumped, rows: None, block_step: 1 };
            if Deviation::measure(&[sample], dtype, precision, true)?.wrong_count == 0 {
                continue 'results;
            }
        }
        return Ok(false);
    }
    Ok(true)
}

/// Recomputes the elements `range` of a result, in row-major order, with the widest bounds that a
/// correct kernel needs. Of several candidates, it uses the likeliest.
pub fn recompute_result(
    plan: &Plan,
    expectation: &Expectation,
    range: Range<usize>,
) -> Result<Vec<Bounded>, Interrupted> {
    let (expected, dumped) = (flatten(&expectation.candidates[0]), &expectation.dumped);
    let range = range.start..range.end.min(expected.element_count());
    let mut evaluator = Evaluator::new(Precision::relaxed(plan.find_narrowest_dtype(dumped)));
    let tolerance = Tolerance::new(dumped.dtype().unwrap_or(DType::Float32));
    let mut elements = Vec::new();
    if range.is_empty() {
        return Ok(elements);
    }
    for region in split_into_blocks(&[range], usize::MAX) {
        let convert =
            |&x: &Bounded| tolerance.apply(x, 0.0).unwrap_or(Bounded { bound: f64::INFINITY, ..x });
        elements.extend(evaluator.evaluate(&expected, &region)?.iter().map(convert));
    }
    Ok(elements)
}

/// Compares one candidate with the dumped result.
struct Checker {
    dtype: DType,
    narrowest_dtype: DType,
    has_product: bool,
    strict: Precision,
    relaxed: Precision,
    screened: Option<ScreenedProduct>,
    samples: Vec<Sample>,
}

impl Checker {
    fn new(
        plan: &Plan,
        expected: &Array,
        dumped: &Array,
        is_full: bool,
    ) -> Result<Self, Interrupted> {
        let (dtype, narrowest_dtype) =
            (dumped.dtype().unwrap_or(DType::Float32), plan.find_narrowest_dtype(dumped));
        let mut strict = Precision::strict(narrowest_dtype);
        // Autocast converts the operands of a product to the dtype of its result.
        if expected.has_product() && dtype == narrowest_dtype {
            strict.input_cast = Some(Format::new(dtype));
        }
        let screened = if is_full { None } else { ScreenedProduct::new(expected, dumped, strict)? };
        let samples = match &screened {
            Some(product) => product.select_rows(SUSPECT_ROW_COUNT),
            None => {
                // A product is evaluated most efficiently in its own shape.
                let expected = match &expected.node().structure {
                    Structure::Product { left, right, addend } => {
                        matmul_add(left, right, addend.as_ref())
                    }
                    _ => expected.clone(),
                };
                let block_step = if is_full {
                    1.0
                } else {
                    (expected.node().multiply_count / MULTIPLY_BUDGET).max(1.0)
                };
                vec![Sample {
                    dumped: reshape(dumped, expected.shape()),
                    expected,
                    rows: None,
                    block_step: block_step as usize,
                }]
            }
        };
        let relaxed = Precision::relaxed(narrowest_dtype);
        Ok(Self {
            dtype,
            narrowest_dtype,
            has_product: expected.has_product(),
            strict,
            relaxed,
            screened,
            samples,
        })
    }

    fn measure(&self, samples: &[Sample], precision: Precision) -> Result<Deviation, Interrupted> {
        Deviation::measure(samples, self.dtype, precision, false)
    }

    fn accept_strictly(&self) -> Result<Option<Check>, Interrupted> {
        let deviation = Deviation::measure(&self.samples, self.dtype, self.strict, true)?;
        Ok(if deviation.wrong_count == 0 {
            Some(self.create_check(deviation, Arithmetic::Strict))
        } else {
            None
        })
    }

    fn get_relaxed_arithmetic(&self) -> Arithmetic {
        if self.has_product && self.narrowest_dtype == DType::Float32 {
            Arithmetic::Tf32
        } else {
            Arithmetic::Reduced
        }
    }

    /// Whether errors that are within the relaxed bounds also look like that model's errors.
    fn has_plausible_distribution(&self, relaxed: &Deviation) -> Result<bool, Interrupted> {
        let sums = relaxed.sums;
        let is_tf32 = self.get_relaxed_arithmetic() == Arithmetic::Tf32;
        // Some devices can multiply matrices only in float16.
        let hidden_dtype = if is_tf32 { DType::BFloat16 } else { DType::Float16 };
        if self.narrowest_dtype == DType::Float32
            && self.dtype == DType::Float32
            && sums.count >= MIN_AREA_ELEMENT_COUNT
            && relaxed.fits_precision(hidden_dtype)
            && sums.error_squares > 0.0
        {
            return Ok(false);
        }
        // The least-squares factor between the tensors is `1 + excess`.
        let excess = sums.error_products / sums.expected_squares;
        let residual =
            (sums.error_squares / sums.expected_squares - excess * excess).max(0.0).sqrt();
        // An approximate exponential has a smaller error than TF32.
        let unit = self.relaxed.intermediate.unit.max(TF32_UNIT);
        if excess.abs() > MAX_SCALE_UNITS * unit
            && residual < excess.abs() / 2.0
            && sums.expected_squares >= MIN_SCALE_ELEMENT_COUNT * sums.max_square
        {
            return Ok(false);
        }
        if is_tf32 && (sums.coarse_count as f64) < MIN_COARSE_SHARE * sums.count as f64 {
            let worst = self.measure(&self.samples, self.strict)?.worst_element;
            return Ok(
                worst.is_none_or(|element| element.compute_error_ratio() < MIN_ISOLATED_RATIO)
            );
        }
        Ok(true)
    }

    /// Measures more rows of a screened product, and chooses the model that isolates the fault.
    fn describe_mismatch(&self) -> Result<Check, Interrupted> {
        let (mut wider_samples, mut is_partial) = (None, self.samples[0].block_step > 1);
        if let Some(product) = &self.screened {
            let row_count =
                (MULTIPLY_BUDGET as usize / product.count_row_multiplies()).max(SUSPECT_ROW_COUNT);
            (wider_samples, is_partial) =
                (Some(product.select_rows(row_count)), row_count < product.row_count());
        }
        let samples = wider_samples.as_ref().unwrap_or(&self.samples);
        let (strict, relaxed) =
            (self.measure(samples, self.strict)?, self.measure(samples, self.relaxed)?);
        // The strict bounds complete an area of wrong elements. If they add many, or add to a few,
        // the kernel does not follow the strict model.
        let completes_area = relaxed.wrong_count >= MIN_AREA_ELEMENT_COUNT
            && (relaxed.wrong_count..=2 * relaxed.wrong_count).contains(&strict.wrong_count);
        let is_rounded = self.narrowest_dtype == DType::Float32
            && strict.wrong_count > 0
            && strict.fits_precision(DType::Float16);
        let is_strict = relaxed.wrong_count == 0 || completes_area || is_rounded;
        let narrow_accumulator = self.find_narrow_accumulator(&strict, &relaxed)?;
        let check = if is_strict || narrow_accumulator.is_some() {
            self.create_check(strict, Arithmetic::Strict)
        } else {
            self.create_check(relaxed, self.get_relaxed_arithmetic())
        };
        Ok(Check { is_partial, narrow_accumulator, ..check })
    }

    /// Returns the call's narrow dtype if errors are widespread, and within the bounds of a sum that
    /// accumulates in that dtype.
    fn find_narrow_accumulator(
        &self,
        strict: &Deviation,
        relaxed: &Deviation,
    ) -> Result<Option<DType>, Interrupted> {
        let accumulator = self.relaxed.intermediate;
        let is_widespread =
            strict.wrong_count as f64 >= MIN_COARSE_SHARE * strict.decided_count as f64;
        if accumulator == self.relaxed.accumulator || !is_widespread {
            return Ok(None);
        }
        // Such errors are independent of the values, unlike those of a wrong factor.
        let sums = strict.sums;
        let is_scaled = sums.error_products.powi(2)
            > sums.error_squares * sums.expected_squares / 2.0
            && sums.count > 1;
        let narrow = Precision { accumulator, ..self.relaxed };
        // Where terms cancel, errors of a few roundings can be as large as the sum.
        let is_near_rounding = 2 * relaxed.wrong_count <= strict.wrong_count;
        let is_explained = (is_near_rounding
            || !is_scaled && strict.compute_relative_error() < 0.5)
            && self.measure(&self.samples, narrow)?.wrong_count == 0;
        Ok(if is_explained { Some(self.narrowest_dtype) } else { None })
    }

    fn create_check(&self, deviation: Deviation, arithmetic: Arithmetic) -> Check {
        let is_sampled = self.samples[0].block_step > 1;
        Check {
            deviation,
            arithmetic,
            is_partial: is_sampled || self.screened.is_some(),
            is_sampled,
            narrow_accumulator: None,
        }
    }
}
