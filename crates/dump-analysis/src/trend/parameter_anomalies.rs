//! Decides whether a weight or its gradient is abnormal in one step.

use super::parameter_window::{NEIGHBOR_STEP_COUNT, ParameterWindow};
use crate::series::{SPIKE_FACTOR, Sample, Weight, compute_median, find_spikes};
use dump_api::ParameterFlag;
use dump_core::Stat;
use itertools::Itertools;

/// MindInsight's limit on the mean magnitude of a vanishing gradient.
pub const VANISHING_ABS_MEAN: f64 = 1e-9;
/// The least ratio to the reference that is reported as a constant factor. It is about `sqrt(2)`,
/// midway on a logarithmic scale between 1 and the factor 2 of a sum over two ranks.
const MIN_CONSTANT_RATIO: f64 = 1.4;
/// A ratio is constant if those of the neighboring steps are within this factor of it. The value is
/// heuristic, and allows for batches that differ between the runs.
const MAX_CONSTANT_RATIO_VARIATION: f64 = 1.15;
/// The least ratio of a gradient's RMS to the median layer's that is abnormal. The value is
/// heuristic: the layers of a healthy model differ by several orders of magnitude.
const MIN_OUTLIER_LAYER_RATIO: f64 = 1e4;
/// The least number of layers in which one can be a minority.
const MIN_LAYER_COUNT: usize = 3;

/// The variants are in order of precedence. Each `ratio` has the current gradient as its dividend.
#[derive(Clone, Copy, Debug)]
pub enum ParameterAnomaly {
    NonFiniteWeight,
    NonFiniteGradient,
    VanishingGradient,
    /// The ratio to the reference's gradient is the same in the neighboring steps.
    ConstantReferenceRatio {
        ratio: f64,
    },
    ExtremeReferenceRatio {
        ratio: f64,
    },
    /// The gradient has not returned to its baseline since a spike in `iteration`.
    GradientSpike {
        ratio: f64,
        iteration: u32,
    },
    /// The gradient's RMS is far from that of the median layer.
    OutlierLayer {
        ratio: f64,
    },
}

impl ParameterAnomaly {
    pub fn get_flag(self) -> ParameterFlag {
        match self {
            Self::NonFiniteWeight | Self::NonFiniteGradient => ParameterFlag::NonFinite,
            Self::VanishingGradient => ParameterFlag::Vanishing,
            Self::ConstantReferenceRatio { .. } => ParameterFlag::Scaled,
            Self::GradientSpike { .. } => ParameterFlag::Exploding,
            Self::ExtremeReferenceRatio { ratio } | Self::OutlierLayer { ratio } => {
                if ratio > 1.0 {
                    ParameterFlag::Exploding
                } else {
                    ParameterFlag::Vanishing
                }
            }
        }
    }
}

pub struct AnomalyDetector<'a> {
    window: &'a ParameterWindow<'a>,
    /// The median over the layers of the gradient's RMS.
    median_rms: Option<f64>,
}

impl<'a> AnomalyDetector<'a> {
    pub fn new(window: &'a ParameterWindow<'a>) -> Self {
        let weights = window.weights.iter();
        let values =
            weights.filter_map(|weight| compute_gradient_rms(window, weight)).collect_vec();
        let median_rms =
            if values.len() >= MIN_LAYER_COUNT { Some(compute_median(values)) } else { None };
        Self { window, median_rms }
    }

    /// `reference_ratios` are the ratios of the gradient to the reference's, by step.
    pub fn find_anomaly(
        &self,
        weight: &Weight,
        reference_ratios: &[Sample],
    ) -> Option<ParameterAnomaly> {
        let anomaly = self.apply_criteria(weight, reference_ratios)?;
        tracing::debug!(criterion = ?anomaly, weight = weight.name, "parameter anomaly");
        Some(anomaly)
    }

