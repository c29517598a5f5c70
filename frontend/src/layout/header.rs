//! The top bar and the tabs.

use super::breadcrumb::render_breadcrumb;
use super::connection_status::{render_disconnected_notice, render_updating_badge};
use super::tabs::{render_screen_link, render_tabs};
use super::theme::render_theme_button;
use super::visited_routes::restore_query;
use crate::api_client::{endpoints, use_resource};
use crate::components::render_icon_button;
use crate::i18n::t;
use crate::router::{Route, Screen};
use leptos::prelude::*;

pub(super) fn render_header(
    route: Memo<Route>,
    open_search: Callback<()>,
    open_help: Callback<()>,
) -> AnyView {
    let is_outside_run = move || !route.read().has_run();
    let config_link = move || {
        let current = route.get();
        if current.screen == Screen::Config {
            return render_screen_link(&current, current.screen);
        }
        render_screen_link(&restore_query(Route::new(Screen::Config, "")), current.screen)
    };
    view! {
        <header class="app-header">
            <div class="top-bar">
                <a class="brand" href="./"><img src="assets/icon.svg" alt="" />"dumpscope"</a>
                {render_breadcrumb(route)}
                <div class="toolbar">
                    {render_updating_badge()}
                    {config_link}
                    <button
                        class="search"
                        hidden=is_outside_run
                        on:click=move |_| open_search.run(())
                    >
                        {t!("Search operators")}<kbd aria-hidden="true">"/"</kbd>
                    </button>
                    {render_theme_button()}
                    {render_icon_button("?", t!("Keyboard shortcuts"), open_help)}
                    {render_logout_button()}
                </div>
            </div>
            <nav class="tabs" aria-label=t!("Screens") hidden=is_outside_run>
                {render_tabs(route)}
            </nav>
            {render_disconnected_notice()}
        </header>
    }
    .into_any()
}

/// Renders nothing for a user who needs no token.
fn render_logout_button() -> AnyView {
    let session = use_resource(|| Some(endpoints::get_session()));
    let is_hidden = move || session.get().is_none_or(|session| !session.can_log_out);
    view! {
        <form method="post" action="logout" hidden=is_hidden><button>{t!("Log out")}</button></form>
    }
    .into_any()
}
