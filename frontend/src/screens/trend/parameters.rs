//! The norms of one iteration's weights and gradients, next to those of the reference.

use super::context::TrendContext;
use crate::api_client::{endpoints, select_first_rows, use_resource};
use crate::components::{
    Card, Chart, ChartAxis, ChartColor, PagedTable, Plot, Point, PointId, Scale, Series,
    SeriesStyle, Severity, TableColumn, TableSource, render_badge, render_checkbox, render_float,
    render_name, render_truncatable,
};
use crate::format::format_step;
use crate::i18n::{t, translate_message};
use crate::router::{navigate_to, use_query_state};
use dump_api::{
    Float, MAX_PAGE_SIZE, ParameterFlag, ParameterNorms, ParameterRow, ParametersQuery,
};
use leptos::prelude::*;

pub(super) fn render_parameters_panel(context: TrendContext) -> AnyView {
    let query = use_query_state::<ParametersQuery>();
    let flagged_only = query.select(|query| query.flagged);
    let has_reference = Memo::new(move |_| context.reference.get().reference.is_some());
    let table = move || {
        let (has_reference, flagged_only) = (has_reference.get(), flagged_only.get());
        untrack(|| render_table(context, has_reference, flagged_only))
    };
    let checkbox = render_checkbox(t!("Only flagged"), flagged_only, move |checked| {
        query.push(|query| query.flagged = checked)
    });
    let toolbar = view! {
        <span class="muted">{move || context.step.get().map(format_step)}</span>
        {checkbox}
    }
    .into_any();
    let plot = render_gradient_plot(context);
    view! {
        <Card title=t!("Parameters") class="no-padding parameters" toolbar>{plot}{table}</Card>
    }
    .into_any()
}

fn build_parameter_url(context: TrendContext, row: &ParameterRow) -> String {
    context.build_url(context.step.get().unwrap_or_default(), row.gradient_id.or(row.weight_id))
}

fn render_gradient_plot(context: TrendContext) -> AnyView {
    let page = use_resource(move || {
        let parameters = endpoints::list_parameters(
            &context.step_path()?,
            &context.reference.get(),
            &ParametersQuery::default(),
        );
        Some(parameters.with_page(select_first_rows(MAX_PAGE_SIZE)))
    });
    let chart =
        Memo::new(move |_| page.get().map(|page| build_chart(&page.items)).unwrap_or_default());
    let on_select = Callback::new(move |id: PointId| {
        let row_index = chart.read().get_point(id).map(|point| point.x as usize);
        if let (Some(row_index), Some(page)) = (row_index, page.get())
            && let Some(row) = page.items.get(row_index)
        {
            navigate_to(&build_parameter_url(context, row));
        }
    });
    view! {
        <div class="padded" hidden=move || chart.read().series.is_empty()>
            <Plot label=t!("The gradient's norm of each weight") chart height_px=170.0 on_select />
        </div>
    }
    .into_any()
}

/// The x value of a point is the index of its row.
fn build_chart(rows: &[ParameterRow]) -> Chart {
    let create_series = |name, style, color, get_norm: fn(&ParameterRow) -> Option<Float>| {
        let create_point = |(row_index, row): (usize, &ParameterRow)| {
            let Float(norm) = get_norm(row)?;
            Some(Point::new(row_index as f64, norm).with_label(&row.name))
        };
        Series {
            name,
            style,
            color,
            points: rows.iter().enumerate().filter_map(create_point).collect(),
        }
    };
    let mut series = vec![
        create_series(t!("Reference"), SeriesStyle::Line, ChartColor::Muted, |row| {
            row.reference?.gradient_norm
        }),
        create_series(t!("This run"), SeriesStyle::Line, ChartColor::Series(0), |row| {
            row.norms.gradient_norm
        }),
        create_series(t!("Flagged"), SeriesStyle::Diamonds, ChartColor::Inf, |row| {
            row.flag.and(row.norms.gradient_norm)
        }),
    ];
    series.retain(|series| !series.points.is_empty());
    Chart {
        x_axis: ChartAxis::new_integer(t!("Weight, in the table's order")),
        y_axis: ChartAxis::new(t!("Gradient norm"), Scale::Log),
        series,
        reference_lines: Vec::new(),
    }
}

fn render_table(context: TrendContext, has_reference: bool, flagged_only: bool) -> AnyView {
    let (empty_reason, empty_hint) = if flagged_only {
        (t!("No weight is flagged"), t!("Loosen or clear the filters."))
    } else {
        (
            t!("This iteration shows no weights"),
            t!("Dump the optimizer's inputs, or use msprobe's level L0 or mix, or its monitor."),
        )
    };
    let filter = ParametersQuery { flagged: flagged_only };
    let table = PagedTable {
        label: t!("Parameters"),
        source: TableSource::new(move || {
            Some(endpoints::list_parameters(
                &context.step_path()?,
                &context.reference.get(),
                &filter,
            ))
        }),
        columns: create_columns(has_reference),
        build_row_url: Box::new(move |row| build_parameter_url(context, row)),
        empty_reason,
        empty_hint,
    };
    table.render()
}

fn create_columns(has_reference: bool) -> Vec<TableColumn<ParameterRow>> {
    let mut columns = vec![
        TableColumn::new(t!("Name"), 200, |row: &ParameterRow| render_name(&row.name)).primary(),
    ];
    let mut add_norm_columns = |title, render_norm: fn(ParameterNorms) -> AnyView| {
        columns.push(
            TableColumn::new(title, 124, move |row: &ParameterRow| render_norm(row.norms))
                .numeric(),
        );
        if has_reference {
            let render_reference = move |row: &ParameterRow| {
                view! {
                    <span class="muted">{render_norm(row.reference.unwrap_or_default())}</span>
                }
                .into_any()
            };
            columns.push(TableColumn::new(t!("Reference"), 88, render_reference).numeric());
        }
    };
    add_norm_columns(t!("Weight norm"), |norms| render_float(norms.weight_norm));
    add_norm_columns(t!("Update ratio"), render_update_ratio);
    add_norm_columns(t!("Gradient norm"), |norms| render_float(norms.gradient_norm));
    if has_reference {
        columns.push(
            TableColumn::new(t!("Factor"), 80, |row: &ParameterRow| render_float(row.factor))
                .numeric(),
        );
    }
    columns.push(TableColumn::new(t!("Finding"), 300, render_finding).flexible());
    columns
}

fn render_update_ratio(norms: ParameterNorms) -> AnyView {
    let ratio = render_float(norms.update_ratio);
    if !norms.update_ratio_is_bound {
        return ratio;
    }
    view! { <span class="muted" title=t!("A lower bound, from the norms alone")>"≥ "</span>{ratio} }
        .into_any()
}

fn render_finding(row: &ParameterRow) -> AnyView {
    let badge = row.flag.map(|flag| match flag {
        ParameterFlag::NonFinite => render_badge(Severity::Nan, t!("Not finite")),
        ParameterFlag::Exploding => render_badge(Severity::Inf, t!("Explodes")),
        ParameterFlag::Vanishing => render_badge(Severity::Warning, t!("Vanishes")),
        ParameterFlag::Scaled => render_badge(Severity::Warning, t!("Constant factor")),
    });
    let note = row.flag_reason.as_ref().map(|note| render_truncatable(&translate_message(note)));
    (badge, " ", note).into_any()
}
