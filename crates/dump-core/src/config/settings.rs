//! The effective settings of a config, and the tensors that they select.

use super::iterations::Iterations;
use super::kernels::KernelFilter;
use super::target::Device;
use crate::call_attributes::{CallKind, Io};
use std::collections::BTreeSet;

/// The assumed number of devices per host, unless a config lists a higher device id.
pub(super) const DEVICES_PER_HOST: u32 = 8;

/// The value of `saved_data`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SavedData {
    #[default]
    Tensor,
    Statistic,
    Full,
}

impl SavedData {
    pub(super) const NAMES: [(&str, Self); 3] =
        [("tensor", Self::Tensor), ("statistic", Self::Statistic), ("full", Self::Full)];

    pub fn has_tensors(self) -> bool {
        self != Self::Statistic
    }

    pub fn has_statistics(self) -> bool {
        self != Self::Tensor
    }
}

/// An entry of `statistic_category`: one column of `statistic.csv`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatisticCategory {
    Max,
    Min,
    Avg,
    L2Norm,
    Count,
    /// The values below zero, which MindSpore calls negative zeros.
    Negative,
    /// The values above zero, which MindSpore calls positive zeros.
    Positive,
    Zero,
    Nan,
    NegInf,
    PosInf,
    Md5,
    Sha1,
}

impl StatisticCategory {
    pub const DEFAULT: [Self; 3] = [Self::Max, Self::Min, Self::L2Norm];

    pub(super) const NAMES: [(&str, Self); 15] = [
        ("max", Self::Max),
        ("min", Self::Min),
        ("avg", Self::Avg),
        ("l2norm", Self::L2Norm),
        ("count", Self::Count),
        ("negative zero count", Self::Negative),
        ("positive zero count", Self::Positive),
        ("zero count", Self::Zero),
        ("nan count", Self::Nan),
        ("negative inf count", Self::NegInf),
        ("positive inf count", Self::PosInf),
        ("md5", Self::Md5),
        ("hash:md5", Self::Md5),
        ("hash", Self::Sha1),
        ("hash:sha1", Self::Sha1),
    ];

    pub(super) fn is_computed_on_device(self) -> bool {
        matches!(self, Self::Max | Self::Min | Self::Avg | Self::L2Norm)
    }
}

/// The effective settings, after MindSpore's overrides. The default selects everything.
#[derive(Clone, Debug, Default)]
pub struct DumpConfig {
    pub net_name: String,
    pub iterations: Iterations,
    /// The number of the job's first iteration, if the config gives one.
    pub initial_iteration: Option<u32>,
    pub kernels: KernelFilter,
    pub saved_data: SavedData,
    /// The columns of `statistic.csv`, in order. Empty unless statistics are saved.
    pub categories: Vec<StatisticCategory>,
    /// The number of leading elements that are saved of each tensor. `None` if all are.
    pub sample_element_count: Option<u32>,
    /// Whether an operator is dumped only if it overflows or fails.
    pub is_conditional: bool,
    /// Restricts the dump to inputs or to outputs.
    pub(super) io: Option<Io>,
    pub(super) ranks: RankFilter,
    /// Set for an exception dump, which saves no operator if the job completes.
    pub(super) skips_operators: bool,
}

impl DumpConfig {
    pub fn selects_rank(&self, rank: u32) -> bool {
        match &self.ranks {
            RankFilter::All => true,
            RankFilter::Listed(ranks) => ranks.contains(&rank),
            RankFilter::OnDevices { ids, devices_per_host } => {
                ids.contains(&(rank % devices_per_host))
            }
        }
    }

    /// Whether `kernels` restricts the dump.
    pub fn selects_some_kernels(&self) -> bool {
        !self.kernels.entries().is_empty()
    }

    /// Whether the `io` tensors of a selected call are saved. A parameter's value is an output.
    pub fn selects_port(&self, kind: CallKind, io: Io) -> bool {
        self.io.is_none_or(|selected_io| selected_io == io)
            && !(self.skips_operators && kind == CallKind::Operator)
    }
}

/// The ranks that `support_device` selects. A dump does not record the device id of a rank.
#[derive(Clone, Debug, Default)]
pub(super) enum RankFilter {
    #[default]
    All,
    Listed(BTreeSet<u32>),
    OnDevices {
        ids: BTreeSet<u32>,
        devices_per_host: u32,
    },
}

impl RankFilter {
    pub fn new(ids: BTreeSet<u32>, device: Option<Device>) -> Self {
        let is_large_host = ids.last().is_some_and(|&id| id >= DEVICES_PER_HOST);
        let devices_per_host = DEVICES_PER_HOST << u32::from(is_large_host);
        match device {
            Some(Device::Cpu) => Self::All,
            Some(_) => Self::OnDevices { ids, devices_per_host },
            // The common list of all devices of a host is not intended to exclude any rank.
            None if ids.iter().copied().eq(0..devices_per_host) => Self::All,
            None => Self::Listed(ids),
        }
    }
}
