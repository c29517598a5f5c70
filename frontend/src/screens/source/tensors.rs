//! The tensors of the calls of the selected line.

use super::context::SourceContext;
use crate::api_client::endpoints;
use crate::components::{
    Card, PagedTable, TableColumn, TableSource, render_button_link, render_call_name,
    render_empty_card, render_missing_value, render_model_link, render_non_finite_badges,
    render_row_statistic, render_truncatable,
};
use crate::format::{format_list, format_stat_name};
use crate::i18n::t;
use crate::router::{append_query_state, build_iteration_url, build_model_url, build_tensor_url};
use dump_api::{ModelColoring, TableQuery, TableRow};
use dump_core::Stat;
use leptos::prelude::*;

pub(super) fn render_line_tensors(context: SourceContext) -> AnyView {
    let query = Memo::new(move |_| {
        let file = context.file.read().as_ref()?.path.clone();
        Some(TableQuery { file, line: Some(context.line.get()?), ..TableQuery::default() })
    });
    let has_line = Memo::new(move |_| query.read().is_some());
    let card = move || {
        if has_line.get() {
            return untrack(|| render_tensor_card(context, query));
        }
        render_empty_card(t!("Select a line"), t!("The tensors of its calls appear here."))
    };
    card.into_any()
}

fn render_tensor_card(context: SourceContext, query: Memo<Option<TableQuery>>) -> AnyView {
    let source = TableSource::new(move || {
        Some(endpoints::list_tensors(&context.path.get()?, &query.get()?))
    });
    let table = PagedTable {
        label: t!("Tensors"),
        source,
        columns: create_columns(),
        build_row_url: Box::new(|row| build_tensor_url(&row.tensor.location)),
        empty_reason: t!("No call of this step is on that line"),
        empty_hint: t!(
            "A call belongs to the innermost line of its stack that is not in a framework."
        ),
    };
    let model_link = move || {
        let page = source.resource.get()?;
        let location = &page.rows.items.first()?.tensor.location;
        Some(render_model_link(build_model_url(location, ModelColoring::default())))
    };
    let table_link = move || {
        let path = context.path.get()?;
        let url = append_query_state(&build_iteration_url(&path.run_id, path.step), &query.get()?);
        Some(render_button_link(t!("Open in the iteration"), url))
    };
    let (toolbar, table) = ((model_link, table_link).into_any(), table.render());
    view! { <Card title=t!("Tensors of the line") class="no-padding" toolbar>{table}</Card> }
        .into_any()
}

fn create_columns() -> Vec<TableColumn<TableRow>> {
    let create_stat_column = |stat| {
        let render_cell = move |row: &TableRow| render_row_statistic(&row.tensor, stat);
        TableColumn::new(format_stat_name(stat), 76, render_cell).numeric()
    };
    vec![
        TableColumn::new(t!("Operator"), 240, |TableRow { tensor, .. }: &TableRow| {
            let (name, badges) =
                (render_call_name(&tensor.location), render_non_finite_badges(tensor.non_finite));
            view! { <span class="tensor-name">{name}{badges}</span> }.into_any()
        })
        .primary(),
        TableColumn::new(t!("Slot"), 76, |row: &TableRow| {
            render_truncatable(&row.tensor.location.format_port())
        }),
        TableColumn::new(t!("Shape"), 96, |row: &TableRow| {
            let shape = row.tensor.shape.as_deref();
            shape.map_or_else(render_missing_value, |shape| format_list(shape).into_any())
        })
        .fit_content(),
        create_stat_column(Stat::Min),
        create_stat_column(Stat::Max),
    ]
}
