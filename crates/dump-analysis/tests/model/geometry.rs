//! The invariants of a layout.

use crate::support::OpenStep;
use dump_api::{ModelBounds, ModelDiagram};
use dump_core::model::Phase;

use itertools::Itertools;

fn check_geometry(diagram: &ModelDiagram) {
    let get_corners = |bounds: ModelBounds| {
        [bounds.x, bounds.y, bounds.x + bounds.width, bounds.y + bounds.height]
    };
    assert!(diagram.nodes.iter().map(|node| &node.id).all_unique());
    for (index, node) in diagram.nodes.iter().enumerate() {
        let ([left, top, right, bottom], mut is_inside) = (get_corners(node.bounds), true);
        for other in &diagram.nodes[index + 1..] {
            is_inside &= other.depth > node.depth;
            let [x0, y0, x1, y1] = get_corners(other.bounds);
            if is_inside {
                assert!(
                    left < x0 && x1 < right && top < y0 && y1 < bottom,
                    "{other:?} in {node:?}"
                );
            } else {
                assert!(
                    x1 <= left || right <= x0 || y1 <= top || bottom <= y0,
                    "{other:?} on {node:?}"
                );
            }
        }
    }
    for edge in &diagram.edges {
        for (id, (x, y)) in
            [(&edge.source, edge.points[0]), (&edge.target, *edge.points.last().unwrap())]
        {
            let Some(node) = diagram.nodes.iter().find(|node| node.id == *id && node.depth > 0)
            else {
                continue;
            };
            let [left, top, right, bottom] = get_corners(node.bounds);
            let distance = (y - top).abs().min((y - bottom).abs());
            assert!((left..=right).contains(&x) && distance <= 1.0, "{edge:?} at {node:?}");
        }
    }
}

#[test]
fn nodes_nest_without_overlap_and_edges_end_at_their_borders() {
    let step = OpenStep::open_llama();
    for phase in [Phase::Forward, Phase::Backward, Phase::Optimizer] {
        check_geometry(&step.draw_phase(phase, 1));
    }
}

#[test]
fn densely_linked_scope_keeps_every_edge() {
    let format_value = |index: usize| format!("{} 0.5", index + 2);
    let mut calls = (0..40).map(|index| {
        format!("Op{index} {} > {}", (0..index).map(format_value).join(" | "), format_value(index))
    });
    let diagram = OpenStep::from_script(&calls.join(";")).draw_phase(Phase::Forward, 0);
    assert_eq!(diagram.edges.len(), 40 * 39 / 2);
    check_geometry(&diagram);
}
