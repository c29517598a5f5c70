//! Evaluates an element-wise function on ranges of values.

use dump_core::{DType, NonFinite};
use dump_ops::replay::store_element;
use itertools::Itertools;

/// The bounds of a set of values. Those of a single NaN are NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ValueRange {
    pub min: f64,
    pub max: f64,
}

impl ValueRange {
    pub fn from_point(value: f64) -> Self {
        Self { min: value, max: value }
    }

    pub fn is_point(self) -> bool {
        self.min == self.max || self.min.is_nan()
    }

    pub fn is_finite(self) -> bool {
        self.min.is_finite() && self.max.is_finite()
    }

    /// The element-wise operators are monotonic on each side of 0, and have their poles at 0. So
    /// their extremes are at these values.
    fn list_critical_values(self) -> Vec<f64> {
        if self.is_point() {
            vec![self.min]
        } else if self.min < 0.0 && self.max > 0.0 {
            vec![self.min, 0.0, self.max]
        } else {
            vec![self.min, self.max]
        }
    }
}

/// The result of one operator.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Evaluation {
    /// `None` if it is unknown, or if only some of the values are finite.
    pub range: Option<ValueRange>,
    /// A NaN that no operand has, or an Inf from finite operands.
    pub created: NonFinite,
}

impl Evaluation {
    /// Evaluates `function` and rounds its results to `dtype`. `first_slots` has an entry for each
    /// argument of `function`: the first slot in `operands` that holds the same tensor.
    pub fn compute(
        function: impl Fn(&[f64]) -> Option<f64>,
        operands: &[Option<ValueRange>],
        first_slots: &[usize],
        dtype: Option<DType>,
    ) -> Self {
        let list_values =
            |&slot: &usize| Some(operands.get(slot).copied()??.list_critical_values());
        let Some(values) = first_slots.iter().map(list_values).collect::<Option<Vec<_>>>() else {
            return Self::default();
        };
        let (mut created, mut results) = (NonFinite::default(), Vec::new());
        for combination in values.into_iter().multi_cartesian_product() {
            let arguments = first_slots.iter().map(|&slot| combination[slot]).collect_vec();
            let Some(exact) = function(&arguments) else { return Self::default() };
            let result = dtype.map_or(exact, |dtype| store_element(exact, dtype));
            created.nan |= result.is_nan() && !arguments.iter().any(|value| value.is_nan());
            if arguments.iter().all(|value| value.is_finite()) {
                created.pos_inf |= result == f64::INFINITY;
                created.neg_inf |= result == f64::NEG_INFINITY;
            }
            results.push(result);
        }
        let range = match results[..] {
            [result] => Some(ValueRange::from_point(result)),
            _ if results.iter().any(|result| !result.is_finite()) => None,
            _ => {
                results.into_iter().minmax().into_option().map(|(min, max)| ValueRange { min, max })
            }
        };
        Self { range, created }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIGNED: Option<ValueRange> = Some(ValueRange { min: -2.0, max: 3.0 });

    #[test]
    fn a_square_is_not_negative_but_a_product_can_be() {
        let multiply = |first_slots: &[usize]| {
            Evaluation::compute(|x| Some(x[0] * x[1]), &[SIGNED; 2], first_slots, None).range
        };
        assert_eq!(multiply(&[0, 0]), Some(ValueRange { min: 0.0, max: 9.0 }));
        assert_eq!(multiply(&[0, 1]), Some(ValueRange { min: -6.0, max: 9.0 }));
    }

    #[test]
    fn a_pole_inside_a_range_creates_an_inf() {
        let evaluation = Evaluation::compute(|x| Some(x[0].recip()), &[SIGNED], &[0], None);
        assert!(evaluation.created.pos_inf && evaluation.range.is_none());
    }

    #[test]
    fn an_infinite_operand_is_passed_on_and_not_created() {
        let mask = [Some(ValueRange::from_point(f64::NEG_INFINITY))];
        assert!(!Evaluation::compute(|x| Some(x[0] + 1.0), &mask, &[0], None).created.has_any());
        assert!(Evaluation::compute(|x| Some(x[0] * 0.0), &mask, &[0], None).created.nan);
    }
}
