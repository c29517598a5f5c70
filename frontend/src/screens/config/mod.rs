//! The Config screen: edits a dump config, validates it in the browser, and counts what it would
//! dump in an existing run.

mod diagnostics;
pub(super) mod draft;
mod editor;
mod selection;

use crate::components::{
    Card, Severity, render_copy_button, render_notice, render_segmented_control,
};
use crate::i18n::t;
use diagnostics::{list_highlighted_lines, render_diagnostic_list, render_validation_status};
use draft::ConfigDraft;
use dump_core::config::Device;
use editor::ConfigEditor;
use leptos::prelude::*;
use selection::render_selection_panel;
use web_sys::js_sys::encode_uri_component;

pub(super) fn render_config_screen() -> AnyView {
    let draft = ConfigDraft::new();
    let validation = Memo::new_with_compare(
        move |_| {
            dump_core::config::validate_dump_config(
                draft.text.read().as_bytes(),
                draft.device.get().into(),
            )
        },
        |_, _| true,
    );
    let is_valid = Memo::new(move |_| validation.read().config.is_some());

    let editor = ConfigEditor::new(draft.text);
    let highlighted_lines = Signal::derive(move || list_highlighted_lines(&validation.read()));
    let editor_view =
        editor.render(highlighted_lines, Callback::new(move |text| draft.set_text(text)));
    let device_control = render_segmented_control(
        t!("Device"),
        Device::ALL.map(|device| (device, device.to_string())).into(),
        draft.device.into(),
        move |device| draft.set_device(device),
    );
    let length_notice = render_notice(
        Severity::Warning,
        t!("This config is too long for the URL, so a reload discards it. Download it to keep it."),
    );
    view! {
        <div class="heading">
            <h1>{t!("Dump config")}</h1>
            <p class="muted">{t!("Checked as MindSpore 2.7 reads it, while you type.")}</p>
            <div class="toolbar">{device_control}</div>
        </div>
        <div hidden=move || !draft.exceeds_url_limit()>{length_notice}</div>
        <div class="card-columns config">
            <Card title=t!("Editor") toolbar=render_editor_toolbar(draft) class="no-padding">
                {editor_view}
            </Card>
            <div class="stack">
                <Card title=t!("Verdict")>
                    <div role="status">
                        {move || render_validation_status(&validation.read(), draft.device.get())}
                    </div>
                    {move || render_diagnostic_list(&validation.read(), editor)}
                </Card>
                {render_selection_panel(draft, is_valid)}
            </div>
        </div>
    }
    .into_any()
}

fn render_editor_toolbar(draft: ConfigDraft) -> AnyView {
    let download_url =
        move || format!("data:application/json,{}", encode_uri_component(&draft.text.read()));
    view! {
        <button disabled=move || !draft.is_edited() on:click=move |_| draft.discard_edits()>
            {t!("Undo all changes")}
        </button>
        {move || render_copy_button(t!("Copy"), draft.text.get())}
        <a class="button" download="dump.json" href=download_url>{t!("Download")}</a>
    }
    .into_any()
}
