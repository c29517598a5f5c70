//! What a dump shows of a tensor's content, and whether two tensors can be copies.

use crate::rules::findings::Difference;
use crate::series::{StatisticsCell, is_half_precision};
use dump_core::Stat;
use dump_core::model::Tensor;
use dump_store::compute_hash;
use itertools::Itertools;
use std::hash::{Hash, Hasher};

/// The relative error of a reported sum. A device may add float32 terms in any order, and two
/// numbers that are printed with six digits differ by up to 1e-5.
const REPORTED_SUM_ERROR: f64 = 2e-5;
/// One unit in the last place of a bfloat16, the narrowest type in which sums are reported.
const HALF_PRECISION_ERROR: f64 = 1.0 / 128.0;
/// Independent errors of elements change their mean by at most this many standard errors.
const MAX_STANDARD_ERRORS: f64 = 4.0;

/// An unknown statistic is NaN. Equality is bitwise.
#[derive(Clone, Copy, Debug)]
pub struct Signature {
    pub element_count: f64,
    min: f64,
    max: f64,
    mean: f64,
    norm: f64,
    is_finite: bool,
    /// Whether the statistics were computed from the values, so that they are reproducible.
    is_computed: bool,
    /// A hash of the checksum that the dump records.
    pub checksum: Option<u64>,
    /// A hash of the values, if they were read.
    pub value_hash: Option<u64>,
}

impl Signature {
    pub fn from_tensor(tensor: Tensor<'_>) -> Self {
        let get_statistic = |stat| tensor.stats.get(stat).unwrap_or(f64::NAN);
        let is_finite = !tensor.infer_non_finite().has_any();
        Self::new(get_statistic, is_finite, tensor.checksum().map(compute_hash))
    }

    /// The grid of `cell` must have the checksum plane.
    pub fn from_cell(cell: StatisticsCell<'_>) -> Self {
        let checksum = cell.grid.get_checksum(cell.row, cell.column);
        Self::new(|stat| cell.get(stat), cell.is_finite(), checksum)
    }

    fn new(get_statistic: impl Fn(Stat) -> f64, is_finite: bool, checksum: Option<u64>) -> Self {
        let statistics = [Stat::Count, Stat::Min, Stat::Max, Stat::Mean, Stat::L2];
        // Adding 0 gives both zeros the same bits.
        let [element_count, min, max, mean, norm] = statistics
            .map(&get_statistic)
            .map(|value| if value.is_finite() { value + 0.0 } else { f64::NAN });
        let is_computed = get_statistic(Stat::AbsMean).is_finite();
        Self {
            element_count,
            min,
            max,
            mean,
            norm,
            is_finite,
            is_computed,
            checksum,
            value_hash: None,
        }
    }

    pub fn has_statistics(self) -> bool {
        [self.min, self.max, self.mean, self.norm].iter().any(|value| !value.is_nan())
    }

    pub fn has_extremes(self) -> bool {
        !self.min.is_nan() && !self.max.is_nan()
    }

    /// Whether anything but the size is known.
    pub fn has_content(self) -> bool {
        self.has_statistics() || self.checksum.is_some() || !self.is_finite
    }

    /// Whether an unrelated tensor is unlikely to have this signature. Constants are common, and so
    /// are opposite extremes: Adam's first update moves each element by plus or minus the rate.
    pub fn is_distinctive(self) -> bool {
        self.is_finite && self.min < self.max && self.min != -self.max
    }

    /// Whether the sums were rounded to 16 bits, so that similar tensors often have the same ones.
    pub fn is_coarse(self) -> bool {
        let sum = if self.norm.is_nan() { self.mean } else { self.norm };
        !self.is_computed && self.has_statistics() && (sum.is_nan() || is_half_precision(sum.abs()))
    }

    /// Returns the strongest evidence that `self` is no copy of `other`.
    pub fn find_difference(self, other: Self) -> Option<Difference> {
        let differ = |a: Option<u64>, b: Option<u64>| a.zip(b).is_some_and(|(a, b)| a != b);
        if let Some(difference) = self.compare_statistics(other, 0.0) {
            Some(difference)
        } else if differ(self.value_hash, other.value_hash) {
            Some(Difference::Elements)
        } else if self.value_hash.is_none() && differ(self.checksum, other.checksum) {
            Some(Difference::Checksum)
        } else {
            None
        }
    }

