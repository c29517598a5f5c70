//! The keys of the diagram. They are those of a tree view, with more for the camera.

use super::context::ModelContext;
use super::viewport::{Viewport, ZOOM_STEP};
use crate::browser::offset_index;
use crate::router::navigate_to;
use dump_api::{ModelNode, ModelNodeKind};
use itertools::Itertools;
use leptos::prelude::*;
use web_sys::KeyboardEvent;

const PAN_STEP_PIXELS: f64 = 80.0;

pub(super) fn handle_key(event: &KeyboardEvent, context: ModelContext, viewport: Viewport) {
    if event.ctrl_key() || event.meta_key() || event.alt_key() {
        return;
    }
    let pan = |right: f64, down: f64| {
        viewport.move_camera(|camera| camera.pan(right * PAN_STEP_PIXELS, down * PAN_STEP_PIXELS));
    };
    match (event.key().as_str(), event.shift_key()) {
        ("+" | "=", _) => viewport.zoom_at_center(ZOOM_STEP),
        ("-", _) => viewport.zoom_at_center(1.0 / ZOOM_STEP),
        ("0", _) => viewport.fit_diagram(),
        ("ArrowUp", true) => pan(0.0, -1.0),
        ("ArrowDown", true) => pan(0.0, 1.0),
        ("ArrowLeft", true) => pan(-1.0, 0.0),
        ("ArrowRight", true) => pan(1.0, 0.0),
        (key, _) if handle_tree_key(key, context, viewport).is_some() => {}
        _ => return,
    }
    event.prevent_default();
}

/// Returns `None` if `key` has no function.
fn handle_tree_key(key: &str, context: ModelContext, viewport: Viewport) -> Option<()> {
    let (diagram, selected) = (context.diagram.get()?, context.selected.get());
    let nodes = diagram.nodes.iter().filter(|node| node.kind != ModelNodeKind::Input).collect_vec();
    let index = nodes.iter().position(|&node| Some(node) == selected.as_ref());
    let node = *nodes.get(index.unwrap_or(0))?;
    let mut ancestors = nodes[..=index.unwrap_or(0)]
        .iter()
        .copied()
        .rev()
        .scan(u32::MAX, |depth, node| {
            let is_ancestor = node.depth < *depth;
            *depth = node.depth.min(*depth);
            Some(if is_ancestor { Some(node) } else { None })
        })
        .flatten();
    let find_adjacent = |delta| match index {
        Some(index) => nodes[offset_index(index as u64, delta, nodes.len() as u64) as usize],
        None => node,
    };
    let target = match key {
        "Enter" | " " if !node.kind.has_children() => {
            activate_node(node, context, viewport);
            return Some(());
        }
        "Enter" | " " => {
            activate_node(node, context, viewport);
            node
        }
        "ArrowRight" | "ArrowLeft"
            if node.kind.has_children() && node.is_open == (key == "ArrowLeft") =>
        {
            activate_node(node, context, viewport);
            node
        }
        "ArrowDown" | "ArrowRight" => find_adjacent(1),
        "ArrowUp" => find_adjacent(-1),
        "ArrowLeft" => ancestors.nth(1).unwrap_or(node),
        "Home" => nodes[0],
        "End" => nodes[nodes.len() - 1],
        "PageUp" | "PageDown" => {
            let (repeat, members) =
                ancestors.find_map(|node| Some((node, node.members.as_ref()?)))?;
            let delta = if key == "PageUp" { -1 } else { 1 };
            let member = offset_index(members.shown_index.into(), delta, members.count.into());
            context.show_member(&repeat.id, member as u32);
            node
        }
        _ => return None,
    };
    context.select_node(&target.id);
    viewport.reveal_node(target);
    Some(())
}

/// Opens or closes a scope, or goes to the tensor of a call.
pub(super) fn activate_node(node: &ModelNode, context: ModelContext, viewport: Viewport) {
    if node.kind.has_children() {
        viewport.anchor_node(node);
        context.set_open(&node.id, !node.is_open);
    } else if let Some(url) =
        context.find_tensor(node).and_then(|tensor| context.build_tensor_url(tensor))
    {
        navigate_to(&url);
    }
}
