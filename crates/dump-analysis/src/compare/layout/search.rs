//! Finds the layouts under which the shards of a tensor agree with those of its counterpart.
//!
//! Shapes give the candidates, statistics eliminate most of them, and a sample of values decides.

use super::placement::{Interleaving, Placement, ShardLayout};
use super::shards::{Fit, Shards};
use super::topology::{Dimension, DimensionKind};
use crate::compare::classification::GROWTH_FACTOR;
use crate::compare::precision::{IMPLEMENTATION_ERROR, MATERIAL_ERROR};
use crate::compare::sides::{Side, Sides};
use dump_core::{DType, Stat};
use dump_store::compute_hash;
use foldhash::{HashMap, HashSet};
use itertools::{Itertools, iproduct};
use std::collections::VecDeque;

/// The number of agreeing tensors whose errors determine the tolerance.
const RECENT_ERROR_COUNT: usize = 16;
/// An interleaving fits a tensor that differs if it removes half of the squared error.
const MAX_REFINED_ERROR_RATIO: f64 = std::f64::consts::FRAC_1_SQRT_2;

/// What a tensor is, which restricts its placements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TensorRole {
    Weight,
    Activation,
    /// A tensor that a backward hook saved, which is linear in the loss.
    Gradient,
    /// Any other tensor of the backward pass: a gradient before or after its reduction, or an
    /// activation that the pass reads.
    BackwardValue,
    /// A tensor of the update, for which every reduction is complete.
    Reduced,
}

/// What the earlier calls and iterations have established.
#[derive(Clone, Default)]
pub struct LayoutHistory {
    /// By tensor key: the layouts under which it has agreed. They stay fixed.
    layouts: HashMap<u64, Sides<ShardLayout>>,
    /// The keys of the calls that have differed without a consequence.
    pub(super) local_calls: HashSet<u64>,
    /// The divisors of the backward pass.
    divisors: Option<Sides<usize>>,
    /// The latest interleavings, which are tried first.
    interleavings: HashMap<SplitKey, Interleaving>,
    recent_errors: VecDeque<f64>,
}

impl LayoutHistory {
    pub(super) fn has_layout(&self, tensor_key: u64) -> bool {
        self.layouts.contains_key(&tensor_key)
    }

    pub fn memory_bytes(&self) -> usize {
        2 * self.layouts.capacity() * size_of::<(u64, Sides<ShardLayout>)>()
            + self.local_calls.capacity() * size_of::<u64>()
    }
}

pub struct LayoutSearch {
    pub history: LayoutHistory,
    /// The precision of the iteration's coarsest float type.
    epsilon: f64,
    /// By fingerprint. An input repeats the output that feeds it.
    fits: HashMap<u64, (Sides<ShardLayout>, f64)>,
}

impl LayoutSearch {
    pub fn new(history: LayoutHistory, epsilon: f64) -> Self {
        Self { history, epsilon, fits: HashMap::default() }
    }

    /// Returns the largest error with which a tensor agrees. It follows the bound of classification,
    /// which has the last word on every tensor that is compared.
    pub fn get_tolerance(&self) -> f64 {
        self.get_rounding_error().max(IMPLEMENTATION_ERROR)
    }

    /// Returns the error that rounding explains in the next tensor.
    pub fn get_rounding_error(&self) -> f64 {
        let level = self.history.recent_errors.iter().copied().fold(0.0, f64::max);
        (GROWTH_FACTOR * level).min(MATERIAL_ERROR) + GROWTH_FACTOR * self.epsilon
    }

    /// Whether the statistics agree under some layouts. It reads no file.
    pub fn may_agree(&self, shards: &Sides<Shards<'_>>, role: TensorRole) -> bool {
        self.list_candidates(shards, role).iter().any(|fit| fit.error <= self.get_tolerance())
    }

