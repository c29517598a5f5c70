//! What the other tensors of a run show about which ranks hold replicas.

use super::weight_history::{HistoryReader, WeightHistory};
use crate::rules::evaluation::context::CheckContext;
use crate::series::RunSeries;
use dump_api::TensorRole;
use dump_core::model::{CallKind, Io, Phase};
use dump_store::{Result, compute_hash};
use foldhash::HashMap;
use itertools::Itertools;

/// By rank: a label that is equal for the ranks of one group. A rank in no group has none.
pub type RankLabels = HashMap<u32, u64>;

/// What one weight contributes.
struct WeightSummary {
    tensor: usize,
    /// By rank: a hash of the first state, if that is distinctive.
    initial_labels: RankLabels,
    /// For each rank on which the weight changed: the ranks that share its last state, if any do.
    replica_labels: Vec<(u32, Option<u64>)>,
    ranks: Vec<u32>,
}

pub struct RankSimilarity {
    /// The ranks that start with all their matrices equal.
    pub initial_labels: RankLabels,
    /// The ranks on which most matrices are updated and end equal.
    pub replica_labels: RankLabels,
    /// The same for the weights that have one name in several layers, by [`get_layer_key`].
    layer_labels: HashMap<u64, RankLabels>,
    /// The ranks whose modules have equal inputs in the first iteration.
    pub input_labels: RankLabels,
    /// Whether some ranks have weights that others lack.
    pub has_different_weights: bool,
}

impl RankSimilarity {
    pub fn compute(context: &CheckContext<'_>, reader: &HistoryReader<'_>) -> Result<Self> {
        let series = context.series;
        let weights = series.roles.list_tensors(TensorRole::Weight);
        let summaries =
            reader.map_histories(&weights, context.iterations.len(), summarize_weight)?;
        let is_matrix =
            |summary: &&WeightSummary| !series.roles.is_bias(series.get_tensor(summary.tensor));
        let matrices = summaries.iter().filter(is_matrix).collect_vec();
        let layers = summaries
            .iter()
            .filter_map(|summary| Some((get_layer_key(series, summary.tensor)?, summary)));
        let layers = layers.into_group_map().into_iter();

        let inputs = series.statistics.tensors.iter().filter(|tensor| {
            (tensor.kind, tensor.io(), tensor.slot) == (CallKind::Module, Io::Input, 0)
                && tensor.phase == Some(Phase::Forward)
        });
        let inputs = inputs.map(|tensor| tensor.index).collect_vec();
        Ok(Self {
            initial_labels: combine_labels(matrices.iter().map(|summary| &summary.initial_labels)),
            replica_labels: find_consensus(&matrices),
            layer_labels: layers
                .map(|(key, summaries)| (key, find_consensus(&summaries)))
                .collect(),
            input_labels: combine_labels(
                reader.map_histories(&inputs, 1, label_first_states)?.iter(),
            ),
            has_different_weights: !matrices.iter().map(|summary| &summary.ranks).all_equal(),
        })
    }

    pub fn get_layer_labels(&self, series: &RunSeries<'_>, tensor: usize) -> Option<&RankLabels> {
        self.layer_labels.get(&get_layer_key(series, tensor)?)
    }
}

fn label_first_states(history: &WeightHistory) -> RankLabels {
    let states = history.states.first().into_iter().flatten();
    let states = states
        .filter(|(_, state)| state.signature.is_distinctive() || !state.signature.has_statistics());
    states.map(|(&rank, state)| (rank, compute_hash((history.tensor, state.signature)))).collect()
}

fn summarize_weight(history: &WeightHistory) -> WeightSummary {
    let (mut replica_labels, mut ranks) = (Vec::new(), Vec::new());
    if let Some((first, last)) = history.states.first().zip(history.states.last()) {
        ranks.extend(first.keys());
        let changed = last.iter().map(|(&rank, state)| (state.signature, rank));
        let changed = changed.filter(|(signature, rank)| {
            first.get(rank).is_some_and(|state| state.signature != *signature)
        });
        for (signature, class) in changed.into_group_map() {
            let is_evidence =
                class.len() > 1 && (signature.is_distinctive() || !signature.has_statistics());
            let label = if is_evidence { Some(compute_hash(&class)) } else { None };
            replica_labels.extend(class.iter().map(|&rank| (rank, label)));
        }
    }
    WeightSummary {
        tensor: history.tensor,
        initial_labels: label_first_states(history),
        replica_labels,
        ranks,
    }
}

/// Returns labels that are equal only where all of `labels` are.
fn combine_labels<'a>(labels: impl Iterator<Item = &'a RankLabels>) -> RankLabels {
    let mut combined = RankLabels::default();
    for (&rank, &label) in labels.flatten() {
        let sum = combined.entry(rank).or_default();
        *sum = sum.wrapping_add(label);
    }
    combined
}

/// Returns for each rank the replica label that at least half of `summaries` give it.
fn find_consensus(summaries: &[&WeightSummary]) -> RankLabels {
    let labels = summaries.iter().flat_map(|summary| &summary.replica_labels).copied();
    let find_label = |(rank, labels): (u32, Vec<Option<u64>>)| {
        let counts = labels.iter().flatten().counts().into_iter();
        let (count, &label) = counts.map(|(label, count)| (count, label)).max()?;
        if 2 * count >= labels.len() { Some((rank, label)) } else { None }
    };
    labels.into_group_map().into_iter().filter_map(find_label).collect()
}

/// Hashes the type, the shape and the name of a weight without its layer index. In a name such as
/// `net.2.bias` the index tells different modules apart, so there is no key.
fn get_layer_key(series: &RunSeries<'_>, tensor: usize) -> Option<u64> {
    let name = &series.roles.iter_weights_of(tensor).next()?.name;
    let mut segments = name.split(['.', '_']).collect_vec();
    let index = segments.iter().position(|segment| segment.parse::<u32>().is_ok())?;
    segments.remove(index);
    let tensor = series.get_tensor(tensor);
    let has_module_name = segments.len() - index >= 2;
    if has_module_name {
        Some(compute_hash((segments, tensor.op_type(), tensor.shape_hash)))
    } else {
        None
    }
}
