//! The ways in which the shards along one dimension make up a tensor.

use dump_core::model::{AxisSegment, ShardId, ShardTree};
use dump_core::{Stat, Stats};

use itertools::Itertools;

/// The most query heads for each key and value head that a fused projection is tried with.
const MAX_QUERY_GROUP_SIZE: u64 = 32;

/// The order in which the parts of a concatenation supply its axis. No order exchanges two parts,
/// so swapped shards never agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Interleaving {
    /// This many equal blocks, each split among the parts: 2 for a fused gate and up projection.
    Blocks(u64),
    /// Three blocks in the ratio `n : 1 : 1`, as in a fused projection of grouped-query attention.
    GroupedQuery(u64),
    /// This many indices from each part in turn, as a distributed sampler deals out a batch. A
    /// sample has several indices on an axis into which the sequence is flattened.
    RoundRobin(u64),
    /// Two blocks, the second with the parts in reverse, as context parallelism balances a mask.
    Zigzag,
}

impl Interleaving {
    pub const CONTIGUOUS: Self = Self::Blocks(1);

    /// Lists the interleavings that may apply to a first part of `length`, the likeliest first.
    pub fn list_candidates(length: u64) -> Vec<Self> {
        let divisors = (1..=length.isqrt()).filter(|&divisor| length.is_multiple_of(divisor));
        let divisors = divisors
            .flat_map(|divisor| [divisor, length / divisor])
            .sorted()
            .dedup()
            .collect_vec()
            .into_iter();
        let group_sizes = (2..=MAX_QUERY_GROUP_SIZE).filter(|size| length.is_multiple_of(size + 2));
        let blocks = divisors.clone().filter(|&count| count < length).map(Self::Blocks);
        let others = group_sizes.map(Self::GroupedQuery).chain(divisors.map(Self::RoundRobin));
        blocks.chain(others).chain([Self::Zigzag]).collect()
    }

    /// Returns the segments for parts of `lengths`, or `None` if those do not divide as required.
    fn list_segments(self, lengths: &[u64]) -> Option<Vec<AxisSegment>> {
        let longest = *lengths.iter().max()?;
        let ratios = match self {
            Self::Blocks(count) => vec![1; count as usize],
            Self::GroupedQuery(size) => vec![size, 1, 1],
            // For parts of equal length, it equals an interleaving in blocks.
            Self::RoundRobin(2..) if lengths.iter().all_equal() => return None,
            Self::RoundRobin(size) => vec![1; longest.div_ceil(size) as usize],
            Self::Zigzag => vec![1, 1],
        };
        let total: u64 = ratios.iter().sum();
        let unit = if let Self::RoundRobin(size) = self { size } else { total };
        if !lengths.iter().all(|length| length.is_multiple_of(unit)) {
            return None;
        }
        let (mut segments, mut start) = (Vec::new(), 0);
        let mut part_starts = vec![0; lengths.len()];
        for (block_index, ratio) in ratios.into_iter().enumerate() {
            for index in 0..lengths.len() {
                let is_reversed = self == Self::Zigzag && block_index == 1;
                let part_index = if is_reversed { lengths.len() - 1 - index } else { index };
                let part_start = part_starts[part_index];
                let length = match self {
                    Self::RoundRobin(size) => size.min(lengths[part_index] - part_start),
                    _ => lengths[part_index] / total * ratio,
                };
                if length > 0 {
                    segments.push(AxisSegment { part_index, part_start, start, length });
                }
                part_starts[part_index] += length;
                start += length;
            }
        }
        Some(segments)
    }

    /// Returns the number of blocks on an axis of which the first part has `length` indices.
    pub fn count_blocks(self, length: u64) -> u64 {
        match self {
            Self::Blocks(count) => count,
            Self::GroupedQuery(_) => 3,
            Self::RoundRobin(size) => length / size,
            Self::Zigzag => 2,
        }
    }
}

/// How the shards along one dimension relate to the whole tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Placement {
    Replicated,
    Split { axis: usize, interleaving: Interleaving },
    Sum,
    Mean,
}

impl Placement {
    pub fn get_split_axis(self) -> Option<usize> {
        match self {
            Self::Split { axis, .. } => Some(axis),
            _ => None,
        }
    }

    /// Returns the shape that parts of `shapes` merge to, or `None` if they do not fit together.
    pub fn merge_shapes<'a>(
        self,
        mut shapes: impl Iterator<Item = &'a Vec<u64>>,
    ) -> Option<Vec<u64>> {
        let (mut merged, split_axis) = (shapes.next()?.clone(), self.get_split_axis());
        for shape in shapes {
            let mut axes = 0..shape.len();
            if shape.len() != merged.len()
                || axes.any(|axis| Some(axis) != split_axis && shape[axis] != merged[axis])
            {
                return None;
            }
            if let Some(axis) = split_axis {
                merged[axis] = merged[axis].checked_add(*shape.get(axis)?)?;
            }
        }
        Some(merged)
    }
}