    /// Returns the first layouts that agree, or else those with the least error, or `None` if no
    /// layouts explain the shapes.
    pub fn find_fit(
        &mut self,
        key: u64,
        shards: &Sides<Shards<'_>>,
        role: TensorRole,
    ) -> Option<Fit> {
        let held = self.history.layouts.get(&key);
        // Integers and constants often have equal statistics and unequal elements.
        let is_distinctive = !is_constant(&shards.reference)
            && shards.reference.get_first_tensor().dtype.is_some_and(DType::is_float);
        let fingerprint =
            compute_hash((shards.as_ref().map(Shards::compute_fingerprint), role, held));
        if is_distinctive && let Some((layouts, error)) = self.fits.get(&fingerprint) {
            return Some(Fit { error: *error, ..Fit::new(shards, layouts.clone())? });
        }
        let candidates = match held.and_then(|layouts| Fit::new(shards, layouts.clone())) {
            Some(fit) => vec![fit],
            None => self.list_candidates(shards, role),
        };
        let mut fit = self.select_fit(shards, candidates)?;
        if fit.error > self.get_tolerance() {
            fit = self.refine_interleavings(shards, fit);
        } else if !is_constant(&shards.reference) {
            self.record_interleavings(shards, &fit.layouts);
        }
        self.fits.insert(fingerprint, (fit.layouts.clone(), fit.error));
        Some(fit)
    }

    /// Records a tensor that agrees and is not constant.
    pub fn record_agreement(&mut self, key: u64, role: TensorRole, fit: &Fit) {
        let history = &mut self.history;
        history.layouts.insert(key, fit.layouts.clone());
        if role == TensorRole::Gradient {
            history.divisors.get_or_insert(fit.layouts.as_ref().map(|layout| layout.divisor));
        }
    }

    /// Raises the tolerance for the tensors that follow one with `error`.
    pub fn record_rounding_error(&mut self, error: f64) {
        if error > 0.0 {
            self.history.recent_errors.push_front(error);
            self.history.recent_errors.truncate(RECENT_ERROR_COUNT);
        }
    }

    fn record_interleavings(&mut self, shards: &Sides<Shards<'_>>, layouts: &Sides<ShardLayout>) {
        for split @ (side, index, _) in iter_splits(layouts) {
            if let Placement::Split { interleaving, .. } = layouts[side].placements[index] {
                self.history.interleavings.insert(get_split_key(shards, split), interleaving);
            }
        }
    }

    /// Finds the interleaving of a tensor that differs in a few shards, so that only those are
    /// blamed. It searches once for each length, since every tensor after a fault differs.
    fn refine_interleavings(&mut self, shards: &Sides<Shards<'_>>, fit: Fit) -> Fit {
        let is_known =
            |split| self.history.interleavings.contains_key(&get_split_key(shards, split));
        if iter_splits(&fit.layouts).all(is_known) {
            return fit;
        }
        let variants = list_interleaved_variants(shards, &fit.layouts).into_iter();
        let variants =
            variants.filter_map(|layouts| Some(Fit::new(shards, layouts)?.sample_values(shards)));
        let improved =
            variants.filter(|variant| variant.error < MAX_REFINED_ERROR_RATIO * fit.error);
        let fit = improved.min_by(|left, right| left.error.total_cmp(&right.error)).unwrap_or(fit);
        self.record_interleavings(shards, &fit.layouts);
        fit
    }

