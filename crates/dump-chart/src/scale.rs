//! Linear and logarithmic scales that neither overflow nor loop at the limits of f64.

use serde::{Deserialize, Serialize};

/// A symlog scale is linear below this fraction of the largest magnitude.
const SYMLOG_LINEAR_FRACTION: f64 = 1e-4;
/// How many times the tick count is raised to find at least two round values in a domain.
const MAX_TICK_ATTEMPTS: usize = 6;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scale {
    #[default]
    Linear,
    /// The logarithm of the magnitude. Zero maps to the lower end.
    Log,
    /// Logarithmic on both sides of zero, and linear near it.
    Symlog,
}

/// A finite range of values on a scale.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Domain {
    pub scale: Scale,
    pub min: f64,
    pub max: f64,
}

impl Domain {
    /// Returns the range of those `values` that `scale` can represent.
    pub fn from_values(scale: Scale, values: impl IntoIterator<Item = f64>) -> Self {
        let is_log = scale == Scale::Log;
        let (mut min, mut max) = (f64::INFINITY, f64::NEG_INFINITY);
        for value in values {
            if value.is_finite() && !(is_log && value == 0.0) {
                let value = if is_log { value.abs() } else { value };
                (min, max) = (min.min(value), max.max(value));
            }
        }
        if min > max {
            let fallback = if is_log { 1.0 } else { 0.0 };
            (min, max) = (fallback, fallback);
        }
        Self { scale, min, max }
    }

    /// Extends a domain of ratios so that it is symmetric about 1 and reaches `min_factor`.
    pub fn center_on_one(self, min_factor: f64) -> Self {
        let factor = self.max.max(1.0 / self.min).clamp(min_factor, f64::MAX);
        Self { min: 1.0 / factor, max: factor, ..self }
    }

    /// Extends the domain so that it is symmetric about zero. A log domain is unchanged.
    pub fn center_on_zero(self) -> Self {
        if self.scale == Scale::Log {
            return self;
        }
        Self { min: -self.max_magnitude(), max: self.max_magnitude(), ..self }
    }

    fn max_magnitude(self) -> f64 {
        self.min.abs().max(self.max.abs())
    }

    fn transform(self, value: f64) -> f64 {
        // Dividing by the largest magnitude keeps `max - min` from overflowing.
        let fraction = value / self.max_magnitude();
        match self.scale {
            Scale::Linear => fraction,
            Scale::Log => value.abs().log10(),
            Scale::Symlog => (fraction / SYMLOG_LINEAR_FRACTION).asinh(),
        }
    }

    /// Maps `value` to `0.0..=1.0`. A domain of one value maps it to 0.5.
    pub fn normalize(self, value: f64) -> f64 {
        self.create_normalizer()(value)
    }

    /// Returns [`normalize`](Self::normalize) with the bounds precomputed, for many values.
    pub fn create_normalizer(self) -> impl Fn(f64) -> f64 {
        let (low, high) = (self.transform(self.min), self.transform(self.max));
        move |value| {
            if self.scale == Scale::Log && value == 0.0 {
                0.0
            } else if high > low {
                ((self.transform(value) - low) / (high - low)).clamp(0.0, 1.0)
            } else {
                0.5
            }
        }
    }

    /// Returns up to about `max_count` round values in ascending order, or else the bounds.
    pub fn compute_ticks(self, max_count: usize) -> Vec<f64> {
        let counts = (max_count.max(2)..).take(MAX_TICK_ATTEMPTS);
        let mut attempts = counts.map(|count| self.compute_round_values(count as f64));
        let mut ticks = attempts.find(|ticks| ticks.len() > 1).unwrap_or(vec![self.min, self.max]);
        ticks.dedup();
        ticks
    }

