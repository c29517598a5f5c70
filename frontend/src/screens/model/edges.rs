//! The edges of the diagram. All edges of one style are one SVG path.

use super::context::ModelContext;
use crate::browser::to_css_pixels;
use dump_api::{ModelEdge, ModelEdgeBasis};
use itertools::Itertools;
use leptos::prelude::*;

const ARROW_LENGTH: f64 = 5.0;
const ARROW_HALF_WIDTH: f64 = 3.0;

pub(super) fn get_basis_class(basis: ModelEdgeBasis) -> &'static str {
    match basis {
        ModelEdgeBasis::Graph => "graph",
        ModelEdgeBasis::Fingerprint => "fingerprint",
        ModelEdgeBasis::Guess => "guess",
    }
}

pub(super) fn render_edges(context: ModelContext) -> AnyView {
    let image = move || {
        let (diagram, selected) = (context.diagram.get()?, context.selected.read());
        let get_style = |edge: &&ModelEdge| {
            let is_adjacent = selected
                .as_ref()
                .is_some_and(|node| node.id == edge.source || node.id == edge.target);
            (edge.is_on_path, is_adjacent, edge.basis)
        };
        let styles = diagram.edges.iter().sorted_by_key(get_style).chunk_by(get_style);
        let groups = styles.into_iter().map(|((is_on_path, is_adjacent, basis), edges)| {
            let (lines, arrows): (String, String) =
                edges.map(|edge| (format_line(&edge.points), format_arrow(&edge.points))).unzip();
            let emphasis = if is_on_path {
                "on-path"
            } else if is_adjacent {
                "adjacent"
            } else {
                ""
            };
            view! {
                <g class=format!("edge {} {emphasis}", get_basis_class(basis))>
                    <path class="line" d=lines></path>
                    <path class="arrow" d=arrows></path>
                </g>
            }
        });
        let groups = groups.collect_view();
        let [width, height] = [diagram.width, diagram.height].map(to_css_pixels);
        Some(view! { <svg aria-hidden="true" style:width=width style:height=height>{groups}</svg> })
    };
    image.into_any()
}

/// Joins `points` with curves that leave and reach each point vertically.
fn format_line(points: &[(f64, f64)]) -> String {
    let start = points.iter().take(1).map(|(x, y)| format!("M{x} {y}"));
    let curves = points.array_windows().map(|&[(x0, y0), (x1, y1)]| {
        let middle = y0.midpoint(y1);
        format!("C{x0} {middle} {x1} {middle} {x1} {y1}")
    });
    start.chain(curves).collect()
}

/// An edge ends vertically, unless it joins two phases.
fn format_arrow(points: &[(f64, f64)]) -> String {
    let &[.., (_, previous_y), (x, y)] = points else { return String::new() };
    if previous_y == y {
        return format!(
            "M{x} {y}l{} {ARROW_HALF_WIDTH}v{}z",
            -ARROW_LENGTH,
            -2.0 * ARROW_HALF_WIDTH
        );
    }
    let back = ARROW_LENGTH.copysign(previous_y - y);
    format!("M{x} {y}l{ARROW_HALF_WIDTH} {back}h{}z", -2.0 * ARROW_HALF_WIDTH)
}