    fn select_fit(&self, shards: &Sides<Shards<'_>>, candidates: Vec<Fit>) -> Option<Fit> {
        let tolerance = self.get_tolerance();
        let (plausible, others): (Vec<Fit>, Vec<Fit>) =
            candidates.into_iter().partition(|fit| fit.error <= tolerance);
        let mut sampled = Vec::new();
        for fit in plausible {
            let fit = fit.sample_values(shards);
            if fit.error <= tolerance {
                return Some(fit);
            }
            sampled.push(fit);
        }
        // An interleaving changes no statistic, so it cannot rescue the other candidates.
        let variants =
            sampled.iter().flat_map(|fit| list_interleaved_variants(shards, &fit.layouts));
        let mut variants = variants.filter_map(|layouts| Fit::new(shards, layouts));
        let find_agreement = |fit: Fit| {
            let fit = fit.sample_values(shards);
            if fit.error <= tolerance { Some(fit) } else { None }
        };
        if let Some(fit) = variants.find_map(find_agreement) {
            return Some(fit);
        }
        let others = others.into_iter().map(|fit| fit.sample_values(shards));
        sampled.into_iter().chain(others).min_by(|left, right| left.error.total_cmp(&right.error))
    }

    /// Lists the layouts that give both sides the same shape, the likeliest first.
    fn list_candidates(&self, shards: &Sides<Shards<'_>>, role: TensorRole) -> Vec<Fit> {
        let options = shards.as_ref().map(|shards| list_placements(shards, role));
        let matches = iproduct!(&options.target, &options.reference)
            .filter(|((_, target_shape), (_, reference_shape))| target_shape == reference_shape);
        let candidates = iproduct!(self.list_divisors(shards, role), matches.collect_vec());
        let create_fit =
            |(divisors, (target, reference)): (Sides<usize>, (&Candidate, &Candidate))| {
                let placements = Sides::new(&target.0, &reference.0);
                let contiguous = Sides::from_fn(|side| ShardLayout {
                    placements: placements[side].clone(),
                    divisor: divisors[side],
                });
                Fit::new(shards, self.apply_known_interleavings(shards, contiguous.clone()))
                    .or_else(|| Fit::new(shards, contiguous))
            };
        candidates.filter_map(create_fit).collect()
    }

    fn apply_known_interleavings(
        &self,
        shards: &Sides<Shards<'_>>,
        mut layouts: Sides<ShardLayout>,
    ) -> Sides<ShardLayout> {
        for split @ (side, index, axis) in iter_splits(&layouts).collect_vec() {
            if let Some(&interleaving) =
                self.history.interleavings.get(&get_split_key(shards, split))
            {
                layouts[side].placements[index] = Placement::Split { axis, interleaving };
            }
        }
        layouts
    }

    /// The first gradient that agrees fixes the divisors, so that a later factor is a finding.
    fn list_divisors(&self, shards: &Sides<Shards<'_>>, role: TensorRole) -> Vec<Sides<usize>> {
        let undivided = Sides::new(1, 1);
        match (role, self.history.divisors) {
            (TensorRole::Weight | TensorRole::Activation | TensorRole::Reduced, _) => {
                vec![undivided]
            }
            (TensorRole::Gradient, Some(divisors)) if !shards.target.is_scalar() => vec![divisors],
            (_, Some(divisors)) => [divisors, undivided].into_iter().dedup().collect(),
            (_, None) => {
                let products = shards.as_ref().map(list_data_parallel_sizes);
                iproduct!(products.target, products.reference)
                    .map(|pair| <[usize; 2]>::from(pair).into())
                    .collect()
            }
        }
    }
}

/// The placement along each dimension, and the merged shape.
type Candidate = (Vec<Placement>, Vec<u64>);

