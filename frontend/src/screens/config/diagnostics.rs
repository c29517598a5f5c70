//! The errors and warnings from validating a config.

use super::editor::ConfigEditor;
use crate::components::{Severity, render_badge, render_notice};
use crate::i18n::{t, translate_message};
use dump_core::config::{CheckedConfig, ConfigDiagnostic, Device};
use leptos::prelude::*;

const MAX_DIAGNOSTICS: usize = 200;
/// An error has the colour of Inf, like every failure in the dashboard.
const ERROR_SEVERITY: Severity = Severity::Inf;

/// Yields the errors, and then the warnings.
fn iter_diagnostics(
    validation: &CheckedConfig,
) -> impl Iterator<Item = (Severity, &ConfigDiagnostic)> {
    let errors = validation.errors.iter().map(|error| (ERROR_SEVERITY, error));
    let warnings = validation.warnings.iter().map(|warning| (Severity::Warning, warning));
    errors.chain(warnings).take(MAX_DIAGNOSTICS)
}

pub(super) fn list_highlighted_lines(validation: &CheckedConfig) -> Vec<(u32, Severity)> {
    iter_diagnostics(validation).map(|(severity, diagnostic)| (diagnostic.line, severity)).collect()
}

pub(super) fn render_validation_status(validation: &CheckedConfig, device: Device) -> AnyView {
    if validation.config.is_none() {
        render_notice(ERROR_SEVERITY, t!("MindSpore refuses this config on %{device}.", device))
    } else if validation.warnings.is_empty() {
        render_notice(Severity::Success, t!("MindSpore accepts this config on %{device}.", device))
    } else {
        let text = t!(
            "MindSpore accepts this config on %{device}, but it may not do what you mean.",
            device
        );
        render_notice(Severity::Warning, text)
    }
}

pub(super) fn render_diagnostic_list(validation: &CheckedConfig, editor: ConfigEditor) -> AnyView {
    let render_item = |(severity, diagnostic): (Severity, &ConfigDiagnostic)| {
        let label = if severity == ERROR_SEVERITY { t!("Error") } else { t!("Warning") };
        let line = diagnostic.line;
        view! {
            <li>
                {render_badge(severity, label)}
                <button on:click=move |_| editor.select_line(line)>
                    {t!("Line %{line}", line)}
                </button>
                <p>
                    <code>{diagnostic.key.clone()}</code>
                    {translate_message(&diagnostic.message)}
                </p>
            </li>
        }
        .into_any()
    };
    let items = iter_diagnostics(validation).map(render_item).collect_view();
    view! { <ul class="config-diagnostics">{items}</ul> }.into_any()
}
