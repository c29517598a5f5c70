//! The controls that select the reference and the options of a comparison.

use crate::api_client::{ApiResource, endpoints, use_current_run, use_resource};
use crate::components::{
    build_optional_options, render_checkbox, render_run_select, render_select, render_text_field,
};
use crate::i18n::t;
use crate::router::QueryState;
use dump_api::{CompareQuery, RunDetail};
use itertools::Itertools;
use leptos::prelude::*;

type FieldAccessor<T> = fn(&mut CompareQuery) -> &mut T;

fn select_field<T: Clone + PartialEq + Send + Sync + 'static>(
    query: QueryState<CompareQuery>,
    get_field: FieldAccessor<T>,
) -> Signal<T> {
    Memo::new(move |_| get_field(&mut query.get()).clone()).into()
}

pub(super) fn render_compare_options(query: QueryState<CompareQuery>) -> AnyView {
    let reference_id = query.select(|query| query.reference);
    let target = use_current_run();
    let reference = use_resource(move || {
        let run_id = reference_id.get();
        if run_id.is_empty() { None } else { Some(endpoints::get_run(&run_id)) }
    });
    let reference_select =
        render_run_select(t!("Reference"), t!("Choose a run"), reference_id, move |run_id| {
            query.push(|query| query.reference = run_id);
        });
    let derive_ranks = |run: ApiResource<RunDetail>| {
        Signal::derive(move || run.get().map(|run| run.ranks.clone()).unwrap_or_default())
    };
    let derive_iterations = |run: ApiResource<RunDetail>| {
        Signal::derive(move || run.get().map(|run| run.iterations.clone()).unwrap_or_default())
    };
    let target_rank =
        render_step_select(t!("Compare rank"), t!("All"), derive_ranks(target), query, |query| {
            &mut query.rank
        });
    let reference_rank = render_step_select(
        t!("against rank"),
        t!("The same"),
        derive_ranks(reference),
        query,
        |query| &mut query.reference_rank,
    );
    let target_iteration = render_step_select(
        t!("Compare iteration"),
        t!("All"),
        derive_iterations(target),
        query,
        |query| &mut query.iteration,
    );
    let reference_iteration = render_step_select(
        t!("against iteration"),
        t!("The same"),
        derive_iterations(reference),
        query,
        |query| &mut query.reference_iteration,
    );
    view! {
        <section class="card compare-options" aria-label=t!("What to compare")>
            <div class="toolbar">
                {reference_select}
                {target_rank}
                <span hidden=move || query.get().rank.is_none()>{reference_rank}</span>
                {target_iteration}
                <span hidden=move || query.get().iteration.is_none()>{reference_iteration}</span>
            </div>
            {render_advanced_options(query)}
        </section>
    }
    .into_any()
}

/// Renders the select for a rank or an iteration.
fn render_step_select(
    label: String,
    none_label: String,
    values: Signal<Vec<u32>>,
    query: QueryState<CompareQuery>,
    get_field: FieldAccessor<Option<u32>>,
) -> AnyView {
    let selected_value = select_field(query, get_field);
    let get_options = move || {
        // The selected value remains an option in a run that lacks it.
        let values = values.get().into_iter().merge(selected_value.get()).dedup();
        build_optional_options(none_label.clone(), values, u32::to_string)
    };
    render_select(label, get_options, selected_value, move |value| {
        query.push(|query| {
            *get_field(query) = value;
            // The reference's rank or iteration is valid only together with the target's.
            if query.rank.is_none() {
                query.reference_rank = None;
            }
            if query.iteration.is_none() {
                query.reference_iteration = None;
            }
        });
    })
}

fn render_advanced_options(query: QueryState<CompareQuery>) -> AnyView {
    let exact_checkbox = render_checkbox(
        t!("Exact"),
        query.select(|query| query.rtol == Some(0.0) && query.atol.unwrap_or_default() == 0.0),
        move |checked| {
            let rtol = if checked { Some(0.0) } else { None };
            query.push(|query| (query.rtol, query.atol) = (rtol, None));
        },
    );
    let rerun_select = render_run_select(
        t!("Rerun of the reference"),
        t!("None"),
        query.select(|query| query.noise.unwrap_or_default()),
        move |run_id| {
            query.push(|query| query.noise = if run_id.is_empty() { None } else { Some(run_id) })
        },
    );
    let active_count = query.select(|query| count_advanced_options(&query));
    let starts_open = active_count.get_untracked() > 0;
    let title = move || match active_count.get() {
        0 => t!("Options"),
        count => t!("Options (%{count} set)", count),
    };
    view! {
        <details open=starts_open>
            <summary>{title}</summary>
            <div class="toolbar">
                {render_pattern_field(t!("Only calls matching"), query, |query| &mut query.only)}
                {render_pattern_field(t!("Ignore calls matching"), query, |query| &mut query.ignore)}
                {render_tolerance_field("rtol", query, |query| &mut query.rtol)}
                {render_tolerance_field("atol", query, |query| &mut query.atol)}
                {exact_checkbox}
                {rerun_select}
            </div>
            <label class="field">
                <span>{t!("Renamed scopes")}</span>
                <textarea
                    rows="2"
                    spellcheck="false"
                    placeholder="\"layers.*.attention\" = \"blocks.*.attn\""
                    prop:value=query.select(|query| query.map)
                    on:change=move |event| query.push(|query| query.map = event_target_value(&event))
                ></textarea>
            </label>
        </details>
    }
    .into_any()
}

fn count_advanced_options(query: &CompareQuery) -> usize {
    let are_set = [
        !query.only.is_empty(),
        !query.ignore.is_empty(),
        !query.map.is_empty(),
        query.noise.is_some(),
        query.rtol.is_some(),
        query.atol.is_some(),
    ];
    are_set.into_iter().filter(|&is_set| is_set).count()
}

fn render_pattern_field(
    label: String,
    query: QueryState<CompareQuery>,
    get_field: FieldAccessor<String>,
) -> AnyView {
    let on_change = Callback::new(move |text| query.replace(|query| *get_field(query) = text));
    let input = render_text_field(label.clone(), select_field(query, get_field), on_change);
    view! { <label class="field"><span>{label}</span>{input}</label> }.into_any()
}

fn render_tolerance_field(
    label: &'static str,
    query: QueryState<CompareQuery>,
    get_field: FieldAccessor<Option<f64>>,
) -> AnyView {
    let tolerance = select_field(query, get_field);
    let text = move || tolerance.get().map(|tolerance| tolerance.to_string()).unwrap_or_default();
    let on_change = move |event: web_sys::Event| {
        query.push(|query| *get_field(query) = event_target_value(&event).parse().ok());
    };
    view! {
        <label class="field">
            <span>{label}</span>
            <input type="number" min="0" step="any" prop:value=text on:change=on_change />
        </label>
    }
    .into_any()
}