fn list_placements(shards: &Shards<'_>, role: TensorRole) -> Vec<Candidate> {
    let is_float = shards.get_first_tensor().dtype.is_none_or(DType::is_float);
    let by_dimension = shards.grid.dimensions.iter().enumerate().map(|(index, dimension)| {
        let splits_model =
            matches!(dimension.kind, DimensionKind::ModelShards | DimensionKind::Unknown);
        let are_equal = shards.are_equal_along(index);
        let mut placements = Vec::new();
        if role != TensorRole::Weight || splits_model {
            let axes = 0..shards.get_first_shape().len();
            placements.extend(
                axes.map(|axis| Placement::Split { axis, interleaving: Interleaving::CONTIGUOUS }),
            );
        }
        match role {
            TensorRole::Weight => {}
            _ if shards.is_scalar() => placements.extend([Placement::Sum, Placement::Mean]),
            _ if are_equal || !is_float => {}
            TensorRole::Activation if splits_model => placements.push(Placement::Sum),
            TensorRole::Gradient | TensorRole::BackwardValue => placements.push(Placement::Sum),
            TensorRole::Activation | TensorRole::Reduced => {}
        }
        placements.insert(if are_equal { 0 } else { placements.len() }, Placement::Replicated);
        placements
    });
    let add_shape = |placements: Vec<Placement>| {
        let shape = shards.merge_shapes(&placements)?;
        Some((placements, shape))
    };
    by_dimension.multi_cartesian_product().filter_map(add_shape).collect()
}

/// Lists the numbers of ranks among which the batch may be divided, the largest first. A hook sees
/// whole weights under data parallelism, but a kernel dump saves their shards.
fn list_data_parallel_sizes(shards: &Shards<'_>) -> Vec<usize> {
    let is_hooked = dump_store::get_capture_info(shards.get_first_tensor().call()).is_hooked();
    let dimensions = shards.grid.dimensions.iter().filter(|dimension| match dimension.kind {
        DimensionKind::MicroBatches => false,
        DimensionKind::ModelShards => !is_hooked,
        DimensionKind::Replicas | DimensionKind::Unknown => true,
    });
    let subsets = dimensions.map(|dimension| dimension.size).powerset();
    subsets
        .map(|sizes| sizes.into_iter().product::<usize>())
        .sorted()
        .dedup()
        .collect_vec()
        .into_iter()
        .rev()
        .collect()
}

/// The side, the dimension index and the axis of a split.
type Split = (Side, usize, usize);
/// The side, the dimension and the length of the first shard, which the tensors of one interleaving
/// have in common.
type SplitKey = (Side, Dimension, u64);

fn get_split_key(shards: &Sides<Shards<'_>>, (side, index, axis): Split) -> SplitKey {
    (side, shards[side].grid.dimensions[index], shards[side].get_first_shape()[axis])
}

fn iter_splits(layouts: &Sides<ShardLayout>) -> impl Iterator<Item = Split> {
    Side::BOTH.into_iter().flat_map(move |side| {
        let placements = layouts[side].placements.iter().enumerate();
        placements
            .filter_map(move |(index, placement)| Some((side, index, placement.get_split_axis()?)))
    })
}

/// Lists `layouts` with another interleaving in one split, or in a split of one axis on each side.
fn list_interleaved_variants(
    shards: &Sides<Shards<'_>>,
    layouts: &Sides<ShardLayout>,
) -> Vec<Sides<ShardLayout>> {
    let splits = iter_splits(layouts).collect_vec();
    let pairs = splits.iter().copied().array_combinations();
    let pairs = pairs.filter(|[left, right]| left.0 != right.0 && left.2 == right.2).map(Vec::from);
    let mut variants = Vec::new();
    for changed in pairs.chain(splits.iter().map(|&split| vec![split])) {
        let (side, first_index, axis) = changed[0];
        // The inner dimensions are merged first, and may have lengthened the axis.
        let inner_placements = &layouts[side].placements[..first_index];
        let Some(shape) = shards[side].merge_shapes(inner_placements) else { continue };
        for interleaving in Interleaving::list_candidates(shape[axis]) {
            let mut variant = layouts.clone();
            for &(side, index, axis) in &changed {
                variant[side].placements[index] = Placement::Split { axis, interleaving };
            }
            variants.push(variant);
        }
    }
    variants
}

/// A constant tensor agrees under many layouts, so it is evidence for none.
pub fn is_constant(shards: &Shards<'_>) -> bool {
    shards.iter_tensors().all(|tensor| tensor.stats.get(Stat::Min) == tensor.stats.get(Stat::Max))
}
