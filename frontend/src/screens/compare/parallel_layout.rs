//! The parallel layouts of a comparison, and the shards of a merged tensor.

use crate::components::{Card, Severity, render_badge, render_float, render_muted};
use crate::format::format_count;
use crate::i18n::{t, translate_message};
use crate::router::build_tensor_url;
use dump_api::{LayoutReport, PairDetail, ParallelLayout, Shard, SplitParameter};
use itertools::Itertools;
use leptos::prelude::*;

pub(super) fn render_layout_card(layout: &LayoutReport) -> AnyView {
    let counts = t!(
        "Calls merged: %{merged}. Rank-local, and not compared: %{local}.",
        merged = format_count(layout.merged_calls),
        local = format_count(layout.local_calls),
    );
    let [run, reference] = [&layout.run, &layout.reference].map(render_layout);
    view! {
        <Card title=t!("Parallel layouts") toolbar=render_muted(counts)>
            <dl class="layouts">
                <dt>{t!("Run")}</dt>
                {run}
                <dt>{t!("Reference")}</dt>
                {reference}
            </dl>
        </Card>
    }
    .into_any()
}

fn render_layout(layout: &ParallelLayout) -> AnyView {
    let description = layout.description.iter().map(translate_message).join(" · ");
    let mut parameters = None;
    if !layout.parameters.is_empty() {
        let count = format_count(layout.parameters.len() as u64);
        let items = layout.parameters.iter().map(render_split_parameter).collect_view();
        parameters = Some(view! {
            <details><summary>{t!("Split parameters: %{count}", count)}</summary><ul>{items}</ul></details>
        });
    }
    view! { <dd><span>{description}</span>{parameters}</dd> }.into_any()
}

fn render_split_parameter(SplitParameter { name, axis, blocks }: &SplitParameter) -> AnyView {
    let split = match blocks {
        1 => t!("axis %{axis}", axis),
        _ => t!("axis %{axis}, in %{blocks} blocks", axis, blocks),
    };
    view! { <li><code>{name.clone()}</code>" "{render_muted(split)}</li> }.into_any()
}

pub(super) fn render_shards_card(detail: &PairDetail) -> Option<AnyView> {
    let shape = detail.pair.shape.as_ref().filter(|_| !detail.shards.is_empty())?;
    let rows = detail.shards.iter().map(|shard| render_shard(shard, shape)).collect_view();
    let headers = [t!("Shard"), t!("Part of the merged tensor"), t!("Relative error")];
    let headers = headers.map(|header| view! { <th scope="col">{header}</th> });
    let card = view! {
        <Card title=t!("Shards")>
            <div class="element-table shards">
                <table aria-label=t!("Shards")><thead><tr>{headers}</tr></thead><tbody>{rows}</tbody></table>
            </div>
        </Card>
    };
    Some(card.into_any())
}

fn render_shard(shard: &Shard, shape: &[u64]) -> AnyView {
    let rank = shard.location.rank;
    let name = match shard.micro_batch {
        Some(index) => t!("Rank %{rank}, micro-batch %{index}", rank, index),
        None => t!("Rank %{rank}", rank),
    };
    let slice = shard.format_slice(shape);
    let part = if shard.is_partial { t!("%{slice}, partial sum", slice) } else { slice };
    let badge = if shard.holds_error {
        Some(render_badge(Severity::Nan, t!("Holds the error")))
    } else {
        None
    };
    view! {
        <tr>
            <th scope="row"><a href=build_tensor_url(&shard.location)>{name}</a></th>
            <td>{part}</td>
            <td>{badge}" "{render_float(shard.error)}</td>
        </tr>
    }
    .into_any()
}

/// Returns, for each of `ndim` axes, the indices at which a shard's range starts.
pub(super) fn list_shard_boundaries(shards: &[Shard], ndim: usize) -> Vec<Vec<u64>> {
    let list_starts = |axis: usize| {
        let ranges = shards.iter().filter_map(|shard| shard.ranges.get(axis)).flatten();
        ranges.map(|&[start, _]| start).sorted().dedup().collect()
    };
    (0..ndim).map(list_starts).collect()
}
