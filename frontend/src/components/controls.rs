//! Labelled form controls. Each displays a signal and reports changes, and owns no state.

use crate::browser::debounce;
use crate::i18n::t;
use leptos::prelude::*;

/// Renders a drop-down list. `get_options` returns each value with its label.
pub fn render_select<T: Clone + PartialEq + Send + Sync + 'static>(
    label: String,
    get_options: impl Fn() -> Vec<(T, String)> + Send + Sync + 'static,
    value: Signal<T>,
    on_change: impl Fn(T) + Send + Sync + 'static,
) -> AnyView {
    let options = Memo::new(move |_| get_options());
    let option_labels =
        Memo::new(move |_| options.get().into_iter().map(|(_, label)| label).collect());
    let selected_index = Memo::new(move |_| {
        let value = value.get();
        options.read().iter().position(|(option, _)| *option == value)
    });
    let on_select = Callback::new(move |index: usize| {
        if let Some((value, _)) = options.get_untracked().get(index) {
            on_change(value.clone());
        }
    });
    render_indexed_select(label, option_labels, selected_index, on_select)
}

/// Returns the options for an optional value: `None` with `none_label`, and then `values`.
pub fn build_optional_options<T>(
    none_label: String,
    values: impl IntoIterator<Item = T>,
    format_value: impl Fn(&T) -> String,
) -> Vec<(Option<T>, String)> {
    let mut options = vec![(None, none_label)];
    for value in values {
        let label = format_value(&value);
        options.push((Some(value), label));
    }
    options
}

/// The non-generic part of [`render_select`].
fn render_indexed_select(
    label: String,
    option_labels: Memo<Vec<String>>,
    selected_index: Memo<Option<usize>>,
    on_select: Callback<usize>,
) -> AnyView {
    let node = NodeRef::<leptos::html::Select>::new();
    // An effect runs after rendering, when the options that the index refers to exist.
    Effect::new(move || {
        option_labels.track();
        if let Some(select) = node.get() {
            select.set_selected_index(selected_index.get().map_or(-1, |index| index as i32));
        }
    });
    let render_option = |label| view! { <option>{label}</option> };
    let accessible_name = label.clone();
    view! {
        <label class="field">
            <span>{label}</span>
            <select
                node_ref=node
                aria-label=accessible_name
                title=move || option_labels.read().get(selected_index.get()?).cloned()
                on:change:target=move |event| on_select.run(event.target().selected_index() as usize)
            >
                {move || option_labels.get().into_iter().map(render_option).collect_view()}
            </select>
        </label>
    }
    .into_any()
}

/// Renders a row of toggle buttons, of which the one for `value` is pressed.
pub fn render_segmented_control<T: Copy + PartialEq + Send + Sync + 'static>(
    label: String,
    options: Vec<(T, String)>,
    value: Signal<T>,
    on_change: impl Fn(T) + Copy + 'static,
) -> AnyView {
    let render_option = |(option, label): (T, String)| {
        let is_pressed = Signal::derive(move || value.get() == option);
        render_toggle_button(label, is_pressed, Box::new(move || on_change(option)))
    };
    let buttons: Vec<AnyView> = options.into_iter().map(render_option).collect();
    view! { <div class="segmented" role="group" aria-label=label>{buttons}</div> }.into_any()
}

fn render_toggle_button(
    label: String,
    is_pressed: Signal<bool>,
    on_click: Box<dyn Fn()>,
) -> AnyView {
    view! {
        <button aria-pressed=move || is_pressed.get().to_string() on:click=move |_| on_click()>
            {label}
        </button>
    }
    .into_any()
}

pub fn render_checkbox(
    label: String,
    value: Signal<bool>,
    on_change: impl Fn(bool) + 'static,
) -> AnyView {
    // Boxing gives every caller the same view type.
    let on_change: Box<dyn Fn(bool)> = Box::new(on_change);
    let on_toggle = move |event: web_sys::Event| on_change(event_target_checked(&event));
    view! {
        <label class="checkbox">
            <input type="checkbox" prop:checked=value on:change=on_toggle />
            {label}
        </label>
    }
    .into_any()
}

/// Renders an active filter as a button that clears it.
pub fn render_filter_chip(name: &str, value: &str, on_clear: Callback<()>) -> AnyView {
    let text = t!("%{name}: %{value}", name, value);
    let label = t!("Clear the filter %{filter}", filter = &text);
    let title = label.clone();
    view! {
        <button class="filter-chip" aria-label=label title=title on:click=move |_| on_clear.run(())>
            <span>{text}</span>
            "×"
        </button>
    }
    .into_any()
}

/// Renders a text input with a debounced `on_change`. `label` is also the placeholder.
pub fn render_text_field(
    label: String,
    value: Signal<String>,
    on_change: Callback<String>,
) -> AnyView {
    let node = NodeRef::<leptos::html::Input>::new();
    let last_reported = StoredValue::new(None);
    // When `value` takes the reported text, it must not overwrite what has been typed since.
    Effect::new(move || {
        let Some(input) = node.get() else { return };
        let value = value.get();
        if last_reported.write_value().take().as_ref() != Some(&value) {
            input.set_value(&value);
        }
    });
    let report_text = debounce(Callback::new(move |text: String| {
        last_reported.set_value(Some(text.clone()));
        on_change.run(text);
    }));
    let placeholder = label.clone();
    view! {
        <input
            node_ref=node
            type="search"
            spellcheck="false"
            aria-label=label
            placeholder=placeholder
            on:input=move |event| report_text(event_target_value(&event))
        />
    }
    .into_any()
}

/// Renders a slider and a number input for a value in `0..length`, with a debounced `on_change`.
pub fn render_slider(
    label: String,
    length: u64,
    value: Signal<u64>,
    on_change: Callback<u64>,
) -> AnyView {
    let input_text = RwSignal::new(String::new());
    Effect::new(move || input_text.set(value.get().to_string()));
    let max = length.saturating_sub(1);
    let report_text = debounce(Callback::new(move |text: String| {
        if let Ok(number) = text.parse::<f64>() {
            let number = (number as u64).min(max);
            // `value` does not notify if it already is the clamped number.
            input_text.set(number.to_string());
            on_change.run(number);
        }
    }));
    let on_input = move |event: web_sys::Event| {
        input_text.set(event_target_value(&event));
        report_text(event_target_value(&event));
    };
    let on_blur = move |_| {
        if input_text.try_with(String::is_empty) == Some(true) {
            input_text.set(value.get().to_string());
        }
    };
    let inputs = ["range", "number"].map(|input_type| {
        let label = label.clone();
        view! {
            <input
                type=input_type
                aria-label=label
                min="0"
                max=max
                prop:value=input_text
                on:input=on_input
                on:blur=on_blur
            />
        }
    });
    view! {
        <div class="slider"><span>{label}</span>{inputs}<span>{format!("/ {max}")}</span></div>
    }
    .into_any()
}
