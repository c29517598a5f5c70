//! Operator and tensor names.

use super::severity::{Severity, render_badge};
use crate::format::format_tensor_role;
use crate::i18n::{t, translate_message};
use crate::router::build_tensor_url;
use dump_api::{TensorLabel, TensorLocation, TensorRole};
use dump_core::graph::scope::{append_kernel_scope, split_operator_number};
use dump_core::model::Phase;
use dump_core::names::infer_phase_from_name;
use dump_core::{ReadableName, format_module_path};
use leptos::prelude::*;

/// The maximum length of the root scope that is exempt from truncation.
const MAX_ROOT_CHARS: usize = 10;
/// The width that is reserved for a layer number and the ellipsis before it.
const LAYER_CHARS: usize = 5;
/// The start of the CJK blocks of Unicode.
const FIRST_WIDE_CHARACTER: char = '\u{2e80}';

/// Renders a name that is truncated in the middle if it does not fit, so that its root scope
/// (`Gradients`), layer number and operator remain. CSS does the truncation, so the tooltip and
/// copied text are complete.
pub fn render_name(name: &str) -> AnyView {
    render_name_parts(split_name(name), name)
}

/// Renders the module path and type of the call of `location`.
pub fn render_call_name(location: &TensorLocation) -> AnyView {
    render_readable_name(&location.readable_name, &location.op_name)
}

/// Renders the module path and type of the node of a graph file that is named `full_name`.
pub fn render_node_name(full_name: &str) -> AnyView {
    let op_type = split_operator_number(full_name.rsplit('/').next().unwrap_or_default()).0;
    let mut scope = String::new();
    append_kernel_scope(full_name, op_type, &mut scope);
    let is_backward = infer_phase_from_name(full_name) == Some(Phase::Backward);
    let name = ReadableName::new(&format_module_path(&scope), op_type, is_backward);
    render_readable_name(&name, full_name)
}

/// Renders `name`, with `dump_name` as its tooltip.
pub fn render_readable_name(name: &ReadableName, dump_name: &str) -> AnyView {
    let name = format_readable_name(name);
    let (layer, suffix) = name.split_at(find_layer_number_end(&name).unwrap_or(0));
    render_name_parts(["", layer, suffix], dump_name)
}

/// Translates `name`.
pub fn format_readable_name(name: &ReadableName) -> String {
    translate_message(&name.to_message())
}

fn render_name_parts([root, layer, suffix]: [&str; 3], title: &str) -> AnyView {
    let [root_chars, suffix_chars] = [root, suffix].map(count_columns);
    let layer_chars = layer.chars().count().min(LAYER_CHARS);
    let layer_width = format!("max({layer_chars}ch, 100% - {}ch)", root_chars + suffix_chars);
    let suffix_width = format!("calc(100% - {}ch)", root_chars + layer_chars);
    // Leptos renders an empty string as a space.
    let root = if root.is_empty() { None } else { Some(root.to_owned()) };
    view! {
        <span class="name" title=title.to_owned()>
            {root}{render_name_part(layer, layer_width)}{render_name_part(suffix, suffix_width)}
        </span>
    }
    .into_any()
}

/// Counts a Chinese character twice, because it is about twice as wide.
fn count_columns(text: &str) -> usize {
    text.chars().map(|character| if character < FIRST_WIDE_CHARACTER { 1 } else { 2 }).sum()
}

fn render_name_part(text: &str, max_width: String) -> Option<impl IntoView + use<>> {
    if text.is_empty() {
        return None;
    }
    Some(view! { <span style:max-width=max_width><bdi>{text.to_owned()}</bdi></span> })
}

/// Splits `name` after its root scope and after its layer number.
fn split_name(name: &str) -> [&str; 3] {
    let first_separator =
        name.char_indices().take(MAX_ROOT_CHARS).find(|(_, character)| is_separator(*character));
    let root_length = match first_separator {
        // Nearly every name starts with `Default`, so that root carries no information.
        Some((offset, _)) if &name[..offset] != "Default" => offset + 1,
        _ => 0,
    };
    let (root, rest) = name.split_at(root_length);
    let (layer, suffix) = rest.split_at(find_layer_number_end(rest).unwrap_or(0));
    [root, layer, suffix]
}

/// Returns the end offset of the first number of one to three digits between two separators.
fn find_layer_number_end(name: &str) -> Option<usize> {
    for (offset, _) in name.match_indices(is_separator) {
        let digit_count = name[offset + 1..].find(|character: char| !character.is_ascii_digit())?;
        let end = offset + 1 + digit_count;
        let is_delimited =
            name[end..].starts_with(|next| is_separator(next) || matches!(next, '-' | ' '));
        if (1..=3).contains(&digit_count) && is_delimited {
            return Some(end);
        }
    }
    None
}

fn is_separator(character: char) -> bool {
    matches!(character, '/' | '_' | '.')
}

/// Renders a tensor's operator name, kind and port.
pub fn render_location(location: &TensorLocation) -> AnyView {
    view! {
        {render_call_name(location)}
        {render_kind_badge(location)}
        <span class="port">{location.format_port()}</span>
    }
    .into_any()
}

/// Renders the operator type, unless the name contains it. In a monitor file, only the type
/// distinguishes a weight from its gradients and its optimizer state.
pub fn render_kind_badge(location: &TensorLocation) -> Option<AnyView> {
    if location.op_name.to_lowercase().contains(&location.op_type.to_lowercase()) {
        return None;
    }
    Some(render_badge(Severity::Neutral, location.op_type.clone()))
}

/// Renders a link to the Tensor screen of `location`.
pub fn render_tensor_link(location: &TensorLocation) -> AnyView {
    let label = render_location(location);
    view! { <a class="tensor-name" href=build_tensor_url(location)>{label}</a> }.into_any()
}

/// Renders a tensor's name, followed by its role and detail.
pub fn render_tensor_label(tensor: &TensorLabel) -> AnyView {
    let mut details = Vec::new();
    if let Some(role) = tensor.role
        && role != TensorRole::Other
    {
        details.push(format_tensor_role(role));
    }
    if !tensor.detail.is_empty() {
        details.push(tensor.detail.clone());
    }
    view! {
        <span class="tensor-name">
            {render_readable_name(&tensor.readable_name, &tensor.name)}<span class="port">{details.join(" · ")}</span>
        </span>
    }
    .into_any()
}

/// Renders the call number of an operator that has already run in the same step.
pub fn render_occurrence_badge(location: &TensorLocation) -> Option<AnyView> {
    if location.occurrence == 0 {
        return None;
    }
    Some(render_badge(Severity::Neutral, t!("Call %{number}", number = location.occurrence + 1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn name_is_split_after_its_root_and_layer_number() {
        let cases = [
            ["", "Default_net_layers-CellList_31", "-Block_attn_Add-op2"],
            ["Module.", "blocks.7", ".attn.Linear.forward.0"],
            ["Gradients/", "", "head-Dense/MatMul-op12"],
            ["model.", "layers.3", " › add"],
            ["", "", "权重"],
        ];
        for expected in cases {
            assert_eq!(split_name(&expected.concat()), expected);
        }
    }
}
