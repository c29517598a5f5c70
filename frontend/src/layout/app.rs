//! The root view.

use super::clipboard::listen_for_number_copy;
use super::header::render_header;
use super::help_dialog::render_help_dialog;
use super::screen_container::render_screen_container;
use super::search_dialog::render_search_dialog;
use super::shortcuts::listen_for_shortcuts;
use crate::api_client::{provide_run_resources, subscribe_to_run_changes, use_current_run};
use crate::format::format_step;
use crate::i18n::set_locale_from_browser;
use crate::router::{Route, get_current_route, listen_for_navigation};
use crate::screens::format_screen_title;
use dump_api::RunDetail;
use leptos::html::Dialog;
use leptos::prelude::*;

pub fn render_app() -> AnyView {
    set_locale_from_browser();
    listen_for_navigation();
    subscribe_to_run_changes();
    listen_for_number_copy();

    let route = Memo::new(|_| get_current_route());
    provide_run_resources(Memo::new(move |_| route.read().run_id.clone()));
    let run = use_current_run();
    Effect::new(move || {
        document().set_title(&format_document_title(&route.get(), run.get().as_deref()))
    });

    let (search_dialog, help_dialog) = (NodeRef::new(), NodeRef::new());
    let (open_search, open_help) =
        (create_dialog_opener(search_dialog), create_dialog_opener(help_dialog));
    listen_for_shortcuts(open_search, open_help);

    let screen = Memo::new(move |_| route.read().screen);
    view! {
        {render_header(route, open_search, open_help)}
        // A keyed list, so that a screen never reuses the elements of the previous one.
        <For each=move || [screen.get()] key=|screen| *screen children=render_screen_container />
        {render_search_dialog(search_dialog, route)}
        {render_help_dialog(help_dialog)}
    }
    .into_any()
}

fn create_dialog_opener(node: NodeRef<Dialog>) -> Callback<()> {
    Callback::new(move |()| {
        if let Some(dialog) = node.get_untracked() {
            _ = dialog.show_modal();
        }
    })
}

fn format_document_title(route: &Route, run: Option<&RunDetail>) -> String {
    let mut parts = Vec::new();
    if route.screen.path_segment().is_some() {
        parts.push(format_screen_title(route.screen));
    }
    parts.extend(route.step.map(format_step));
    parts.extend(run.map(|run| run.summary.name.clone()));
    parts.push("dumpscope".to_owned());
    parts.join(" · ")
}
