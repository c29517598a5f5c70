//! The dialog that lists the keyboard shortcuts.

use crate::i18n::t;
use leptos::html::Dialog;
use leptos::prelude::*;

pub(super) fn render_help_dialog(node: NodeRef<Dialog>) -> AnyView {
    let shortcuts = [
        ("/", t!("Search operators")),
        ("[ ]", t!("Previous and next iteration")),
        ("↑ ↓ ← →", t!("Move in a table, chart, map or slider")),
        ("PgUp PgDn Home End", t!("Move far in a table")),
        ("Shift ← →", t!("Resize the column of the focused header")),
        ("Enter", t!("Open the row, point or cell")),
        ("← →", t!("Close or open a scope of the model")),
        ("PgUp PgDn", t!("Previous and next layer of the model")),
        ("+ - 0", t!("Zoom the model in, out, or to fit")),
        ("?", t!("Keyboard shortcuts")),
        ("Esc", t!("Close")),
    ];
    let render_shortcut = |(keys, description): (&'static str, String)| {
        let keys = keys.split(' ').map(|key| view! { <kbd>{key}</kbd> }).collect_view();
        view! { <dt>{keys}</dt><dd>{description}</dd> }
    };
    view! {
        <dialog node_ref=node class="help" closedby="any" aria-label=t!("Keyboard shortcuts")>
            <h2>{t!("Keyboard shortcuts")}</h2>
            <dl>{shortcuts.into_iter().map(render_shortcut).collect_view()}</dl>
            <form method="dialog"><button>{t!("Close")}</button></form>
        </dialog>
    }
    .into_any()
}
