//! Files that could not be read, each with its cause.

use super::panels::Card;
use super::severity::{Severity, render_badge};
use super::text::render_muted;
use crate::format::format_count;
use crate::i18n::{t, translate_message};
use dump_core::{FileError, ReadErrorKind};
use leptos::prelude::*;

/// Renders a card with the first `limit` of `errors`, or nothing if there are none.
pub fn render_file_errors(errors: &[FileError], limit: usize) -> Option<AnyView> {
    render_file_error_page(&errors[..errors.len().min(limit)], errors.len() as u64)
}

/// Renders a card with `errors`, the first of `total_count`, or nothing if there are none.
pub fn render_file_error_page(errors: &[FileError], total_count: u64) -> Option<AnyView> {
    if errors.is_empty() {
        return None;
    }
    let mut note = String::new();
    if total_count > errors.len() as u64 {
        note = t!(
            "The first %{shown} of %{total}. dumpscope index PATH lists them all.",
            shown = errors.len(),
            total = format_count(total_count)
        );
    }
    let items = errors.iter().map(render_file_error_item).collect_view();
    let card = view! {
        <Card title=t!("Could not be read") toolbar=render_muted(note)>
            <ul class="file-errors" tabindex="0">{items}</ul>
        </Card>
    };
    Some(card.into_any())
}

/// Renders `errors` as a list without a card, or nothing if there are none.
pub fn render_file_error_list(errors: &[FileError]) -> Option<AnyView> {
    if errors.is_empty() {
        return None;
    }
    let items = errors.iter().map(render_file_error_item).collect_view();
    Some(view! { <ul class="file-errors">{items}</ul> }.into_any())
}

fn render_file_error_item(error: &FileError) -> AnyView {
    let kind_badge = render_badge(Severity::Warning, format_error_kind(error.error.kind));
    let line = error.error.line.map(|line| t!("Line %{line}: ", line));
    let mut progress_badge = None;
    if error.in_progress {
        progress_badge = Some(render_badge(Severity::Neutral, t!("May still be growing")));
    }
    view! {
        <li>
            <code>{error.file.clone()}</code>
            <p>
                {kind_badge}
                " "
                {line}
                {translate_message(&error.error.translatable_message)}
                " "
                {progress_badge}
            </p>
        </li>
    }
    .into_any()
}

fn format_error_kind(kind: ReadErrorKind) -> String {
    match kind {
        ReadErrorKind::Truncated => t!("Cut short"),
        ReadErrorKind::Corrupt => t!("Damaged"),
        ReadErrorKind::Unsupported => t!("Not supported"),
        ReadErrorKind::TooLarge => t!("Too large"),
        ReadErrorKind::PermissionDenied => t!("No access"),
        ReadErrorKind::Link => t!("Link not followed"),
        ReadErrorKind::Io => t!("Read error"),
    }
}
