//! The charts of the loss and of the gradient norm, with the findings marked on them.

use crate::color::ChartColor;
use crate::model::{Chart, ChartAxis, ReferenceLine, Translate};
use crate::scale::Scale;
use crate::series::Series;
use dump_api::{
    Divergence, Float, NonFiniteKind, Origin, RuleViolation, StepId, TrendLine, message,
};
use itertools::Itertools;

/// Positive values that span a larger factor default to a log scale.
const MAX_LINEAR_FACTOR: f64 = 50.0;
/// More lines would hide the curve.
const MAX_MARKED_ITERATIONS: usize = 6;
/// More labels of one iteration would not fit beside its line.
const MAX_LABELS_PER_ITERATION: usize = 3;

/// What the analyses found in a run.
#[derive(Clone, Copy, Default)]
pub struct Findings<'a> {
    pub origin: Option<&'a Origin>,
    pub divergence: Option<&'a Divergence>,
    /// The step of the first result that verification found wrong.
    pub mismatch: Option<StepId>,
    pub violations: &'a [RuleViolation],
}

impl Findings<'_> {
    /// Returns a line for each of the first iterations of `execution` that have a finding.
    pub fn build_lines(&self, execution: u32, translate: Translate<'_>) -> Vec<ReferenceLine> {
        let mut marks = Vec::new();
        if let Some(origin) = self.origin {
            let ReferenceLine { label, color, .. } = build_origin_line(origin, 0.0, translate);
            marks.push((origin.location.step_id, label, color));
        }
        if let Some(divergence) = self.divergence {
            let label = message!("chart.first_divergence", "First divergence");
            marks.push((divergence.pair.location.step_id, translate(&label), ChartColor::Nan));
        }
        if let Some(step) = self.mismatch {
            marks.push((
                step,
                translate(&message!("chart.first_mismatch", "First mismatch")),
                ChartColor::Nan,
            ));
        }
        for violation in self.violations {
            marks.push((violation.location.step_id, violation.rule.clone(), ChartColor::Inf));
        }
        marks.retain(|(step, ..)| step.execution == execution);
        let iterations = marks.iter().filter_map(|(step, ..)| step.iteration).unique();
        let build_line = |iteration: u32| {
            let marks = marks.iter().filter(|(step, ..)| step.iteration == Some(iteration));
            let labels = marks.clone().map(|(_, label, _)| label).unique();
            let color = marks.map(|&(.., color)| color).next().unwrap_or(ChartColor::Muted);
            ReferenceLine {
                x: iteration.into(),
                label: labels.take(MAX_LABELS_PER_ITERATION).join(" · "),
                color,
            }
        };
        let lines = iterations.take(MAX_MARKED_ITERATIONS).sorted().map(build_line);
        lines.collect()
    }
}

/// Returns the line that marks `origin` at `x`.
pub fn build_origin_line(origin: &Origin, x: f64, translate: Translate<'_>) -> ReferenceLine {
    let color = if origin.kind == NonFiniteKind::Inf { ChartColor::Inf } else { ChartColor::Nan };
    let label = message!("chart.origin", "Origin: %{op}", op = origin.location.op_type);
    ReferenceLine { x, label: translate(&label), color }
}

/// Builds the chart of `lines`, beside the line of `reference` that has the rank of the first.
/// Also returns the rank of each series, which is `None` for the reference.
pub fn build_curve_chart(
    lines: &[TrendLine],
    reference: &[TrendLine],
    reference_lines: Vec<ReferenceLine>,
    translate: Translate<'_>,
) -> (Chart, Vec<Option<u32>>) {
    let first_rank = lines.first().map(|line| line.rank);
    let reference = reference.iter().find_or_first(|line| Some(line.rank) == first_rank);
    let (mut series, mut ranks) = (Vec::new(), Vec::new());
    if let Some(line) = reference {
        let name = translate(&message!("chart.reference", "Reference"));
        series.extend(Series::from_trend_line(name, ChartColor::Muted, line));
        ranks.resize(series.len(), None);
    }
    for (index, line) in lines.iter().enumerate() {
        let name = translate(&message!("chart.rank", "Rank %{rank}", rank = line.rank));
        series.extend(Series::from_trend_line(name, ChartColor::Series(index), line));
        ranks.resize(series.len(), Some(line.rank));
    }
    let x_axis = create_iteration_axis(translate);
    let y_axis = ChartAxis::new(String::new(), select_scale(lines.iter().chain(reference)));
    (Chart { x_axis, y_axis, series, reference_lines }, ranks)
}

pub(crate) fn create_iteration_axis(translate: Translate<'_>) -> ChartAxis {
    ChartAxis::new_integer(translate(&message!("chart.iteration", "Iteration")))
}

/// Returns the scale on which the values of `lines` are easiest to read.
pub fn select_scale<'a>(lines: impl Iterator<Item = &'a TrendLine>) -> Scale {
    let values = lines.flat_map(|line| &line.points).map(|&(_, Float(value))| value);
    match values.filter(|&value| value != 0.0).minmax().into_option() {
        Some((min, max)) if min > 0.0 && max > MAX_LINEAR_FACTOR * min => Scale::Log,
        _ => Scale::Linear,
    }
}
