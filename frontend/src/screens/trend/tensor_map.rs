//! One statistic of every tensor of a rank, as a heat map of tensors by iterations.

use super::context::{TrendContext, ZoomParameters};
use crate::api_client::{ApiResource, endpoints, use_resource};
use crate::components::{
    Card, ColorScheme, HeatMap, Palette, Scale, SlicePosition, build_optional_options,
    format_readable_name, render_empty_state, render_segmented_control, render_select,
    render_text_field, render_with_load_state,
};
use crate::format::{format_tensor_role, truncate_start};
use crate::i18n::t;
use crate::router::{QueryState, use_query_state};
use dump_api::{StatQuery, TensorLabel, TensorRole, TrendMapQuery};
use dump_core::Stat;
use dump_core::values::Tile;
use leptos::prelude::*;

const FILTER_ROLES: [TensorRole; 4] =
    [TensorRole::Gradient, TensorRole::Weight, TensorRole::Activation, TensorRole::Backward];
const MAX_LABEL_CHARS: usize = 42;

pub(super) fn render_tensor_map_panel(context: TrendContext) -> AnyView {
    let query = use_query_state::<TrendMapQuery>();
    let TrendContext { span, stat, zoom, .. } = context;
    let tile = use_resource(move || {
        Some(endpoints::get_trend_map(&context.rank_path()?, &query.get(), span.get(), stat.get()))
    });
    let axes = use_resource(move || {
        Some(endpoints::get_trend_map_axes(
            &context.rank_path()?,
            &query.get(),
            span.get(),
            stat.get(),
        ))
    });

    // `axes.rows` has one tensor for each row of cells, and `axes.iterations` every iteration.
    let get_tensor =
        move |row: u64| axes.get()?.rows.get((row / tile.get()?.step[0]) as usize).cloned();
    let get_iteration = move |column: u64| axes.get()?.iterations.get(column as usize).copied();
    let format_offset = Callback::new(move |(axis, offset): (usize, u64)| {
        let label = if axis == 0 {
            get_tensor(offset).map(format_row_label)
        } else {
            get_iteration(offset).map(|iteration| iteration.to_string())
        };
        label.unwrap_or_default()
    });
    let on_select = Callback::new(move |[row, column]: SlicePosition| {
        context
            .open_iteration(get_iteration(column), get_tensor(row).map(|tensor| tensor.tensor_id));
    });
    let on_zoom = Callback::new(
        move |[[first_row, first_column], [last_row, last_column]]: [SlicePosition; 2]| {
            let row_offset = query.get().top.unwrap_or(0);
            let bounds = ZoomParameters {
                from: get_iteration(first_column),
                to: get_iteration(last_column),
                top: Some(row_offset + first_row as u32),
                bottom: Some(row_offset + last_row as u32),
            };
            zoom.push(|zoom| *zoom = bounds);
        },
    );
    let selected_position = Signal::derive(move || {
        let (axes, tensor) = (axes.get()?, context.tensor.get()?);
        let cell_row = axes.rows.iter().position(|row| row.tensor_id == tensor)? as u64;
        let column = axes.iterations.binary_search(&context.step.get()?.iteration?).ok()?;
        Some([cell_row * tile.get()?.step[0], column as u64])
    });

    let is_empty = Memo::new(move |_| tile.get().is_some_and(|tile| tile.values.is_empty()));
    let is_zoomed = move || zoom.get() != ZoomParameters::default();
    let empty_state = move || {
        if axes.get().is_some_and(|axes| axes.pending_steps > 0) {
            render_empty_state(
                t!("Being indexed"),
                t!("Iterations appear here as they are indexed."),
            )
        } else if query.get().name.is_empty() && query.get().role.is_none() && !is_zoomed() {
            render_empty_state(t!("No data"), t!("Iterations appear here as the job writes them."))
        } else {
            render_empty_state(t!("No tensor matches"), t!("Loosen or clear the filters."))
        }
    };
    let body = view! {
        <div hidden=is_empty>
            <HeatMap
                label=t!("A statistic of each tensor, by iteration")
                tile=Signal::derive(move || tile.get())
                palette=Memo::new(move |_| select_palette(tile))
                format_offset
                selected_position
                on_select
                on_zoom
            />
        </div>
        <div hidden=move || !is_empty.get()>{empty_state}</div>
    };
    let on_reset_zoom = move |_| zoom.push(|zoom| *zoom = ZoomParameters::default());
    let toolbar = view! {
        <span class="muted">
            {move || context.step.get().map(|step| t!("Rank %{rank}", rank = step.rank))}
        </span>
        <button hidden=move || !is_zoomed() on:click=on_reset_zoom>{t!("Zoom out")}</button>
        {render_filters(query)}
    }
    .into_any();
    let body = render_with_load_state(tile, body.into_any());
    view! { <Card title=t!("Tensors by iterations") class="trend-map" toolbar>{body}</Card> }
        .into_any()
}

/// The scale is logarithmic, because tensors differ by orders of magnitude.
fn select_palette(tile: ApiResource<Tile>) -> Palette {
    if tile.get().is_some_and(|tile| tile.values.iter().any(|&value| value < 0.0)) {
        return Palette { scale: Scale::Symlog, scheme: ColorScheme::Auto };
    }
    let is_count = tile.decode_response_query::<StatQuery>().stat.is_some_and(Stat::is_count);
    let is_absolute = is_count || tile.decode_response_query::<TrendMapQuery>().absolute;
    Palette {
        scale: Scale::Log,
        scheme: if is_absolute { ColorScheme::Auto } else { ColorScheme::Ratios },
    }
}

/// Changing a filter renumbers the rows, so it also resets the vertical zoom.
fn render_filters(query: QueryState<TrendMapQuery>) -> Vec<AnyView> {
    vec![
        render_text_field(
            t!("Filter by name"),
            query.select(|query| query.name),
            Callback::new(move |name| {
                query.replace(|query| (query.name, query.top, query.bottom) = (name, None, None))
            }),
        ),
        render_select(
            t!("Kind"),
            || build_optional_options(t!("All"), FILTER_ROLES, |&role| format_tensor_role(role)),
            query.select(|query| query.role),
            move |role| {
                query.push(|query| (query.role, query.top, query.bottom) = (role, None, None))
            },
        ),
        render_segmented_control(
            t!("Colour by"),
            vec![(false, t!("Relative to its usual value")), (true, t!("Value"))],
            query.select(|query| query.absolute),
            move |absolute| query.push(|query| query.absolute = absolute),
        ),
    ]
}

/// A weight and its gradient have the same name, so a tensor with no detail gets its role.
fn format_row_label(tensor: TensorLabel) -> String {
    let suffix = match tensor.role {
        Some(role) if tensor.detail.is_empty() => format_tensor_role(role),
        _ => tensor.detail,
    };
    truncate_start(
        &format!("{} {suffix}", format_readable_name(&tensor.readable_name)),
        MAX_LABEL_CHARS,
    )
}
