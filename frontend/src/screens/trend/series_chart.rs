//! Builds the chart of one tensor's statistic, with one line for each rank.

use crate::components::{Chart, ChartAxis, ChartColor, PointId, ReferenceLine, Scale, Series};
use crate::format::format_stat_name;
use crate::i18n::t;
use dump_api::{StepId, Trend, TrendEventKind, TrendLine};
use dump_chart::training_charts::select_scale;
use itertools::Itertools;

/// With more ranks, only the selected rank and the outliers have a colour.
const MAX_COLORED_RANKS: usize = 5;

#[derive(Clone, Default, PartialEq)]
pub(super) struct TrendChart {
    pub chart: Chart,
    /// For each series, the rank that selecting one of its points opens.
    series_ranks: Vec<u32>,
}

impl TrendChart {
    pub fn new(trend: &Trend, selected_step: StepId, scale: Scale) -> Self {
        let chart = Chart {
            x_axis: ChartAxis::new_integer(t!("Iteration")),
            y_axis: ChartAxis::new(format_stat_name(trend.stat), scale),
            ..Chart::default()
        };
        let mut this = Self { chart, series_ranks: Vec::new() };
        if let Some(line) = &trend.reference {
            this.add_line(line, selected_step.rank, t!("Reference"), ChartColor::Muted);
        }
        let colors = (0..trend.lines.len())
            .map(|line_index| select_line_color(trend, line_index, selected_step.rank));
        // Faint lines are drawn first, so that they are behind the others.
        for (line, color) in
            trend.lines.iter().zip(colors).sorted_by_key(|(_, color)| *color != ChartColor::Faint)
        {
            this.add_line(line, line.rank, t!("Rank %{rank}", rank = line.rank), color);
        }
        let event_lines = trend.events.iter().map(|event| ReferenceLine {
            x: event.iteration.into(),
            label: format_event_kind(event.kind),
            color: ChartColor::Inf,
        });
        this.chart.reference_lines = event_lines.dedup().collect();
        if let Some(iteration) = selected_step.iteration {
            this.add_selection_line(iteration.into());
        }
        this
    }

    /// Returns the step of the point `id`, in the execution of `selected_step`.
    pub fn find_point_step(&self, id: PointId, selected_step: StepId) -> Option<StepId> {
        let iteration = Some(self.chart.get_point(id)?.x as u32);
        Some(StepId { rank: self.series_ranks[id.series_index], iteration, ..selected_step })
    }

    fn add_line(&mut self, line: &TrendLine, rank: u32, name: String, color: ChartColor) {
        self.chart.series.extend(Series::from_trend_line(name, color, line));
        self.series_ranks.resize(self.chart.series.len(), rank);
    }

    /// Marks the selected iteration, unless it is outside the data or has an event line.
    fn add_selection_line(&mut self, x: f64) {
        let bounds = self.chart.iter_points().map(|point| point.x).minmax().into_option();
        let is_within_data = bounds.is_some_and(|(first, last)| (first..=last).contains(&x));
        let lines = &mut self.chart.reference_lines;
        if is_within_data && lines.iter().all(|line| line.x != x) {
            lines.push(ReferenceLine { x, label: String::new(), color: ChartColor::Muted });
        }
    }
}

fn select_line_color(trend: &Trend, line_index: usize, selected_rank: u32) -> ChartColor {
    let rank = trend.lines[line_index].rank;
    let is_outlier = trend
        .events
        .iter()
        .any(|event| event.kind == TrendEventKind::Outlier && event.rank == rank);
    if trend.lines.len() <= MAX_COLORED_RANKS {
        ChartColor::Series(line_index)
    } else if is_outlier {
        ChartColor::Series(1)
    } else if rank == selected_rank {
        ChartColor::Series(0)
    } else {
        ChartColor::Faint
    }
}

pub(super) fn select_trend_scale(trend: &Trend) -> Scale {
    select_scale(trend.lines.iter().chain(&trend.reference))
}

pub(super) fn format_event_kind(kind: TrendEventKind) -> String {
    match kind {
        TrendEventKind::Spike => t!("Spike"),
        TrendEventKind::Drift => t!("Drift"),
        TrendEventKind::Outlier => t!("Stands apart"),
    }
}
