//! A short table whose rows are all rendered.

use super::panels::Card;
use super::text::render_muted;
use leptos::prelude::*;

/// Renders nothing if `rows` is empty.
pub fn render_table_card<const COLUMN_COUNT: usize>(
    title: String,
    note: String,
    headers: [String; COLUMN_COUNT],
    rows: Vec<[AnyView; COLUMN_COUNT]>,
) -> Option<AnyView> {
    if rows.is_empty() {
        return None;
    }
    let render_row = |cells: [AnyView; COLUMN_COUNT]| {
        view! {
            <tr>{cells.map(|cell| view! { <td>{cell}</td> })}</tr>
        }
    };
    let rows = rows.into_iter().map(render_row).collect_view();
    let headers = headers.map(|header| view! { <th scope="col">{header}</th> });
    let accessible_name = title.clone();
    let card = view! {
        <Card title class="no-padding" toolbar=render_muted(note)>
            <div class="static-table">
                <table aria-label=accessible_name>
                    <thead><tr>{headers}</tr></thead>
                    <tbody>{rows}</tbody>
                </table>
            </div>
        </Card>
    };
    Some(card.into_any())
}
