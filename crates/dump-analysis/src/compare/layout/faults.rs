//! Recognizes the mistakes of parallel jobs in a divergence of merged steps.
//!
//! Most are a layout that a correct job may not have, and under which the tensor would agree.

use super::attribution::{is_reduction, list_shards};
use super::merger::MergedIteration;
use super::pairing::PairedTensor;
use super::placement::{Placement, ShardLayout};
use super::search::TensorRole;
use super::sharded_calls::Section;
use super::shards::{Fit, Shards, get_shard};
use super::topology::{Dimension, DimensionKind};
use crate::compare::pair_table::PairTable;
use crate::compare::precision::IMPLEMENTATION_ERROR;
use crate::compare::sides::{Side, Sides};
use crate::tensor_rows::{build_location, find_source_line};
use dump_api::{Divergence, DivergenceCategory, Message, PairVerdict, ParallelFault, message};
use dump_core::Stat;
use dump_core::model::{Call, CallKind, Io, Tensor, TensorId};
use dump_graph::StepStructure;
use dump_store::{Store, TaskContext};
use itertools::Itertools;

/// A surplus bias explains a difference if it predicts the difference's size within this fraction.
const MAX_BIAS_RESIDUAL: f64 = 0.05;

/// Adds the shards to `divergence`, moves it to the first rank that holds the error, and replaces
/// its cause if it is a parallel fault. `table` compares the steps of `merged`.
pub fn explain_parallel_fault(
    mut divergence: Divergence,
    merged: &MergedIteration,
    table: &PairTable,
    store: &Store,
    task: &TaskContext,
) -> Divergence {
    let get_tensor = |order: u64| table.get_tensor(order as usize);
    let mut reported = get_tensor(divergence.pair.order);
    let mut differing = divergence.input.as_ref().map_or(reported, |input| get_tensor(input.order));
    let Some(shards) = merged.load_shards(differing.id(), store) else { return divergence };
    let finder = FaultFinder {
        merged,
        table,
        tensor: differing,
        paired: &merged.tensors[differing.index()],
        shards,
    };
    let mut fault = finder.find_repeated_bias().or_else(|| finder.find_wrong_layout());
    if fault.is_none()
        && let Some((partial, size)) = finder.find_unreduced_result()
        && let Some(row) = table.find_row(Side::Target, partial.id())
    {
        let mut pair = table.build_row(row);
        pair.verdict = PairVerdict::Diverges;
        divergence.effect = Some(std::mem::replace(&mut divergence.pair, pair));
        divergence.input = None;
        (reported, differing, fault) =
            (partial, partial, Some((ParallelFault::MissingAllReduce, size)));
    }
    divergence.shards = list_shards(merged, differing.id(), store, task);
    // Each term of an unreduced sum is correct, and no rank has the total.
    if matches!(fault, Some((ParallelFault::MissingAllReduce, _))) {
        for shard in &mut divergence.shards {
            shard.holds_error = true;
        }
    }
    let holder_index = divergence.shards.iter().position(|shard| shard.holds_error).unwrap_or(0);
    let grid = &merged.tensors[reported.index()].grids.target;
    if let Some(&id) =
        grid.ids.get(holder_index).filter(|_| reported.call().id() == differing.call().id())
    {
        let (step, shard) =
            (&merged.sources.target[id.step_index], get_shard(&merged.sources.target, id));
        let structure = StepStructure::load(store, step);
        divergence.pair.location = build_location(step, &structure, shard);
        divergence.source = find_source_line(&structure, shard.call());
    }
    if let Some((fault, size)) = fault.or_else(|| finder.find_unequal_replicas()) {
        divergence.cause_message = render_fault(fault, size, divergence.cause_message);
        divergence.cause = divergence.cause_message.to_string();
        divergence.category = DivergenceCategory::Parallel;
        divergence.parallel_fault = Some(fault);
    }
    divergence
}

/// A fault, and the number of ranks or micro-batches that it involves.
type SizedFault = (ParallelFault, usize);

struct FaultFinder<'a> {
    merged: &'a MergedIteration,
    table: &'a PairTable,
    /// The first tensor that differs, in the target's merged step.
    tensor: Tensor<'a>,
    paired: &'a PairedTensor,
    shards: Sides<Shards<'a>>,
}

