//! The tables of the Verify screen: mismatches, ranks and unsupported operators.

use crate::components::{
    Severity, render_badge, render_count, render_highlighted_count, render_location,
    render_optional_source_line, render_table_card,
};
use crate::format::format_step;
use crate::i18n::{t, translate_message};
use crate::router::QueryState;
use dump_api::{Mismatch, RankVerification, UnsupportedType};
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Selection {
    /// The index of the displayed mismatch.
    pub mismatch: usize,
}

/// Renders nothing for a single mismatch, which is displayed already.
pub(super) fn render_mismatch_table(
    mismatches: &[Mismatch],
    selection: QueryState<Selection>,
    selected_index: Memo<usize>,
) -> Option<AnyView> {
    if mismatches.len() < 2 {
        return None;
    }
    let render_cells = |(index, mismatch): (usize, &Mismatch)| {
        let url = move || selection.build_url(|selection| selection.mismatch = index);
        let is_selected = move || (selected_index.get() == index).to_string();
        let label = render_location(&mismatch.location);
        [
            view! { <a class="tensor-name" href=url aria-current=is_selected>{label}</a> }
                .into_any(),
            format_step(mismatch.location.step_id).into_any(),
            translate_message(&mismatch.cause_message).into_any(),
            render_optional_source_line(mismatch.source.as_ref()),
        ]
    };
    render_table_card(
        t!("Mismatches"),
        t!("In execution order"),
        [t!("Operator"), t!("Step"), t!("Cause"), t!("Line of Python")],
        mismatches.iter().enumerate().map(render_cells).collect(),
    )
}

/// Renders nothing for a single rank, whose counts are in the verdict.
pub(super) fn render_rank_table(ranks: &[RankVerification]) -> Option<AnyView> {
    if ranks.len() < 2 {
        return None;
    }
    let render_cells = |rank: &RankVerification| {
        let badge =
            if rank.is_suspect { Some(render_badge(Severity::Nan, t!("Suspect"))) } else { None };
        [
            (rank.rank.to_string(), " ", badge).into_any(),
            render_highlighted_count(rank.counts.mismatched_calls, "nan"),
            render_count(rank.counts.verified_calls),
            render_count(rank.counts.total_calls),
        ]
    };
    render_table_card(
        t!("Ranks"),
        String::new(),
        [t!("Rank"), t!("Mismatches"), t!("Verified"), t!("Calls")],
        ranks.iter().map(render_cells).collect(),
    )
}

pub(super) fn render_unsupported_table(types: &[UnsupportedType]) -> Option<AnyView> {
    let render_cells = |row: &UnsupportedType| {
        [
            row.op_type.clone().into_any(),
            render_count(row.count),
            translate_message(&row.reason.message).into_any(),
        ]
    };
    render_table_card(
        t!("Unsupported"),
        t!("These calls were not recomputed."),
        [t!("Type"), t!("Calls"), t!("Cause")],
        types.iter().map(render_cells).collect(),
    )
}