/// How all shards of one side make up a tensor.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ShardLayout {
    /// By dimension.
    pub placements: Vec<Placement>,
    /// The merged values are divided by this. A data-parallel rank that averages the loss over its
    /// own samples has gradients that are too large by the number of ranks.
    pub divisor: usize,
}

/// A shard, or several that are merged.
#[derive(Clone)]
pub struct MergedValue {
    pub tree: ShardTree,
    pub shape: Vec<u64>,
    /// Of a sum, only the element count and the mean are known.
    pub stats: Stats,
}

impl MergedValue {
    pub fn from_shard(id: ShardId, shape: Vec<u64>, stats: Stats) -> Self {
        Self { tree: ShardTree::Shard(id), shape, stats }
    }

    /// Returns `None` if the shapes of `parts` do not allow `placement`.
    pub fn merge(parts: Vec<Self>, placement: Placement) -> Option<Self> {
        let shape = placement.merge_shapes(parts.iter().map(|part| &part.shape))?;
        let list_trees = |parts: Vec<Self>| parts.into_iter().map(|part| part.tree).collect();
        match placement {
            Placement::Replicated => parts.into_iter().next(),
            Placement::Split { axis, interleaving } => {
                let lengths = parts.iter().map(|part| part.shape[axis]).collect_vec();
                let segments = interleaving.list_segments(&lengths)?.into();
                let stats = concatenate_stats(&parts);
                let tree = ShardTree::Concatenation { axis, segments, parts: list_trees(parts) };
                Some(Self { tree, shape, stats })
            }
            Placement::Sum | Placement::Mean => {
                let divisor = if placement == Placement::Mean { parts.len() } else { 1 };
                let stats = sum_stats(&parts);
                let tree = ShardTree::Sum { factor: 1.0, parts: list_trees(parts) };
                Some(Self { tree, shape, stats }.divide(divisor))
            }
        }
    }

    #[must_use]
    pub fn divide(mut self, divisor: usize) -> Self {
        if divisor == 1 {
            return self;
        }
        for stat in Stat::ALL.into_iter().filter(|stat| !stat.is_count()) {
            if let Some(value) = self.stats.get(stat) {
                self.stats.set(stat, value / divisor as f64);
            }
        }
        let (factor, parts) = match self.tree {
            ShardTree::Sum { factor, parts } => (factor, parts),
            other => (1.0, vec![other]),
        };
        Self { tree: ShardTree::Sum { factor: factor / divisor as f64, parts }, ..self }
    }

    /// Returns the number of elements that the mean covers.
    fn count_finite_elements(&self) -> f64 {
        let non_finite = [Stat::Nan, Stat::PosInf, Stat::NegInf].map(|stat| self.stats.get(stat));
        self.shape.iter().map(|&length| length as f64).product::<f64>()
            - non_finite.iter().flatten().sum::<f64>()
    }
}

fn concatenate_stats(parts: &[MergedValue]) -> Stats {
    let finite_count: f64 = parts.iter().map(MergedValue::count_finite_elements).sum();
    let merge = |stat: Stat| {
        let relevant =
            parts.iter().filter(|part| stat.is_count() || part.count_finite_elements() > 0.0);
        let terms = relevant.map(|part| {
            let value = part.stats.get(stat)?;
            let is_mean = matches!(stat, Stat::Mean | Stat::AbsMean);
            Some(if is_mean { value * part.count_finite_elements() / finite_count } else { value })
        });
        let combine = |left: f64, right: f64| match stat {
            _ if left.is_nan() || right.is_nan() => f64::NAN,
            Stat::Min => left.min(right),
            Stat::Max => left.max(right),
            Stat::L2 => left.hypot(right),
            _ => left + right,
        };
        Some((stat, terms.reduce(|left, right| Some(combine(left?, right?)))??))
    };
    Stat::ALL.into_iter().filter_map(merge).collect()
}

fn sum_stats(parts: &[MergedValue]) -> Stats {
    let mut stats = Stats::default();
    if let Some(count) = parts[0].stats.get(Stat::Count) {
        stats.set(Stat::Count, count);
    }
    if let Some(mean) = parts.iter().map(|part| part.stats.get(Stat::Mean)).sum::<Option<f64>>() {
        stats.set(Stat::Mean, mean);
        if parts[0].shape.iter().all(|&length| length == 1) {
            for (stat, value) in [(Stat::Min, mean), (Stat::Max, mean), (Stat::L2, mean.abs())] {
                stats.set(stat, value);
            }
        }
    }
    stats
}
