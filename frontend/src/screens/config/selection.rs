//! What a config would dump, counted in an existing run.

use super::draft::ConfigDraft;
use crate::api_client::{endpoints, use_resource};
use crate::browser::to_css_percent;
use crate::components::{
    Card, Severity, render_empty_state, render_file_errors, render_name, render_notice,
    render_properties, render_resource, render_run_select,
};
use crate::format::{MISSING_VALUE, format_bytes, format_count};
use crate::i18n::{t, translate_message};
use dump_api::{ConfigSelection, ConfigTrial, SelectedCounts, SelectedOperator};
use dump_core::config::Iterations;
use leptos::prelude::*;

const MAX_UNUSED_KERNELS: usize = 5;
const MAX_FILE_ERRORS: usize = 20;

pub(super) fn render_selection_panel(draft: ConfigDraft, is_valid: Memo<bool>) -> AnyView {
    let has_run = move || !draft.run_id.read().is_empty();
    let selection = use_resource(move || {
        let body = ConfigTrial { text: draft.debounced_text.get(), device: draft.device.get() };
        // `is_valid` describes the latest text, which may be newer than the debounced one.
        let validation =
            dump_core::config::validate_dump_config(body.text.as_bytes(), body.device.into());
        if !has_run() || validation.config.is_none() {
            return None;
        }
        Some(endpoints::evaluate_config(&draft.run_id.read(), &body))
    });
    let empty_state = move || {
        if !has_run() {
            let hint = t!(
                "Choose one to count the operators and bytes that this config would dump in it."
            );
            return Some(render_empty_state(t!("No run is chosen"), hint));
        }
        if !is_valid.get() {
            return Some(render_empty_state(
                t!("The config has errors"),
                t!("Correct them to see what it selects."),
            ));
        }
        None
    };
    let toolbar = render_run_select(
        t!("In the run"),
        MISSING_VALUE.to_owned(),
        draft.run_id,
        move |run_id| draft.set_run_id(run_id),
    );
    view! {
        <Card title=t!("What it selects") toolbar>
            {empty_state}
            <div hidden=move || !(has_run() && is_valid.get())>
                {render_resource(selection, render_selection)}
            </div>
        </Card>
    }
    .into_any()
}

fn render_selection(selection: &ConfigSelection) -> AnyView {
    let warnings =
        list_warnings(selection).into_iter().map(|text| render_notice(Severity::Warning, text));
    view! {
        <div class="stack">
            {render_totals(&selection.selected)}
            {warnings.collect_view()}
            {render_largest_operators(&selection.selected.largest)}
            {render_file_errors(&selection.file_errors, MAX_FILE_ERRORS)}
        </div>
    }
    .into_any()
}

fn list_warnings(selection: &ConfigSelection) -> Vec<String> {
    let mut warnings = Vec::new();
    for (key, message) in &selection.excluding_keys {
        warnings.push(format!("{key}: {}", translate_message(message)));
    }
    for entry in selection.unused_kernels.iter().take(MAX_UNUSED_KERNELS) {
        warnings.push(t!("The kernels entry \"%{entry}\" matches nothing.", entry));
    }
    let omitted_count = selection.unused_kernels.len().saturating_sub(MAX_UNUSED_KERNELS);
    if omitted_count > 0 {
        warnings.push(t!("And %{count} more entries match nothing.", count = omitted_count));
    }
    warnings
}

fn render_totals(counts: &SelectedCounts) -> AnyView {
    let totals = [
        (t!("Size"), format_bytes(counts.bytes)),
        (t!("Tensors"), format_count(counts.tensors)),
        (t!("Operators"), format_count(counts.operators)),
        (t!("Parameters"), format_count(counts.parameters)),
        (t!("Rank"), format_ranges(&counts.ranks)),
        (t!("Iteration"), format_ranges(&counts.iterations)),
    ];
    render_properties(totals.map(|(label, text)| (label, text.into_any())).into())
}

/// Formats `numbers` with consecutive ones merged: `0-3, 7`.
fn format_ranges(numbers: &[u32]) -> String {
    if numbers.is_empty() {
        return MISSING_VALUE.to_owned();
    }
    Iterations::from_iter(numbers.iter().copied()).to_string().replace('|', ", ")
}

/// `operators` is in descending order of size.
fn render_largest_operators(operators: &[SelectedOperator]) -> Option<AnyView> {
    let max_bytes = operators.first()?.bytes.max(1) as f64;
    let render_row = |operator: &SelectedOperator| {
        view! {
            <tr>
                <td>{render_name(operator.full_name.as_ref().unwrap_or(&operator.op_name))}</td>
                <td>{format_count(operator.tensors)}</td>
                <td>{format_bytes(operator.bytes)}</td>
                <td>
                    <div
                        class="size-bar"
                        style:width=to_css_percent(operator.bytes as f64 / max_bytes)
                    />
                </td>
            </tr>
        }
        .into_any()
    };
    let table = view! {
        <div class="largest-operators" role="group" aria-label=t!("Largest first") tabindex="0">
            <table>
                <thead>
                    <tr>
                        <th>{t!("Largest first")}</th>
                        <th>{t!("Tensors")}</th>
                        <th>{t!("Size")}</th>
                        <td />
                    </tr>
                </thead>
                <tbody>{operators.iter().map(render_row).collect_view()}</tbody>
            </table>
        </div>
    };
    Some(table.into_any())
}