impl<'a> FaultFinder<'a> {
    fn get_layout(&self) -> &'a ShardLayout {
        &self.paired.fit.layouts.target
    }

    /// Iterates over the index, the dimension and the placement of the target's grid.
    fn iter_dimensions(&self) -> impl Iterator<Item = (usize, Dimension, Placement)> {
        let dimensions =
            self.paired.grids.target.dimensions.iter().zip(&self.get_layout().placements);
        dimensions
            .enumerate()
            .map(|(index, (&dimension, &placement))| (index, dimension, placement))
    }

    fn get_section(&self, call: Call<'_>) -> Section {
        self.merged.sections[call.index()]
    }

    /// Whether the tensor would agree if the target had `layout`.
    fn agrees_under(&self, layout: ShardLayout) -> bool {
        let layouts = Sides::new(layout, self.paired.fit.layouts.reference.clone());
        Fit::new(&self.shards, layouts)
            .is_some_and(|fit| fit.sample_values(&self.shards).error <= self.paired.tolerance)
    }

    fn find_wrong_layout(&self) -> Option<SizedFault> {
        if self.paired.fit.error <= self.paired.tolerance {
            return None;
        }
        self.find_missing_division().or_else(|| {
            // Two scalars are often each other's sum or permutation by coincidence.
            if self.paired.is_scalar() {
                return None;
            }
            self.find_missing_reduction().or_else(|| self.find_swap())
        })
    }

    fn find_missing_division(&self) -> Option<SizedFault> {
        if self.get_section(self.tensor.call()) == Section::Forward {
            return None;
        }
        let first_step = self.paired.grids.target.ids[0].step_index;
        let stage =
            self.merged.stages.target.iter().find(|stage| stage.step_indices[0] == first_step)?;
        let replicas =
            stage.mesh.iter().filter(|dimension| dimension.kind != DimensionKind::ModelShards);
        let mut faults =
            replicas.map(|dimension| (ParallelFault::SummedGradient, dimension.size)).collect_vec();
        // The backward pass precedes the reduction of the gradients.
        let is_backward = self.get_section(self.tensor.call()) == Section::Backward;
        faults.insert(
            if is_backward { 0 } else { faults.len() },
            (ParallelFault::UndividedLoss, stage.micro_batch_count),
        );
        let layout = self.get_layout();
        faults.into_iter().find(|&(_, size)| {
            self.agrees_under(ShardLayout { divisor: layout.divisor * size, ..layout.clone() })
        })
    }

    fn find_missing_reduction(&self) -> Option<SizedFault> {
        let replicated = self.iter_dimensions().filter(|&(index, _, placement)| {
            placement == Placement::Replicated && !self.shards.target.are_equal_along(index)
        });
        // A weight has no partial sums, and the mean of drifting replicas is near the reference.
        let mut candidates = replicated.filter(|_| self.paired.role != TensorRole::Weight);
        let (_, dimension, _) = candidates.find(|&(index, ..)| {
            [Placement::Sum, Placement::Mean].into_iter().any(|reduction| {
                let mut layout = self.get_layout().clone();
                layout.placements[index] = reduction;
                self.agrees_under(layout)
            })
        })?;
        Some((ParallelFault::MissingAllReduce, dimension.size))
    }

    /// The statistics of a concatenation agree although its values do not. Unrelated tensors of one
    /// distribution have similar statistics, so the tolerance of a narrow dtype does not apply.
    fn find_swap(&self) -> Option<SizedFault> {
        let (_, dimension, _) =
            self.iter_dimensions().find(|(.., placement)| placement.get_split_axis().is_some())?;
        let fit = Fit::new(&self.shards, self.paired.fit.layouts.clone())?;
        let has_same_values =
            fit.values.target.stats.get(Stat::L2).is_some() && fit.error <= IMPLEMENTATION_ERROR;
        if has_same_values { Some((ParallelFault::SwappedShards, dimension.size)) } else { None }
    }

    fn find_unequal_replicas(&self) -> Option<SizedFault> {
        let (_, dimension, _) = self.iter_dimensions().find(|&(index, dimension, placement)| {
            placement == Placement::Replicated
                && dimension.kind != DimensionKind::MicroBatches
                && !self.shards.target.are_equal_along(index)
        })?;
        Some((ParallelFault::UnequalReplicas, dimension.size))
    }

    /// The result exceeds the reference by a replicated vector input, once for each further rank.
    fn find_repeated_bias(&self) -> Option<SizedFault> {
        let (call, values) = (self.tensor.call(), &self.paired.fit.values);
        if self.tensor.io != Io::Output || self.get_section(call) != Section::Forward {
            return None;
        }
        let difference =
            &self.table.get_pair(self.table.find_row(Side::Target, self.tensor.id())?).difference;
        let means = values.as_ref().map(|value| value.stats.get(Stat::Mean)).transpose()?;
        let explains = |bias: Tensor<'_>, surplus: f64| {
            let (actual, expected) = if difference.is_by_values() {
                let row_count = self.tensor.element_count()? as f64 / bias.element_count()? as f64;
                (
                    difference.totals.error_squares.sqrt(),
                    surplus * bias.stats.get(Stat::L2)? * row_count.sqrt(),
                )
            } else {
                (means.target - means.reference, surplus * bias.stats.get(Stat::Mean)?)
            };
            Some((actual - expected).abs() < MAX_BIAS_RESIDUAL * expected.abs())
        };
        let biases = call.inputs().filter(|input| {
            input.shape().is_some_and(
                |shape| matches!(shape[..], [length] if values.target.shape.contains(&length)),
            )
        });
        let sizes = self.iter_dimensions().map(|(_, dimension, _)| dimension.size).collect_vec();
        let (_, size) = biases
            .cartesian_product(sizes)
            .find(|&(bias, size)| explains(bias, size as f64 - 1.0) == Some(true))?;
        Some((ParallelFault::BiasOnEveryRank, size))
    }

    /// A partial sum agrees with the reference, so the difference begins at its first reader that
    /// needs the total. Returns the first of the partial sums that lead up to that reader.
    fn find_unreduced_result(&self) -> Option<(Tensor<'a>, usize)> {
        if self.paired.role == TensorRole::Weight {
            return None;
        }
        let mut unequal = self.iter_dimensions().filter(|&(index, dimension, _)| {
            matches!(dimension.kind, DimensionKind::ModelShards | DimensionKind::Unknown)
                && !self.shards.target.are_equal_along(index)
        });
        unequal.find_map(|(index, dimension, _)| {
            Some((self.find_first_partial_sum(index)?, dimension.size))
        })
    }

    fn find_first_partial_sum(&self, dimension_index: usize) -> Option<Tensor<'a>> {
        let (reader, grid) = (self.tensor.call(), &self.paired.grids.target);
        let sources = &self.merged.sources.target;
        let own_calls = sources[grid.ids[0].step_index].table.calls();
        let last_reduction =
            own_calls.take(get_shard(sources, grid.ids[0]).call().index()).rposition(is_reduction);
        let get_paired = |id: TensorId| &self.merged.tensors[id.index()];
        let earlier_calls = self.merged.steps.target.table.calls().take(reader.index()).rev();
        let results = earlier_calls
            .filter(|&call| {
                call.kind() != CallKind::Gradient
                    && self.get_section(call) == self.get_section(reader)
            })
            .filter_map(|call| call.outputs().next())
            .filter(|result| {
                get_paired(result.id()).agrees && !get_paired(result.id()).is_constant
            });
        let is_unreduced = |result: &Tensor<'_>| {
            let PairedTensor { grids, fit, .. } = get_paired(result.id());
            let first = grids.target.ids[0];
            (first.step_index, &grids.target.dimensions)
                == (grid.ids[0].step_index, &grid.dimensions)
                && fit.layouts.target.placements[dimension_index] == Placement::Sum
                && Some(get_shard(sources, first).call().index()) > last_reduction
        };
        results.take_while(is_unreduced).last()
    }
}

