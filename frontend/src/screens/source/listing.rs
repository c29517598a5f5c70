//! The files of a step, and the recorded lines of the selected one.

use super::context::SourceContext;
use crate::components::{Card, Severity, render_badge, render_muted};
use crate::format::{MISSING_VALUE, format_count};
use crate::i18n::t;
use crate::router::{QueryState, SourceQuery, use_query_state};
use dump_api::{Health, RecordedLine, SourceFile};
use itertools::Itertools;
use leptos::html::Tr;
use leptos::prelude::*;

pub(super) fn render_listing(context: SourceContext) -> AnyView {
    let query = use_query_state::<SourceQuery>();
    let files = move || {
        let listing = context.listing.get()?;
        let links =
            listing.files.iter().map(|file| render_file_link(file, &listing.files, context, query));
        Some(links.collect_view())
    };
    let rows = move || {
        let file = context.file.get()?;
        let previous_numbers =
            std::iter::once(None).chain(file.lines.iter().map(|line| Some(line.line)));
        let rows = file.lines.iter().zip(previous_numbers).map(|(line, previous)| {
            let follows_gap = previous.is_some_and(|previous| previous + 1 < line.line);
            render_line(&file.path, line, follows_gap, context, query)
        });
        Some(rows.collect_view())
    };
    let unlocated_note = move || {
        let count = context.listing.get()?.unlocated_call_count;
        if count == 0 {
            return None;
        }
        Some(render_muted(t!("Calls with no reliable line: %{count}", count = format_count(count))))
    };
    let headers = [t!("Line"), t!("Code"), t!("Calls"), t!("Forward"), t!("Backward")];
    let headers = headers.map(|header| view! { <th scope="col">{header}</th> });
    view! {
        <Card title=t!("Recorded lines") class="no-padding source-listing" toolbar=unlocated_note.into_any()>
            <nav aria-label=t!("Files")>{files}</nav>
            <div class="lines">
                <table aria-label=t!("Recorded lines")>
                    <thead><tr>{headers}</tr></thead>
                    <tbody>{rows}</tbody>
                </table>
            </div>
        </Card>
    }
    .into_any()
}

fn render_file_link(
    file: &SourceFile,
    files: &[SourceFile],
    context: SourceContext,
    query: QueryState<SourceQuery>,
) -> AnyView {
    let worst = file.lines.iter().map(|line| line.forward.max(line.backward)).max().flatten();
    let badge = if worst > Some(Health::Finite) { Some(render_health(worst)) } else { None };
    let (label, title) = (shorten_path(&file.path, files).to_owned(), file.path.clone());
    let path = StoredValue::new(file.path.clone());
    let url = move || {
        query.build_url(|query| *query = SourceQuery { file: path.get_value(), line: None })
    };
    let is_selected = move || {
        context.file.read().as_ref().is_some_and(|file| file.path == *path.read_value()).to_string()
    };
    view! { <a href=url title=title aria-current=is_selected><code>{label}</code>{badge}</a> }
        .into_any()
}

/// Returns the fewest last components of `path` that no other of `files` ends with.
fn shorten_path<'a>(path: &'a str, files: &[SourceFile]) -> &'a str {
    let is_unique =
        |suffix: &str| files.iter().all(|file| file.path == path || !file.path.ends_with(suffix));
    let mut separators = path.rmatch_indices(['/', '\\']).map(|(offset, _)| offset);
    separators.find(|&offset| is_unique(&path[offset..])).map_or(path, |offset| &path[offset + 1..])
}

fn render_line(
    path: &str,
    line: &RecordedLine,
    follows_gap: bool,
    context: SourceContext,
    query: QueryState<SourceQuery>,
) -> AnyView {
    let number = line.line;
    let target = StoredValue::new(SourceQuery { file: path.to_owned(), line: Some(number) });
    let url = move || query.build_url(|query| *query = target.get_value());
    let is_selected = Memo::new(move |_| context.line.get() == Some(number));
    let origin_badge = move || {
        if SourceQuery::from_frame(context.origin.read().as_ref()?) != *target.read_value() {
            return None;
        }
        Some(render_badge(Severity::Nan, t!("Origin")))
    };
    let node = NodeRef::<Tr>::new();
    Effect::new(move || {
        if let Some(row) = node.get()
            && is_selected.get()
        {
            request_animation_frame(move || scroll_to_row(&row));
        }
    });
    let op_types = line.op_types.iter().join(", ");
    let code = if line.code.is_empty() { op_types.clone() } else { line.code.clone() };
    let title = format!("{code}\n{op_types}");
    view! {
        <tr node_ref=node class:follows-gap=follows_gap aria-current=move || is_selected.get().to_string()>
            <th scope="row"><a href=url title=title>{number}</a></th>
            <td><div><code>{code}</code>{origin_badge}</div></td>
            <td>{format_count(line.call_count)}</td>
            <td>{render_health(line.forward)}</td>
            <td>{render_health(line.backward)}</td>
        </tr>
    }
    .into_any()
}

/// Scrolls the list, and not the page, so that `row` is in its middle, unless `row` is visible.
fn scroll_to_row(row: &web_sys::Element) {
    let Ok(Some(list)) = row.closest(".lines") else { return };
    let (bounds, visible) = (row.get_bounding_client_rect(), list.get_bounding_client_rect());
    // The sticky header is as high as a row.
    if bounds.top() < visible.top() + bounds.height() || bounds.bottom() > visible.bottom() {
        let offset = bounds.top() - visible.top() - visible.height() / 2.0;
        list.set_scroll_top(list.scroll_top() + offset as i32);
    }
}

fn render_health(health: Option<Health>) -> AnyView {
    match health {
        None | Some(Health::NoData) => render_muted(MISSING_VALUE.to_owned()),
        Some(Health::Finite) => render_muted(t!("Finite")),
        Some(Health::Pending) => render_badge(Severity::Neutral, t!("Being indexed")),
        Some(Health::Incomplete) => render_badge(Severity::Warning, t!("Unknown")),
        Some(Health::Inf) => render_badge(Severity::Inf, "Inf".to_owned()),
        Some(Health::Nan) => render_badge(Severity::Nan, "NaN".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_keeps_the_components_that_distinguish_it() {
        let paths =
            ["/job/train.py", "/job/pretrain.py", "/job/a/model.py", "/job/b/model.py", "model.py"];
        let files = paths.map(|path| SourceFile { path: path.to_owned(), lines: Vec::new() });
        let expected = ["train.py", "pretrain.py", "a/model.py", "b/model.py", "model.py"];
        assert_eq!(paths.map(|path| shorten_path(path, &files)), expected);
    }
}
