//! The charts of each HTML report. A chart with nothing to show is omitted.

use super::html::Figure;
use super::language::Language;
use super::phrases::describe_step;
use dump_api::{
    Comparison, Diagnosis, ErrorPoint, Message, Mismatch, ReplayedElement, TrainingCurves, message,
};
use dump_chart::error_charts::{build_iteration_chart, build_order_chart, select_plotted_steps};
use dump_chart::training_charts::{Findings, build_curve_chart, build_origin_line};
use dump_chart::{Chart, ChartAxis, ChartColor, Point, Scale, Series, SeriesStyle};

/// Returns the charts of the loss and the gradient norm.
pub fn build_training_figures(
    curves: &TrainingCurves,
    findings: Findings<'_>,
    language: Language,
) -> Vec<Figure> {
    let translate = |message: &Message| language.translate(message);
    let mut figures = Vec::new();
    for (title, lines) in [
        (message!("report.chart.loss", "Loss"), &curves.loss),
        (message!("report.chart.gradient_norm", "Global gradient norm"), &curves.gradient_norm),
    ] {
        if !lines.is_empty() {
            let marks = findings.build_lines(curves.execution, &translate);
            figures
                .push(Figure { title, chart: build_curve_chart(lines, &[], marks, &translate).0 });
        }
    }
    figures
}

/// Returns the chart of the largest finite magnitude of each call on the path.
pub fn build_path_figure(diagnosis: &Diagnosis, language: Language) -> Option<Figure> {
    let origin = diagnosis.verdict.origin.as_ref()?;
    let preceding_nodes = diagnosis.get_preceding_nodes();
    let (mut magnitudes, mut non_finite_values) = (Vec::new(), Vec::new());
    for (node, position) in preceding_nodes.iter().chain(&diagnosis.path).zip(1u32..) {
        let create_point = |value| Point::new(position.into(), value);
        magnitudes.extend(node.get_max_magnitude().map(create_point));
        let non_finite = node.row.non_finite;
        let flags = [
            (non_finite.nan, f64::NAN),
            (non_finite.pos_inf, f64::INFINITY),
            (non_finite.neg_inf, f64::NEG_INFINITY),
        ];
        let present = flags.into_iter().filter(|(is_present, _)| *is_present);
        non_finite_values.extend(present.map(|(_, value)| create_point(value)));
    }
    if magnitudes.len() < 2 {
        return None;
    }
    let create_series =
        |style, points| Series { name: String::new(), style, color: ChartColor::Series(0), points };
    let origin_position = preceding_nodes.len() as f64 + 1.0;
    let origin_line =
        build_origin_line(origin, origin_position, &|label| language.translate(label));
    let chart = Chart {
        x_axis: ChartAxis::new_integer(
            language.translate(&message!("report.chart.path_position", "Call on the path")),
        ),
        y_axis: ChartAxis::new(String::new(), Scale::Log),
        series: vec![
            create_series(SeriesStyle::Line, magnitudes),
            create_series(SeriesStyle::Dots, non_finite_values),
        ],
        reference_lines: vec![origin_line],
    };
    Some(Figure {
        title: message!("report.chart.path", "Largest finite magnitude along the path"),
        chart,
    })
}

/// `errors` are those of the step of the first divergence.
pub fn build_error_figures(
    comparison: &Comparison,
    errors: &[ErrorPoint],
    language: Language,
) -> Vec<Figure> {
    let translate = |message: &Message| language.translate(message);
    let divergence = comparison.first_divergence.as_ref().map(|divergence| &divergence.pair);
    let mut figures = Vec::new();
    if let Some(pair) = divergence
        && !errors.is_empty()
    {
        let title = message!(
            "report.chart.error_by_order",
            "Relative error along execution order (%{inner})"
        );
        let chart = build_order_chart(errors, Some(pair.order), &translate);
        figures.push(Figure { title: title.with_inner(describe_step(&pair.location)), chart });
    }
    let first_step = comparison.steps.first().map(|entry| entry.step);
    let divergent_step =
        divergence.and_then(|pair| comparison.find_compared_step(pair.location.step_id));
    if let Some(step) = divergent_step.or(first_step)
        && let steps = select_plotted_steps(&comparison.steps, step)
        && steps.len() > 1
    {
        let title = message!(
            "report.chart.error_by_iteration",
            "Relative error over the iterations (rank %{rank})",
            rank = step.rank
        );
        figures.push(Figure { title, chart: build_iteration_chart(&steps, &translate) });
    }
    figures
}

/// Returns the chart of the expected and dumped values of the listed elements of `mismatch`.
pub fn build_mismatch_figure(mismatch: &Mismatch, language: Language) -> Figure {
    let build_series = |name: Message, style, color, get_value: fn(&ReplayedElement) -> f64| {
        let elements = mismatch.values.iter().zip(1u32..);
        let points =
            elements.map(|(element, number)| Point::new(number.into(), get_value(element)));
        Series { name: language.translate(&name), style, color, points: points.collect() }
    };
    let chart = Chart {
        x_axis: ChartAxis::new_integer(
            language.translate(&message!("report.chart.wrong_element", "Wrong element")),
        ),
        series: vec![
            build_series(
                message!("report.column.expected", "expected"),
                SeriesStyle::Rings,
                ChartColor::Series(0),
                |element| element.expected.0,
            ),
            build_series(
                message!("report.column.dumped", "dumped"),
                SeriesStyle::Diamonds,
                ChartColor::Nan,
                |element| element.dumped.0,
            ),
        ],
        ..Chart::default()
    };
    Figure {
        title: message!("report.chart.mismatch", "The first wrong elements of the first mismatch"),
        chart,
    }
}
