//! The pipeline stages, the device mesh and the micro-batches of one side's iteration.

use crate::compare::calls::classify_parameter;
use dump_core::DType;
use dump_core::model::{Call, CallKind, Io, Phase, Tensor};
use dump_graph::{StepGraph, VariableKind, classify_variable_name, compute_fingerprint};
use dump_ops::OperatorKind;
use dump_store::compute_hash;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;
use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DimensionKind {
    MicroBatches,
    /// Ranks whose weights are all equal.
    Replicas,
    /// Ranks whose weights differ.
    ModelShards,
    /// Ranks whose weights are not in the dump.
    Unknown,
}

/// One dimension of the grid on which the shards of a tensor lie. Its size is at least 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dimension {
    pub kind: DimensionKind,
    pub size: usize,
}

/// The ranks that run one part of the model.
#[derive(Clone)]
pub struct Stage {
    /// Indices into the side's steps, in order of rank.
    pub step_indices: Vec<usize>,
    /// The fastest-varying dimension first. The product of the sizes is the number of ranks.
    pub mesh: Vec<Dimension>,
    pub micro_batch_count: usize,
}

/// Returns the stages in the order of the forward pass. `graphs` are sorted by rank.
pub fn infer_stages(graphs: &[StepGraph<'_>]) -> Vec<Stage> {
    let predecessors = find_predecessors(graphs);
    let count_predecessors = |&index: &usize| {
        std::iter::successors(Some(index), |&index| predecessors[index]).take(graphs.len()).count()
    };
    let by_depth = (0..graphs.len()).into_group_map_by(count_predecessors).into_iter().sorted();
    let create_stage = |(_, step_indices): (usize, Vec<usize>)| {
        let members = step_indices.iter().map(|&index| &graphs[index]).collect_vec();
        let micro_batch_count = count_micro_batches(members[0]);
        Stage { mesh: infer_mesh(&members), micro_batch_count, step_indices }
    };
    by_depth.map(create_stage).collect()
}

/// Where the dump does not number them, it is how often the whole model runs forward. Gradients may
/// be recorded once for all micro-batches.
pub fn count_micro_batches(graph: &StepGraph<'_>) -> usize {
    let (calls, structure) = (graph.step().table.calls(), graph.structure());
    let numbered_count =
        calls.clone().filter_map(|call| structure.get_micro_step(call)).unique().count();
    let modules = calls.filter(|&call| {
        call.kind() == CallKind::Module && structure.get_phase(call) == Some(Phase::Forward)
    });
    let counts = modules.counts_by(|call| structure.get_scope(call));
    let divides_all = |&divisor: &usize| counts.values().all(|count| count.is_multiple_of(divisor));
    let pass_count = counts.values().min().and_then(|&least| (1..=least).rfind(divides_all));
    if numbered_count > 1 { numbered_count } else { pass_count.unwrap_or(1) }
}

/// Iterates over the ranks that the transfers of `graph` name.
pub fn iter_peer_ranks<'a>(graph: &'a StepGraph<'_>) -> impl Iterator<Item = u32> + 'a {
    let peers = graph.communication().iter().map(|transfer| &transfer.peers).unique();
    peers.flat_map(|peers| peers.get_recorded_ranks()).copied()
}

/// Returns the ranks that took part in the iteration and are not among `graphs`.
pub fn list_missing_ranks(graphs: &[StepGraph<'_>]) -> Vec<u32> {
    let mut ranks: BTreeSet<u32> = graphs.par_iter().flat_map_iter(iter_peer_ranks).collect();
    ranks.extend(graphs[0].step().run.get_steps().iter().map(|step| step.id.rank));
    // If a rank below the last dumped one is absent, then so is one of the first `graphs.len()`.
    if graphs.len() > 1 {
        ranks.extend(0..graphs.len() as u32);
    }
    for graph in graphs {
        ranks.remove(&graph.step().id.rank);
    }
    ranks.into_iter().collect()
}

/// Identifies the weights among the tensors of one step.
pub struct WeightFilter<'a> {
    trained_names: HashSet<&'a str>,
}

impl<'a> WeightFilter<'a> {
    pub fn new(graph: &'a StepGraph<'_>) -> Self {
        let gradients = graph.step().table.calls().filter(|call| call.kind() == CallKind::Gradient);
        Self { trained_names: gradients.flat_map(Call::tensors).filter_map(Tensor::arg).collect() }
    }

    pub fn is_weight(&self, tensor: Tensor<'_>) -> bool {
        match (tensor.call().kind(), tensor.arg()) {
            (CallKind::Module, Some(name)) if tensor.io == Io::Input => {
                self.trained_names.contains(name)
                    || classify_variable_name(name) == VariableKind::Weight
            }
            _ => classify_parameter(tensor.call()) == Some(VariableKind::Weight),
        }
    }
}

/// Returns, for each step, a step of the previous pipeline stage.
fn find_predecessors(graphs: &[StepGraph<'_>]) -> Vec<Option<usize>> {
    let has_transfers = |graph: &StepGraph<'_>| graph.communication().iter().next().is_some();
    if graphs.iter().any(has_transfers) {
        let find_step = |rank| graphs.binary_search_by_key(&rank, |each| each.step().id.rank).ok();
        return graphs.iter().map(|graph| find_step(find_first_sender(graph)?)).collect();
    }
    // A dump of modules has no transfers, but a stage's input repeats an output of the previous.
    let mut producers = HashMap::<u64, usize>::default();
    let mut predecessors = Vec::new();
    for (index, graph) in graphs.iter().enumerate() {
        let modules = graph.step().table.calls().filter(|call| call.kind() == CallKind::Module);
        let input = modules.clone().flat_map(Call::inputs).next();
        let input = input.filter(|input| input.dtype.is_some_and(DType::is_float));
        let input = input.and_then(compute_fingerprint);
        predecessors.push(input.and_then(|input| producers.get(&input).copied()));
        for output in modules.flat_map(Call::outputs).filter_map(compute_fingerprint) {
            if Some(output) != input {
                producers.entry(output).or_insert(index);
            }
        }
    }
    predecessors
}

/// Returns the rank from which `graph` receives before it runs any layer. A later receive brings a
/// gradient, or a part of the context.
fn find_first_sender(graph: &StepGraph<'_>) -> Option<u32> {
    let receive = graph.communication().iter().find(|each| each.kind == OperatorKind::Receive)?;
    let mut earlier_calls = graph.step().table.calls().take(receive.call.index());
    let has_computed = earlier_calls.any(|call| {
        graph.get_operator(call.id()).function().is_contraction()
            || (call.kind() == CallKind::Module && call.inputs().any(|input| input.arg.is_some()))
    });
    if has_computed { None } else { receive.peers.get_recorded_ranks().first().copied() }
}

/// A group of a row-major mesh is an arithmetic progression, so its stride and its extent are
/// products of the mesh's leading dimensions.
fn infer_mesh(members: &[&StepGraph<'_>]) -> Vec<Dimension> {
    let weight_hashes: Vec<_> = members.par_iter().map(|graph| hash_weights(graph)).collect();
    let find_member = |&rank: &u32| members.iter().position(|graph| graph.step().id.rank == rank);
    let peers = members[0].communication().iter().map(|transfer| &transfer.peers).unique();
    let recorded_groups = peers.filter_map(|peers| {
        peers.get_recorded_ranks().iter().sorted().map(find_member).collect::<Option<Vec<_>>>()
    });
    let replicas = weight_hashes.iter().positions(|hash| *hash == weight_hashes[0]).collect();
    let mut products = BTreeSet::from([members.len()]);
    for group in recorded_groups.chain([replicas]) {
        if let [0, stride, ..] = group[..]
            && group.iter().enumerate().all(|(index, &member)| member == index * stride)
        {
            products.extend([stride, stride * group.len()]);
        }
    }
    let (mut mesh, mut stride) = (Vec::new(), 1);
    for product in products {
        if product > stride && product % stride == 0 && members.len().is_multiple_of(product) {
            let kind = match weight_hashes[..product].iter().step_by(stride).all_equal_value() {
                Ok(None) => DimensionKind::Unknown,
                Ok(Some(_)) => DimensionKind::Replicas,
                Err(_) => DimensionKind::ModelShards,
            };
            mesh.push(Dimension { kind, size: product / stride });
            stride = product;
        }
    }
    mesh
}

/// Returns `None` if the step records no weight.
fn hash_weights(graph: &StepGraph<'_>) -> Option<u64> {
    let filter = WeightFilter::new(graph);
    let weights = graph.step().table.tensors().filter(|&tensor| filter.is_weight(tensor));
    let fingerprints: BTreeSet<u64> = weights.filter_map(compute_fingerprint).collect();
    if fingerprints.is_empty() { None } else { Some(compute_hash(fingerprints)) }
}
