//! The table of one step's pairs.

use super::context::CompareContext;
use super::pair_verdict::{render_pair_verdict, render_similarity};
use crate::api_client::endpoints;
use crate::components::{
    Card, PagedTable, SortState, TableColumn, TableSource, render_call_name, render_download_link,
    render_float, render_kind_badge, render_muted, render_select, render_text_field,
};
use crate::format::format_count;
use crate::i18n::t;
use crate::router::{QueryState, use_query_state};
use dump_api::{Page, PairColumn, PairFilter, PairQuery, PairRow};
use leptos::prelude::*;

pub(super) fn render_pair_table(context: CompareContext) -> AnyView {
    let filter = use_query_state::<PairQuery>();
    let source = TableSource::new(move || {
        Some(endpoints::list_pairs(
            &context.step_path()?,
            &context.query.read_value(),
            &filter.get(),
        ))
    });
    scroll_to_first_divergence(context, filter, source);
    let table = PagedTable {
        label: t!("Pairs"),
        source,
        columns: create_columns(filter),
        build_row_url: Box::new(move |row| context.build_row_url(row)),
        empty_reason: t!("No pair matches"),
        empty_hint: t!("Loosen or clear the filters."),
    };
    let csv_url = Signal::derive(move || {
        Some(endpoints::build_pairs_csv_url(
            &context.step_path()?,
            &context.query.read_value(),
            &filter.get(),
        ))
    });
    let toolbar = view! {
        <output class="muted" aria-label=t!("Rows")>
            {move || source.resource.get().map(|page| format_count(page.total))}
        </output>
        {render_filters(filter)}
        {render_download_link(t!("Export CSV"), csv_url)}
    }
    .into_any();
    let table = table.render();
    view! { <Card title=t!("Pairs") class="no-padding pairs" toolbar>{table}</Card> }.into_any()
}

fn render_filters(filter: QueryState<PairQuery>) -> Vec<AnyView> {
    let get_options = || {
        vec![
            (PairFilter::All, t!("All")),
            (PairFilter::Unequal, t!("Not identical")),
            (PairFilter::Findings, t!("Where a difference enters")),
            (PairFilter::Unmatched, t!("No counterpart")),
        ]
    };
    vec![
        render_text_field(
            t!("Filter pairs by name"),
            filter.select(|filter| filter.name),
            Callback::new(move |name| filter.replace(|filter| filter.name = name)),
        ),
        render_select(t!("Show"), get_options, filter.select(|filter| filter.show), move |show| {
            filter.push(|filter| filter.show = show);
        }),
    ]
}

/// Scrolls to the first divergence when its step is loaded, unless the table is filtered or sorted.
fn scroll_to_first_divergence(
    context: CompareContext,
    filter: QueryState<PairQuery>,
    source: TableSource<Page<PairRow>>,
) {
    let row_index = Memo::new(move |_| {
        let (divergence, page) = (context.first_divergence.get()?, source.resource.get()?);
        let is_same_step =
            context.find_row_step(page.items.first()?) == context.find_row_step(&divergence);
        if is_same_step && filter.get() == PairQuery::default() {
            Some(divergence.order)
        } else {
            None
        }
    });
    Effect::new(move || {
        if let Some(row_index) = row_index.get() {
            source.center_row(row_index);
        }
    });
}

fn create_columns(filter: QueryState<PairQuery>) -> Vec<TableColumn<PairRow>> {
    let sort = SortState {
        order: filter.select(|filter| (filter.sort, filter.descending)),
        on_change: Callback::new(move |order| {
            filter.push(|filter| (filter.sort, filter.descending) = order)
        }),
    };
    let create_column = |title, width_px, render_cell: fn(&PairRow) -> AnyView| {
        TableColumn::new(title, width_px, render_cell)
    };
    let create_metric_column = |key, title, width_px, render_cell: fn(&PairRow) -> AnyView| {
        create_column(title, width_px, render_cell).numeric().sortable(key, sort)
    };
    vec![
        create_column("#".to_owned(), 56, |row| render_muted(row.order.to_string()))
            .fit_content()
            .sortable(PairColumn::Order, sort),
        create_column(t!("Operator"), 200, |row| render_call_name(&row.location)).primary(),
        create_column(t!("Tensor"), 76, render_port).fit_content(),
        create_column(t!("Verdict"), 108, |row| render_pair_verdict(row.verdict)).fit_content(),
        create_metric_column(PairColumn::Error, t!("Rel. error"), 80, |row| {
            render_float(row.error)
        }),
        create_metric_column(PairColumn::Added, t!("Added"), 80, |row| {
            render_float(row.added_error)
        }),
        create_metric_column(PairColumn::Cosine, t!("Cosine"), 84, |row| {
            render_similarity(row.metrics.cosine)
        }),
        create_metric_column(PairColumn::MaxAbsError, t!("Max abs"), 84, |row| {
            render_float(row.metrics.max_abs_error)
        }),
        create_metric_column(PairColumn::MaxRelativeError, t!("Max rel"), 84, |row| {
            render_float(row.metrics.max_relative_error)
        }),
    ]
}

fn render_port(row: &PairRow) -> AnyView {
    (row.location.format_port(), " ", render_kind_badge(&row.location)).into_any()
}