/// `cause` is the explanation that takes no account of the layout.
fn render_fault(fault: ParallelFault, count: usize, cause: Message) -> Message {
    match fault {
        ParallelFault::MissingAllReduce => message!(
            "compare.parallel.missing_all_reduce",
            "An all-reduce is missing: each of %{count} ranks goes on with its own partial result, and \
             only their reduction equals the reference.",
            count = count,
        ),
        ParallelFault::BiasOnEveryRank => message!(
            "compare.parallel.bias_on_every_rank",
            "The bias is added on every rank before the reduction, so the sum has it %{count} times.",
            count = count,
        ),
        ParallelFault::SwappedShards => message!(
            "compare.parallel.swapped_shards",
            "Shards are swapped: the ranks hold the reference's values in another order. %{inner}",
        )
        .with_inner(cause),
        ParallelFault::SummedGradient => message!(
            "compare.parallel.summed_gradient",
            "The gradient is summed over %{count} ranks and not averaged: it is %{count} times the reference.",
            count = count,
        ),
        ParallelFault::UndividedLoss => message!(
            "compare.parallel.undivided_loss",
            "The loss is not divided by the number of micro-batches: the gradient is %{count} times the reference.",
            count = count,
        ),
        ParallelFault::UnequalReplicas => message!(
            "compare.parallel.unequal_replicas",
            "Ranks that should hold the same tensor do not. %{inner}",
        )
        .with_inner(cause),
    }
}
