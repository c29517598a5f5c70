//! The parallel layouts of a comparison, and the ranks that hold a divergence.

use super::document::{Block, Document, Row, Text, row};
use dump_api::{LayoutReport, ParallelLayout, Shard, SplitParameter, message};
use dump_engine::formatting::format_ranges;
use itertools::Itertools;

/// The number of distinct splits that are listed for each side.
const MAX_SPLIT_COUNT: usize = 8;

pub fn add_layouts(document: &mut Document, layout: &LayoutReport) {
    let mut fields = Vec::new();
    for (label, side) in [
        (message!("report.field.run", "Run"), &layout.run),
        (message!("report.field.reference", "Reference"), &layout.reference),
    ] {
        fields.push(row![label, Text::join(&side.description, "; ")]);
        fields.extend(describe_splits(side).into_iter().map(|text| row!["", text]));
    }
    let counts = message!(
        "report.layout.calls",
        "%{merged} merged; %{local} rank-local, and not compared",
        merged = layout.merged_calls,
        local = layout.local_calls
    );
    fields.push(row![message!("report.field.calls", "Calls"), counts]);
    document.add_heading(message!("report.layout.heading", "Parallel layouts:"));
    document.add_block(Block::Fields(fields));
}

/// Names the first parameter that is split in each way.
fn describe_splits(layout: &ParallelLayout) -> Vec<Text> {
    let get_split = |parameter: &&SplitParameter| (parameter.axis, parameter.blocks);
    let counts = layout.parameters.iter().counts_by(|parameter| get_split(&parameter));
    let describe_split = |parameter: &SplitParameter| {
        let SplitParameter { name, axis, blocks } = parameter;
        let mut text = Text::from_code(name);
        let other_count = counts[&get_split(&parameter)] - 1;
        if other_count > 0 {
            text += message!("report.others", " and %{count} more", count = other_count);
        }
        text += message!("report.layout.axis", " split on axis %{axis}", axis = axis);
        if *blocks > 1 {
            text += message!("report.layout.blocks", " in %{count} blocks", count = blocks);
        }
        text
    };
    layout
        .parameters
        .iter()
        .unique_by(get_split)
        .take(MAX_SPLIT_COUNT)
        .map(describe_split)
        .collect()
}

/// Returns `None` unless the ranks that hold the error are known and there are several ranks.
pub fn build_error_holder_field(shards: &[Shard]) -> Option<Row> {
    let get_rank = |shard: &Shard| shard.location.rank;
    let ranks = shards.iter().map(get_rank).dedup().collect_vec();
    let holders =
        shards.iter().filter(|shard| shard.holds_error).map(get_rank).dedup().collect_vec();
    if holders.is_empty() || ranks.len() == 1 {
        return None;
    }
    let (names, count, total) = (format_ranges(&holders), holders.len(), ranks.len());
    let text = if count == 1 {
        message!(
            "report.layout.holder",
            "rank %{rank} (1 of %{total})",
            rank = names,
            total = total
        )
    } else {
        message!(
            "report.layout.holders",
            "ranks %{ranks} (%{count} of %{total})",
            ranks = names,
            count = count,
            total = total
        )
    };
    Some(row![message!("report.field.held_by", "Held by"), text])
}