    fn compute_round_values(self, max_count: f64) -> Vec<f64> {
        let Self { scale, min, max } = self;
        let mut values = match scale {
            Scale::Linear => compute_round_multiples(min, max, max_count, 0.0),
            // A range of under two decades needs values between the powers of ten.
            Scale::Log if max / min < 10.0 => {
                compute_round_multiples(min, max, max_count / 2.0, 0.0)
            }
            Scale::Log if max / min < 100.0 => {
                let powers = compute_powers_of_ten(min / 10.0, max, 4.0);
                powers.into_iter().flat_map(|power| [power, 3.0 * power]).collect()
            }
            Scale::Log => compute_powers_of_ten(min, max, max_count),
            Scale::Symlog if max < 0.0 && min / max < 100.0 => {
                let magnitudes = Self { scale: Scale::Log, min: -max, max: -min };
                magnitudes
                    .compute_round_values(max_count)
                    .iter()
                    .rev()
                    .map(|value| -value)
                    .collect()
            }
            Scale::Symlog => {
                let smallest = self.max_magnitude() * SYMLOG_LINEAR_FRACTION * 5.0;
                let powers = compute_powers_of_ten(smallest, self.max_magnitude(), max_count / 2.0);
                let negative_powers = powers.iter().rev().map(|power| -power);
                negative_powers.chain([0.0]).chain(powers.iter().copied()).collect()
            }
        };
        values.retain(|value| (min..=max).contains(value));
        values
    }
}

/// Returns the multiples of a step that is 1, 2 or 5 times a power of ten, and at least `min_step`.
fn compute_round_multiples(min: f64, max: f64, max_count: f64, min_step: f64) -> Vec<f64> {
    let exact_step = (max / max_count - min / max_count).max(min_step);
    let power = 10f64.powf(exact_step.log10().floor());
    let round_steps = [1.0, 2.0, 5.0, 10.0].map(|factor| factor * power);
    let step = round_steps.into_iter().find(|&step| step >= exact_step).unwrap_or(exact_step);
    let multiples =
        (0..=max_count as usize).map(|index| ((min / step).ceil() + index as f64) * step);
    multiples.filter(|&multiple| multiple <= max).collect()
}

fn compute_powers_of_ten(min: f64, max: f64, max_count: f64) -> Vec<f64> {
    let exponents = compute_round_multiples(min.log10(), max.log10(), max_count, 1.0);
    exponents.into_iter().map(|exponent| 10f64.powf(exponent)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compute_ticks(scale: Scale, values: &[f64], max_count: usize) -> Vec<f64> {
        Domain::from_values(scale, values.iter().copied()).compute_ticks(max_count)
    }

    #[test]
    fn ticks_are_round_numbers() {
        assert_eq!(compute_ticks(Scale::Linear, &[-3.0, 11.0], 4), [0.0, 5.0, 10.0]);
        assert_eq!(compute_ticks(Scale::Log, &[0.0, -0.5, 200.0], 4), [1.0, 10.0, 100.0]);
        assert_eq!(compute_ticks(Scale::Log, &[11.7, 594.5], 4), [30.0, 100.0, 300.0]);
        assert_eq!(compute_ticks(Scale::Log, &[1.418, 8.463], 5), [2.0, 4.0, 6.0, 8.0]);
        assert_eq!(compute_ticks(Scale::Symlog, &[-594.5, -11.7], 4), [-300.0, -100.0, -30.0]);
    }

    #[test]
    fn degenerate_and_extreme_domains_normalize_within_bounds() {
        let cases: [&[f64]; 7] = [
            &[],
            &[0.0],
            &[7.0, 7.0],
            &[f64::MIN, f64::MAX],
            &[5e-324, 1e-323],
            &[1.0, 1.0 + f64::EPSILON],
            &[f64::NAN, f64::INFINITY, 1.0, -2.0],
        ];
        for scale in [Scale::Linear, Scale::Log, Scale::Symlog] {
            for values in cases {
                let domain = Domain::from_values(scale, values.iter().copied());
                let ticks = domain.compute_ticks(6);
                assert!((1..=9).contains(&ticks.len()), "{domain:?}: {ticks:?}");
                for value in values.iter().filter(|value| value.is_finite()).chain(&ticks) {
                    assert!((0.0..=1.0).contains(&domain.normalize(*value)), "{domain:?}: {value}");
                }
            }
        }
        assert_eq!(Domain::from_values(Scale::Linear, [f64::MIN, f64::MAX]).normalize(0.0), 0.5);
    }
}
