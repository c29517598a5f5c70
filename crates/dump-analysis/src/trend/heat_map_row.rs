//! Reduces the values of one tensor to the columns of a heat map.

use crate::series::compute_median;

/// The most values whose median is a tensor's baseline. It keeps the cost independent of the span.
const MAX_BASELINE_SAMPLES: usize = 15;

/// Returns the finite value of largest magnitude in each group of `group_length` values, with the
/// index at which the group starts. If `is_relative`, the value is divided by the baseline.
pub fn downsample_row(values: &[f64], is_relative: bool, group_length: usize) -> Vec<(usize, f64)> {
    let baseline = if is_relative { compute_baseline(values) } else { Some(1.0) };
    let mut cells = Vec::new();
    for (group_index, group) in values.chunks(group_length).enumerate() {
        let finite_values = group.iter().copied().filter(|value| value.is_finite());
        let Some(largest) = finite_values.reduce(|a, b| if b.abs() > a.abs() { b } else { a })
        else {
            continue;
        };
        let value = match baseline {
            Some(baseline) => largest / baseline,
            // A tensor that is always zero is at its baseline.
            None if largest == 0.0 => 1.0,
            None => largest,
        };
        cells.push((group_index * group_length, value));
    }
    cells
}

/// Returns the median magnitude in the first half of `values`, or else the first magnitude. Zero,
/// subnormal and non-finite values are ignored.
fn compute_baseline(values: &[f64]) -> Option<f64> {
    let stride = values.len() / 2 / MAX_BASELINE_SAMPLES + 1;
    let early_values = values[..values.len().div_ceil(2)].iter().step_by(stride);
    let median =
        compute_median(early_values.filter(|value| value.is_normal()).map(|value| value.abs()));
    if median.is_nan() {
        values.iter().find(|value| value.is_normal()).map(|value| value.abs())
    } else {
        Some(median)
    }
}

#[cfg(test)]
mod tests {
    use super::downsample_row;

    #[test]
    fn a_row_is_relative_to_its_baseline_even_if_that_is_zero() {
        assert_eq!(downsample_row(&[2.0, 2.0, 0.0, -8.0], true, 2), [(0, 1.0), (2, -4.0)]);
        assert_eq!(downsample_row(&[0.0; 4], true, 2), [(0, 1.0), (2, 1.0)]);
        assert_eq!(downsample_row(&[0.0; 4], false, 2), [(0, 0.0), (2, 0.0)]);
    }
}