    /// Returns the first statistic that differs by more than its own rounding, and than a relative
    /// error of `element_error` in each element, can explain.
    pub fn compare_statistics(self, other: Self, element_error: f64) -> Option<Difference> {
        if self.is_finite != other.is_finite {
            return Some(Difference::NonFinite);
        }
        if !self.is_finite {
            return None;
        }
        let is_exact = self.is_computed && other.is_computed;
        let sum_error = if is_exact { 0.0 } else { REPORTED_SUM_ERROR };
        // One precise sum in a hundred looks rounded by chance, so every reported one must.
        let may_be_coarse = |signature: Self| signature.is_computed || signature.is_coarse();
        let is_coarse = !is_exact && may_be_coarse(self) && may_be_coarse(other);
        let rounding_error = if is_coarse { HALF_PRECISION_ERROR } else { sum_error };
        // An extreme is an element, so only printing changes it.
        let print_error = if self.is_computed == other.is_computed { 0.0 } else { sum_error };
        let abs_max = other.min.abs().max(other.max.abs());
        let sample_size = other.element_count.sqrt().max(1.0);
        let rms = (other.norm.abs() / sample_size).min(abs_max).max(0.0);
        let mean_error = sum_error + element_error * (MAX_STANDARD_ERRORS / sample_size).min(1.0);
        let comparisons = [
            (Stat::L2, self.norm, other.norm, (rounding_error + element_error) * other.norm.abs()),
            (Stat::Max, self.max, other.max, (print_error + element_error) * abs_max),
            (Stat::Min, self.min, other.min, (print_error + element_error) * abs_max),
            (
                Stat::Mean,
                self.mean,
                other.mean,
                rounding_error * other.mean.abs() + mean_error * rms,
            ),
        ];
        let (stat, value, expected, _) = comparisons
            .into_iter()
            .find(|(_, value, expected, tolerance)| (value - expected).abs() > *tolerance)?;
        Some(Difference::Statistic { stat, value, expected })
    }

    fn get_key(self) -> impl Eq + Hash {
        let statistics = [self.element_count, self.min, self.max, self.mean, self.norm];
        (statistics.map(f64::to_bits), self.is_finite, self.checksum, self.value_hash)
    }
}

impl PartialEq for Signature {
    fn eq(&self, other: &Self) -> bool {
        self.get_key() == other.get_key()
    }
}

impl Eq for Signature {}

impl Hash for Signature {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.get_key().hash(state);
    }
}

/// One of several tensors that should be equal, and another from which it differs.
pub struct Outlier {
    pub index: usize,
    pub counterpart_index: usize,
    pub difference: Difference,
}

/// The tensors that violate the equality of a group.
pub struct Disagreement {
    /// Those that differ from the majority or, if there is none, all that differ from another.
    pub outliers: Vec<Outlier>,
    pub has_majority: bool,
}

/// `signatures` must not be empty.
pub fn find_disagreement(signatures: &[Signature]) -> Disagreement {
    let counts = signatures.iter().counts();
    let majority = signatures.iter().position(|signature| 2 * counts[signature] > signatures.len());
    let compare = |index: usize, counterpart_index: usize| {
        let difference = signatures[index].find_difference(signatures[counterpart_index])?;
        Some(Outlier { index, counterpart_index, difference })
    };
    let indices = 0..signatures.len();
    let mut outliers =
        indices.clone().filter_map(|index| compare(index, majority.unwrap_or(0))).collect_vec();
    if majority.is_none()
        && let Some(first_index) = outliers.first().map(|outlier| outlier.index)
    {
        outliers =
            indices.filter_map(|index| compare(index, 0).or(compare(index, first_index))).collect();
    }
    Disagreement { outliers, has_majority: majority.is_some() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_reported(max: f64, mean: f64, norm: f64) -> Signature {
        let get_statistic = |stat| match stat {
            Stat::Count => 10_000.0,
            Stat::Min => -4.0,
            Stat::Max => max,
            Stat::Mean => mean,
            Stat::L2 => norm,
            _ => f64::NAN,
        };
        Signature::new(get_statistic, true, None)
    }

    #[test]
    fn reported_sums_may_differ_by_their_rounding_and_extremes_may_not() {
        let differs = |a: [f64; 3], b: [f64; 3]| {
            let [a, b] = [a, b].map(|[max, mean, norm]| build_reported(max, mean, norm));
            a.find_difference(b).is_some()
        };
        assert!(!differs([3.9, 0.001, 100.123], [3.9, 0.00101, 100.124]));
        assert!(differs([3.9, 0.001, 100.123], [3.9, 0.001, 100.133]));
        assert!(differs([3.9, 0.001, 100.123], [3.900001, 0.001, 100.123]));
        // The norms are adjacent bfloat16 values.
        assert!(!differs([3.9, 0.001, 100.0], [3.9, 0.001, 100.5]));
        assert!(differs([3.9, 0.001, 100.0], [3.9, 0.002, 100.0]));
    }

    #[test]
    fn the_outliers_are_the_minority_or_else_all() {
        let list_outliers = |maxima: &[f64]| {
            let signatures = maxima.iter().map(|&max| build_reported(max, 0.0, 9.1)).collect_vec();
            find_disagreement(&signatures)
                .outliers
                .iter()
                .map(|outlier| outlier.index)
                .collect_vec()
        };
        assert_eq!(list_outliers(&[2.0, 1.0, 1.0]), [0]);
        assert_eq!(list_outliers(&[1.0, 1.0, 2.0, 2.0]), [0, 1, 2, 3]);
        assert!(list_outliers(&[1.0, 1.0]).is_empty());
    }
}
