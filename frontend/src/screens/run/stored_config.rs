//! The dump config that a run was written with.

use crate::api_client::{endpoints, use_resource};
use crate::components::{
    Card, collect_text_properties, render_button_link, render_copy_button, render_file_error_list,
    render_properties, render_truncatable,
};
use crate::i18n::t;
use crate::screens::config::draft::build_config_editor_url;
use dump_api::StoredConfig;
use leptos::prelude::*;

pub(super) fn render_stored_config_panel(run_id: Memo<String>) -> AnyView {
    let stored_config = use_resource(move || Some(endpoints::get_stored_config(&run_id.read())));
    let card = move || {
        let config = stored_config.get()?;
        // msprobe dumps and directories of standalone files store no config.
        if *config == StoredConfig::default() {
            return None;
        }
        Some(render_config_card(&config, run_id.get()))
    };
    card.into_any()
}

fn render_config_card(config: &StoredConfig, run_id: String) -> AnyView {
    let text = config.text.clone().unwrap_or_default();
    let mut properties = collect_text_properties(vec![
        ("MindSpore".to_owned(), config.ms_version.clone()),
        (t!("Device"), config.device.map(|device| device.to_string())),
    ]);
    properties.extend(list_settings(&text));
    let mut buttons = Vec::new();
    if !text.is_empty() {
        buttons.push(render_copy_button(t!("Copy"), text));
    }
    buttons.push(render_button_link(t!("Open in the editor"), build_config_editor_url(run_id)));
    let errors = render_file_error_list(&config.file_errors);
    view! {
        <Card title=t!("Dump config") toolbar=buttons.into_any() class="stored-config">
            {render_properties(properties)}{errors}
        </Card>
    }
    .into_any()
}

/// Returns each key of each top-level object in `json`, with its value on one line.
fn list_settings(json: &str) -> Vec<(String, AnyView)> {
    let Ok(serde_json::Value::Object(sections)) =
        serde_json::from_str(json.trim_start_matches('\u{feff}'))
    else {
        return Vec::new();
    };
    let mut settings = Vec::new();
    for (key, value) in sections.values().filter_map(serde_json::Value::as_object).flatten() {
        let value = view! { <code>{render_truncatable(&value.to_string())}</code> };
        settings.push((key.clone(), value.into_any()));
    }
    settings
}
