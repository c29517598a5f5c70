//! The `<main>` element, which hides a new screen until its first responses arrive. The screen is
//! then painted once, and its panels do not shift as they fill.

use crate::api_client::{ErrorKind, get_pending_request_count, use_current_run};
use crate::i18n::t;
use crate::router::{Screen, get_current_route};
use crate::screens::render_screen;
use leptos::prelude::*;
use std::time::Duration;

/// The longest time that a screen is hidden. It is half of the 100 ms target for the response to
/// a click, which leaves the other half for rendering.
const REVEAL_TIMEOUT: Duration = Duration::from_millis(50);

pub(super) fn render_screen_container(screen: Screen) -> AnyView {
    let is_revealed = use_reveal_flag();
    let run_loader = use_current_run().loader();
    let missing_run_error = Memo::new(move |_| {
        if run_loader.is_loading() {
            return None;
        }
        let kind = run_loader.error()?.kind;
        if matches!(kind, ErrorKind::NotFound | ErrorKind::Removed) { Some(kind) } else { None }
    });
    // Without its run, a screen is unmounted, which stops its requests until the run reappears.
    let content = move || match missing_run_error.get() {
        Some(kind) => render_missing_run(kind),
        None => untrack(|| render_screen(screen)),
    };
    view! { <main aria-busy=move || (!is_revealed.get()).to_string()>{content}</main> }.into_any()
}

fn render_missing_run(kind: ErrorKind) -> AnyView {
    let run = get_current_route().run_id;
    let (title, hint) = if kind == ErrorKind::Removed {
        (
            t!("The run %{run} was deleted or moved", run),
            t!("Its files are no longer on the server. This view returns if they are restored."),
        )
    } else {
        (
            t!("The server has no run %{run}", run),
            t!("It was deleted or moved, the job has not written it yet, or the link is wrong."),
        )
    };
    view! {
        <div class="panel-state" role="alert">
            <h1>{title}</h1>
            <p>{hint}</p>
            <a href="./">{t!("All runs")}</a>
        </div>
    }
    .into_any()
}

/// Returns a flag that is set when no request is pending, or after [`REVEAL_TIMEOUT`].
fn use_reveal_flag() -> Memo<bool> {
    let is_revealed = RwSignal::new(false);
    set_timeout(move || _ = is_revealed.try_set(true), REVEAL_TIMEOUT);
    Effect::new(move || {
        if is_revealed.get() || get_pending_request_count() > 0 {
            return;
        }
        // Requests that depend on the last response start before the next frame.
        request_animation_frame(move || {
            if untrack(get_pending_request_count) == 0 {
                is_revealed.try_set(true);
            }
        });
    });
    Memo::new(move |_| is_revealed.get())
}
