//! The Source screen: the recorded lines of Python of one step, and the tensors of one of them.

mod context;
mod listing;
mod tensors;

use crate::api_client::use_current_run;
use crate::components::{
    render_empty_card, render_file_errors, render_muted, render_with_load_state,
};
use crate::format::format_step;
use crate::i18n::t;
use context::SourceContext;
use leptos::prelude::*;
use listing::render_listing;
use tensors::render_line_tensors;

const MAX_FILE_ERRORS: usize = 20;

pub(super) fn render_source_screen() -> AnyView {
    let (context, run) = (SourceContext::new(), use_current_run());
    let has_lines = Memo::new(move |_| context.file.read().is_some());
    let content = move || {
        if !has_lines.get() {
            return render_empty_card(
                t!("This step has no source lines"),
                t!("They come from MindSpore's graph files, or from msprobe's stack.json."),
            );
        }
        let panes = untrack(|| (render_listing(context), render_line_tensors(context)));
        view! { <div class="source-panes">{panes}</div> }.into_any()
    };
    let file_errors =
        move || render_file_errors(&context.listing.get()?.file_errors, MAX_FILE_ERRORS);
    let no_steps = move || {
        if run.get()?.first_step.is_some() {
            return None;
        }
        Some(render_empty_card(t!("No data"), t!("Iterations appear here as the job writes them.")))
    };
    view! {
        <div class="heading">
            <h1>{t!("Source")}</h1>
            {move || context.path.get().map(|path| render_muted(format_step(path.step)))}
        </div>
        {no_steps}
        {render_with_load_state(context.listing, content.into_any())}
        {file_errors}
    }
    .into_any()
}
