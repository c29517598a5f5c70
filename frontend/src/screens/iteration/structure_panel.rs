//! The collapsible panel with the scope tree and the filters by phase, micro-step, layer and gain.

use super::scope_tree::render_scope_tree;
use crate::api_client::{ApiResource, StepPath, endpoints, use_resource};
use crate::browser::get_window_size;
use crate::components::{build_optional_options, render_select, render_with_load_state};
use crate::format::format_phase;
use crate::i18n::t;
use crate::router::{QueryState, use_query_state};
use dump_api::{ScopeQuery, Structure, TableQuery};
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

/// The gain filter offers "at least" each of these, and "at most" its reciprocal.
const GAIN_THRESHOLDS: [f64; 3] = [2.0, 10.0, 100.0];
/// In a narrower window the panel starts collapsed, because it would hide statistics columns.
const MIN_EXPANDED_WINDOW_WIDTH_PX: f64 = 1550.0;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct PanelParameters {
    /// `None` until the user toggles the panel.
    #[serde(rename = "structure")]
    is_expanded: Option<bool>,
}

pub(super) fn render_structure_panel(
    path: Memo<Option<StepPath>>,
    query: QueryState<TableQuery>,
) -> AnyView {
    let parameters = use_query_state::<PanelParameters>();
    let starts_expanded = get_window_size().width >= MIN_EXPANDED_WINDOW_WIDTH_PX
        || untrack(|| has_structure_filter(&query.get()));
    let is_collapsed = Memo::new(move |_| !parameters.get().is_expanded.unwrap_or(starts_expanded));
    let scope = query.select(|query| query.scope);
    let structure = use_resource(move || {
        if is_collapsed.get() {
            return None;
        }
        Some(endpoints::get_structure(&path.get()?, &ScopeQuery { scope: scope.get() }))
    });
    let on_toggle = move |_| {
        parameters.replace(|parameters| parameters.is_expanded = Some(is_collapsed.get_untracked()))
    };
    let content =
        (render_filters(query, structure), render_scope_tree(query, structure)).into_any();
    view! {
        <section
            class="card structure"
            class:collapsed=is_collapsed
            aria-label=t!("Scopes and phases")
        >
            <h2>
                <button aria-expanded=move || (!is_collapsed.get()).to_string() on:click=on_toggle>
                    {t!("Scopes and phases")}
                </button>
            </h2>
            <div class="body" hidden=is_collapsed>{render_with_load_state(structure, content)}</div>
        </section>
    }
    .into_any()
}

fn has_structure_filter(query: &TableQuery) -> bool {
    !query.scope.is_empty()
        || query.phase.is_some()
        || query.micro_step.is_some()
        || query.layer.is_some()
        || query.min_gain.is_some()
        || query.max_gain.is_some()
}

fn render_filters(query: QueryState<TableQuery>, structure: ApiResource<Structure>) -> AnyView {
    let filters = vec![
        render_value_filter(
            t!("Phase"),
            query,
            |query| &mut query.phase,
            move || Some(structure.get()?.phases.clone()),
            |&phase| format_phase(phase),
        ),
        render_value_filter(
            t!("Micro-step"),
            query,
            |query| &mut query.micro_step,
            move || Some(structure.get()?.micro_steps.clone()),
            u32::to_string,
        ),
        render_value_filter(
            t!("Layer"),
            query,
            |query| &mut query.layer,
            move || Some(structure.get()?.layers.clone()),
            u32::to_string,
        ),
        render_gain_filter(query),
    ];
    view! { <div class="fields">{filters}</div> }.into_any()
}

/// Renders a select for one field of the query. It is hidden if the step has no value for the
/// field and none is selected.
fn render_value_filter<T: Copy + PartialEq + Send + Sync + 'static>(
    label: String,
    query: QueryState<TableQuery>,
    get_field: fn(&mut TableQuery) -> &mut Option<T>,
    list_step_values: impl Fn() -> Option<Vec<T>> + Send + Sync + 'static,
    format_value: fn(&T) -> String,
) -> AnyView {
    let selected_value = Signal::derive(move || *get_field(&mut query.get()));
    let values = Memo::new(move |_| {
        let mut values = list_step_values().unwrap_or_default();
        if let Some(value) = selected_value.get()
            && !values.contains(&value)
        {
            values.push(value);
        }
        values
    });
    let select = render_select(
        label,
        move || build_optional_options(t!("All"), values.get(), format_value),
        selected_value,
        move |value| query.push(|query| *get_field(query) = value),
    );
    view! { <div hidden=move || values.read().is_empty()>{select}</div> }.into_any()
}

fn render_gain_filter(query: QueryState<TableQuery>) -> AnyView {
    let get_options = || {
        let mut options = vec![((None, None), t!("All"))];
        options.extend(GAIN_THRESHOLDS.map(|min| ((Some(min), None), format!("≥ {min}"))));
        options.extend(
            GAIN_THRESHOLDS.map(f64::recip).map(|max| ((None, Some(max)), format!("≤ {max}"))),
        );
        options
    };
    let bounds = query.select(|query| (query.min_gain, query.max_gain));
    render_select(t!("Gain"), get_options, bounds, move |bounds| {
        query.push(|query| (query.min_gain, query.max_gain) = bounds);
    })
}
