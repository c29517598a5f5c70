//! The columns of the tensor table. The most important ones are first, so that they fit a laptop.

use crate::components::{
    Severity, SortState, TableColumn, render_badge, render_call_name, render_float,
    render_kind_badge, render_linked_source_location, render_missing_value, render_muted,
    render_occurrence_badge, render_row_statistic, render_truncatable,
};
use crate::format::{
    format_count, format_list, format_phase, format_stat_name, format_statistics_source,
};
use crate::i18n::t;
use crate::router::QueryState;
use dump_api::{Column, TableQuery, TableRow, TensorLocation, TensorRow};
use dump_core::Stat;
use dump_core::model::StatsFrom;
use leptos::prelude::*;

pub(super) fn create_tensor_columns(query: QueryState<TableQuery>) -> Vec<TableColumn<TableRow>> {
    let sort = SortState {
        order: query.select(|query| (query.sort, query.descending)),
        on_change: Callback::new(move |order| {
            query.push(|query| (query.sort, query.descending) = order)
        }),
    };
    let create_column = |key, title, width_px, render_cell: fn(&TensorRow) -> AnyView| {
        TableColumn::new(title, width_px, move |row: &TableRow| render_cell(&row.tensor))
            .sortable(key, sort)
    };
    let create_stat_column = |key, stat, width_px| {
        let render_cell = move |row: &TableRow| render_row_statistic(&row.tensor, stat);
        TableColumn::new(format_stat_name(stat), width_px, render_cell)
            .numeric()
            .sortable(key, sort)
    };
    vec![
        create_column(Column::Order, "#".to_owned(), 72, |row| {
            render_muted(format_count(row.order))
        })
        .fit_content(),
        create_column(Column::OpName, t!("Operator"), 290, render_operator).primary(),
        TableColumn::new(t!("Source"), 128, render_source),
        create_column(Column::Slot, t!("Slot"), 76, render_slot).fit_content(),
        create_column(Column::Dtype, t!("Dtype"), 72, |row| render_optional(row.dtype))
            .fit_content(),
        create_column(Column::Shape, t!("Shape"), 116, |row| {
            render_optional(row.shape.as_deref().map(format_list))
        })
        .fit_content(),
        create_stat_column(Column::Nan, Stat::Nan, 66),
        create_stat_column(Column::PosInf, Stat::PosInf, 66),
        create_stat_column(Column::NegInf, Stat::NegInf, 66),
        create_stat_column(Column::Min, Stat::Min, 82),
        create_stat_column(Column::Max, Stat::Max, 82),
        create_stat_column(Column::Mean, Stat::Mean, 82),
        create_stat_column(Column::L2, Stat::L2, 82),
        create_column(Column::Gain, t!("Gain"), 88, |row| render_float(row.gain)).numeric(),
        create_column(Column::OpType, t!("Type"), 108, |row| {
            render_truncatable(&row.location.op_type)
        }),
        create_column(Column::Phase, t!("Phase"), 96, |row| {
            render_optional(row.phase.map(format_phase))
        }),
        create_column(Column::MicroStep, t!("Micro-step"), 100, |row| {
            render_optional(row.micro_step)
        }),
        create_column(Column::Layer, t!("Layer"), 68, |row| render_optional(row.layer)),
        create_stat_column(Column::AbsMean, Stat::AbsMean, 92),
        create_stat_column(Column::Count, Stat::Count, 84),
        create_stat_column(Column::Zero, Stat::Zero, 78),
        create_stat_column(Column::Negative, Stat::Negative, 78),
        create_stat_column(Column::Positive, Stat::Positive, 78),
        create_column(Column::Graph, t!("Graph"), 64, |row| render_optional(row.location.graph))
            .numeric(),
        create_column(Column::StatsFrom, t!("Statistics"), 92, |row| {
            render_muted(format_statistics_source(row.stats_from))
        }),
    ]
}

fn render_optional(value: Option<impl ToString>) -> AnyView {
    value.map_or_else(render_missing_value, |value| render_truncatable(&value.to_string()))
}

fn render_source(row: &TableRow) -> AnyView {
    let source = row.source.as_ref();
    source.map_or_else(render_missing_value, |source| {
        render_linked_source_location(source, &row.tensor.location)
    })
}

/// Renders the port without the argument name, which is in the operator column.
fn render_slot(row: &TensorRow) -> AnyView {
    render_truncatable(&TensorLocation { arg: None, ..row.location.clone() }.format_port())
}

fn render_operator(row: &TensorRow) -> AnyView {
    let mut badges = Vec::from_iter(render_kind_badge(&row.location));
    if let Some(argument_name) = &row.location.arg {
        badges.push(render_badge(Severity::Neutral, argument_name.clone()));
    }
    badges.extend(render_occurrence_badge(&row.location));
    if row.overflow.is_some() {
        badges.push(render_badge(Severity::Inf, t!("Overflow")));
    }
    if row.stats_from == StatsFrom::Unreadable {
        badges.push(render_badge(Severity::Warning, t!("Unreadable")));
    }
    view! { <span class="tensor-name">{render_call_name(&row.location)}{badges}</span> }.into_any()
}
