//! Containers and placeholders that screens are laid out with.

use leptos::prelude::*;

/// A titled section.
#[component]
pub fn Card(
    title: String,
    /// Displayed to the right of the title.
    #[prop(optional)]
    toolbar: Option<AnyView>,
    /// Additional CSS classes: `no-padding`, or `grow` to fill the remaining height.
    #[prop(optional)]
    class: &'static str,
    children: Children,
) -> impl IntoView {
    let accessible_name = title.clone();
    view! {
        <section class=format!("card {class}") aria-label=accessible_name>
            <div class="card-header">
                <h2>{title}</h2>
                <div class="toolbar">{toolbar}</div>
            </div>
            <div class="card-body">{children()}</div>
        </section>
    }
    .into_any()
}

/// Renders the placeholder of a panel with no content. `hint` tells the user what to try.
pub fn render_empty_state(reason: String, hint: String) -> AnyView {
    view! { <div class="panel-state"><strong>{reason}</strong><p>{hint}</p></div> }.into_any()
}

/// Renders [`render_empty_state`] in a card of its own.
pub fn render_empty_card(reason: String, hint: String) -> AnyView {
    view! { <div class="card">{render_empty_state(reason, hint)}</div> }.into_any()
}

/// Renders labelled values as a description list.
pub fn render_properties(properties: Vec<(String, AnyView)>) -> AnyView {
    let render_property = |(label, value)| view! { <div><dt>{label}</dt><dd>{value}</dd></div> };
    let items = properties.into_iter().map(render_property).collect_view();
    view! { <dl class="properties">{items}</dl> }.into_any()
}

/// Converts labelled texts to the input of [`render_properties`], omitting those that are `None`.
pub fn collect_text_properties(texts: Vec<(String, Option<String>)>) -> Vec<(String, AnyView)> {
    texts.into_iter().filter_map(|(label, text)| Some((label, text?.into_any()))).collect()
}