    fn apply_criteria(
        &self,
        weight: &Weight,
        reference_ratios: &[Sample],
    ) -> Option<ParameterAnomaly> {
        if self.window.find_value(weight).is_some_and(|value| !value.is_finite()) {
            return Some(ParameterAnomaly::NonFiniteWeight);
        }
        let gradient = self.window.find_gradient(weight)?;
        if !gradient.is_finite() {
            return Some(ParameterAnomaly::NonFiniteGradient);
        }
        if gradient.estimate_abs_mean().upper < VANISHING_ABS_MEAN {
            // The ratios of a gradient that is zero by design are rounding noise.
            if has_bias_gradient(self.window, weight) {
                return None;
            }
            return Some(ParameterAnomaly::VanishingGradient);
        }
        self.compare_with_reference(reference_ratios)
            .or_else(|| self.compare_with_earlier_steps(weight))
            .or_else(|| self.compare_with_other_layers(weight))
    }

    fn compare_with_reference(&self, ratios: &[Sample]) -> Option<ParameterAnomaly> {
        let index = ratios.iter().position(|sample| sample.position == self.window.step)?;
        let ratio = ratios[index].value;
        if reaches_factor(ratio, MIN_CONSTANT_RATIO) && is_ratio_constant(ratios, index) {
            Some(ParameterAnomaly::ConstantReferenceRatio { ratio })
        } else if reaches_factor(ratio, SPIKE_FACTOR) {
            Some(ParameterAnomaly::ExtremeReferenceRatio { ratio })
        } else {
            None
        }
    }

    fn compare_with_earlier_steps(&self, weight: &Weight) -> Option<ParameterAnomaly> {
        let magnitudes = self.window.collect_gradient_magnitudes(weight);
        let spikes = find_spikes(&magnitudes, SPIKE_FACTOR);
        let spike = spikes.iter().rfind(|spike| spike.position <= self.window.step)?;
        let ratio = self.window.find_current_sample(&magnitudes)? / spike.baseline;
        if ratio < SPIKE_FACTOR {
            return None;
        }
        let iteration = self.window.series.get_iteration(spike.position);
        Some(ParameterAnomaly::GradientSpike { ratio, iteration })
    }

    fn compare_with_other_layers(&self, weight: &Weight) -> Option<ParameterAnomaly> {
        let ratio = compute_gradient_rms(self.window, weight)? / self.median_rms?;
        if reaches_factor(ratio, MIN_OUTLIER_LAYER_RATIO) {
            Some(ParameterAnomaly::OutlierLayer { ratio })
        } else {
            None
        }
    }
}

fn has_bias_gradient(window: &ParameterWindow<'_>, weight: &Weight) -> bool {
    let series = window.series;
    weight.gradient.is_some_and(|tensor| series.roles.is_bias(series.get_tensor(tensor)))
}

/// Returns the root mean square of the gradient, unless it is zero or belongs to a bias.
fn compute_gradient_rms(window: &ParameterWindow<'_>, weight: &Weight) -> Option<f64> {
    let gradient = window.find_gradient(weight)?;
    let rms = gradient.get_norm() / gradient.get(Stat::Count).sqrt();
    if rms.is_normal() && !has_bias_gradient(window, weight) { Some(rms) } else { None }
}

/// Whether `ratio` is at least `factor` or at most `1 / factor`.
fn reaches_factor(ratio: f64, factor: f64) -> bool {
    ratio.ln().abs() >= factor.ln()
}

/// Whether the ratio at `index` is the only one, or agrees with all its neighbors on one side.
fn is_ratio_constant(ratios: &[Sample], index: usize) -> bool {
    let agrees = |neighbor: &Sample| {
        (neighbor.value / ratios[index].value).ln().abs() < MAX_CONSTANT_RATIO_VARIATION.ln()
    };
    let sides = [&ratios[index.saturating_sub(NEIGHBOR_STEP_COUNT)..index], &ratios[index + 1..]];
    ratios.len() == 1 || sides.iter().any(|side| !side.is_empty() && side.iter().all(agrees))
}
