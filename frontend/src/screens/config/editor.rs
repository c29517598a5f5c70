//! A text area with line numbers and highlighted lines. Line numbers start at 1.

use crate::components::Severity;
use crate::i18n::t;
use itertools::Itertools;
use leptos::prelude::*;

#[derive(Clone, Copy)]
pub(super) struct ConfigEditor {
    text: Memo<String>,
    node: NodeRef<leptos::html::Textarea>,
}

impl ConfigEditor {
    pub fn new(text: Memo<String>) -> Self {
        Self { text, node: NodeRef::new() }
    }

    /// Selects a line, and scrolls it into view.
    pub fn select_line(self, line_number: u32) {
        let Some(text_area) = self.node.get_untracked() else { return };
        let text = text_area.value();
        // Selection offsets are in UTF-16 code units.
        let mut line_lengths = text.split('\n').map(|line| line.encode_utf16().count() as u32);
        let start: u32 =
            line_lengths.by_ref().take(line_number as usize - 1).map(|length| length + 1).sum();
        // Focusing scrolls to a caret, but not to a range.
        _ = text_area.set_selection_range(start, start);
        _ = text_area.focus();
        _ = text_area.set_selection_range(start, start + line_lengths.next().unwrap_or(0));
    }

    /// Of two `highlighted_lines` with the same number, the earlier one is on top.
    pub fn render(
        self,
        highlighted_lines: Signal<Vec<(u32, Severity)>>,
        on_input: Callback<String>,
    ) -> AnyView {
        let Self { text, node } = self;
        Effect::new(move || {
            // Assigning the text just typed would move the caret and clear the undo history.
            if let Some(text_area) = node.get()
                && text_area.value() != *text.read()
            {
                text_area.set_value(&text.read());
            }
        });
        let line_count = Memo::new(move |_| text.read().split('\n').count());
        view! {
            <div class="editor">
                <div>
                    {move || {
                        highlighted_lines.get().into_iter().rev().map(render_line_highlight).collect_view()
                    }}
                    <pre aria-hidden="true">{move || (1..=line_count.get()).join("\n")}</pre>
                    <textarea
                        node_ref=node
                        aria-label=t!("Dump config")
                        wrap="off"
                        spellcheck="false"
                        autocapitalize="off"
                        rows=move || (line_count.get() + 1).to_string()
                        on:input=move |event| on_input.run(event_target_value(&event))
                    />
                </div>
            </div>
        }
        .into_any()
    }
}

fn render_line_highlight((line_number, severity): (u32, Severity)) -> AnyView {
    let top = format!("calc({} * var(--line-height))", line_number - 1);
    view! { <div class=format!("line-highlight {}", severity.css_class()) style:top=top /> }
        .into_any()
}
