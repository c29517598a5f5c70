//! The filters above the tensor table.

use crate::components::{
    build_optional_options, render_checkbox, render_segmented_control, render_select,
    render_text_field,
};
use crate::i18n::t;
use crate::router::QueryState;
use dump_api::TableQuery;
use dump_core::model::Io;
use itertools::Itertools;
use leptos::prelude::*;

pub(super) fn render_table_filters(
    query: QueryState<TableQuery>,
    op_types: Memo<Vec<String>>,
) -> Vec<AnyView> {
    let op_type = query.select(|query| query.op_type);
    let get_op_type_options = move || {
        // The selected type remains an option in a step that lacks it.
        let op_types = op_types.get().into_iter().merge(op_type.get()).dedup();
        build_optional_options(t!("All"), op_types, String::clone)
    };
    vec![
        render_text_field(
            t!("Filter by name"),
            query.select(|query| query.name),
            Callback::new(move |name| query.replace(|query| query.name = name)),
        ),
        render_checkbox(t!("Regex"), query.select(|query| query.regex), move |checked| {
            query.push(|query| query.regex = checked);
        }),
        render_select(t!("Type"), get_op_type_options, op_type, move |op_type| {
            query.push(|query| query.op_type = op_type);
        }),
        render_segmented_control(
            t!("Inputs or outputs"),
            vec![
                (None, t!("All")),
                (Some(Io::Input), t!("Inputs")),
                (Some(Io::Output), t!("Outputs")),
            ],
            query.select(|query| query.io),
            move |io| query.push(|query| query.io = io),
        ),
        render_checkbox(
            t!("Non-finite only"),
            query.select(|query| query.non_finite),
            move |checked| {
                query.push(|query| query.non_finite = checked);
            },
        ),
    ]
}
