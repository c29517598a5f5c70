//! Styled text.

use crate::format::MISSING_VALUE;
use crate::i18n::{t, translate_message};
use dump_api::{LineRelation, SourceLine};
use dump_core::model::StackFrame;
use itertools::Itertools;
use leptos::prelude::*;

pub fn render_muted(text: String) -> AnyView {
    view! { <span class="muted">{text}</span> }.into_any()
}

pub fn render_muted_paragraph(text: String) -> AnyView {
    view! { <p class="muted">{text}</p> }.into_any()
}

pub fn render_missing_value() -> AnyView {
    view! { <span class="muted" title=t!("Not recorded")>{MISSING_VALUE}</span> }.into_any()
}

/// Renders `text` with itself as a tooltip, for containers that truncate it.
pub fn render_truncatable(text: &str) -> AnyView {
    view! { <span title=text.to_owned()>{text.to_owned()}</span> }.into_any()
}

/// Renders the file name, line number and code of a Python frame, with the full path as a tooltip.
pub fn render_stack_frame(frame: &StackFrame) -> AnyView {
    render_labeled_frame(frame.format_location(), frame)
}

fn render_labeled_frame(label: String, frame: &StackFrame) -> AnyView {
    let StackFrame { file, line, code } = frame;
    view! {
        <span class="source-line" title=format!("{file}:{line}\n{code}")>
            {render_muted(label)}<code>{code.clone()}</code>
        </span>
    }
    .into_any()
}

/// Renders `source` on one line. If it is unreliable, that has the locations of its neighbors.
pub fn render_source_line(source: &SourceLine) -> AnyView {
    if source.is_reliable {
        return render_stack_frame(&source.frame);
    }
    view! {
        <span class="source-line" title=describe_unreliable_source(source)>
            {render_muted(format_source_location(source))}
        </span>
    }
    .into_any()
}

/// Renders the file name and line number of `source`, with its code as a tooltip.
pub fn render_source_location(source: &SourceLine) -> AnyView {
    if !source.is_reliable {
        return render_source_line(source);
    }
    let StackFrame { file, line, code } = &source.frame;
    view! { <span title=format!("{file}:{line}\n{code}")>{source.format_location()}</span> }
        .into_any()
}

pub fn render_optional_source_line(source: Option<&SourceLine>) -> AnyView {
    source.map_or_else(render_missing_value, render_source_line)
}

/// Renders each leading line of `source` with its code, and says so if its own is unreliable.
pub fn render_source_details(source: &SourceLine) -> AnyView {
    let lines = source.list_leading_frames().into_iter().map(|(relation, frame)| {
        render_labeled_frame(format_related_location(relation, frame), frame)
    });
    let mut note = None;
    if !source.is_reliable {
        note = Some(render_muted_paragraph(describe_unreliable_source(source)));
    }
    (lines.collect_view(), note).into_any()
}

/// The translated form of [`SourceLine::format_location`].
pub fn format_source_location(source: &SourceLine) -> String {
    let frames = source.list_leading_frames().into_iter();
    frames.map(|(relation, frame)| format_related_location(relation, frame)).join(", ")
}

fn format_related_location(relation: LineRelation, frame: &StackFrame) -> String {
    translate_message(&relation.describe(&frame.format_location()))
}

fn describe_unreliable_source(source: &SourceLine) -> String {
    t!(
        "The recorded line is unreliable: %{location} may be the line of another operator call.",
        location = source.frame.format_location()
    )
}
