//! The relative error of a comparison, against execution order and against iteration.

use crate::color::ChartColor;
use crate::model::{Chart, ChartAxis, PointId, ReferenceLine, Translate};
use crate::scale::Scale;
use crate::series::{Point, Series, SeriesStyle};
use crate::training_charts::create_iteration_axis;
use dump_api::{ErrorPoint, PairVerdict, StepComparison, StepId, message};

/// Each category is one series of the chart against execution order.
#[derive(Clone, Copy, PartialEq)]
enum ErrorCategory {
    Rounding,
    Propagated,
    Divergent,
}

impl ErrorCategory {
    /// In the order of the series.
    const ALL: [Self; 3] = [Self::Rounding, Self::Propagated, Self::Divergent];

    fn from_verdict(verdict: PairVerdict) -> Self {
        if verdict.is_finding() {
            Self::Divergent
        } else if matches!(verdict, PairVerdict::Propagated | PairVerdict::Received) {
            Self::Propagated
        } else {
            Self::Rounding
        }
    }

    fn filter_errors(self, errors: &[ErrorPoint]) -> impl Iterator<Item = &ErrorPoint> {
        errors.iter().filter(move |error| Self::from_verdict(error.verdict) == self)
    }

    fn build_series(self, errors: &[ErrorPoint], translate: Translate<'_>) -> Series {
        let (name, style, color) = match self {
            Self::Rounding => (
                message!("chart.within_tolerance", "Within tolerance"),
                SeriesStyle::Dots,
                ChartColor::Muted,
            ),
            Self::Propagated => {
                (message!("chart.carried", "Carried"), SeriesStyle::Rings, ChartColor::Series(0))
            }
            Self::Divergent => {
                (message!("chart.diverges", "Diverges"), SeriesStyle::Diamonds, ChartColor::Nan)
            }
        };
        let create_point = |pair: &ErrorPoint| {
            Point::new(pair.order as f64, pair.error.0)
                .with_label(&translate(&pair.readable_name.to_message()))
        };
        Series {
            name: translate(&name),
            style,
            color,
            points: self.filter_errors(errors).map(create_point).collect(),
        }
    }
}

/// `divergence_order` is the position of the first divergence, if it is in the step of `errors`.
pub fn build_order_chart(
    errors: &[ErrorPoint],
    divergence_order: Option<u64>,
    translate: Translate<'_>,
) -> Chart {
    let divergence_line = divergence_order.map(|order| ReferenceLine {
        x: order as f64,
        label: translate(&message!("chart.first_divergence", "First divergence")),
        color: ChartColor::Nan,
    });
    let x_axis =
        ChartAxis::new_integer(translate(&message!("chart.execution_order", "Execution order")));
    Chart {
        x_axis: ChartAxis { included_values: vec![0.0], ..x_axis },
        y_axis: ChartAxis::new(String::new(), Scale::Log),
        series: ErrorCategory::ALL.map(|category| category.build_series(errors, translate)).into(),
        reference_lines: divergence_line.into_iter().collect(),
    }
}

/// Returns the error that the point `id` of [`build_order_chart`] shows.
pub fn find_plotted_error(errors: &[ErrorPoint], id: PointId) -> Option<&ErrorPoint> {
    ErrorCategory::ALL[id.series_index].filter_errors(errors).nth(id.point_index)
}

/// Returns the iterations of the rank and execution of `selected` in which an output differs.
pub fn select_plotted_steps(steps: &[StepComparison], selected: StepId) -> Vec<StepComparison> {
    let is_plotted = |StepComparison { step, error, .. }: &&StepComparison| {
        let is_same_rank = step.rank == selected.rank && step.execution == selected.execution;
        is_same_rank && step.iteration.is_some() && error.0 > 0.0
    };
    steps.iter().filter(is_plotted).cloned().collect()
}

/// `steps` is a result of [`select_plotted_steps`].
pub fn build_iteration_chart(steps: &[StepComparison], translate: Translate<'_>) -> Chart {
    let create_point = |entry: &StepComparison| {
        Point::new(entry.step.iteration.unwrap_or_default().into(), entry.error.0)
    };
    let series = Series {
        name: translate(&message!("chart.median_error", "Median of the outputs that differ")),
        style: SeriesStyle::Line,
        color: ChartColor::Series(0),
        points: steps.iter().map(create_point).collect(),
    };
    Chart {
        x_axis: create_iteration_axis(translate),
        y_axis: ChartAxis::new(String::new(), Scale::Log),
        series: vec![series],
        reference_lines: Vec::new(),
    }
}
