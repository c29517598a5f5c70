//! The meaning of keyword arguments and kernel attributes, by exact name.

use crate::function::Function;

/// What a named argument or attribute specifies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentKind {
    /// Any other setting of the computation. An unknown name has this kind.
    Setting,
    /// The constant that keeps a denominator or a logarithm's argument from being 0.
    Epsilon,
    /// A label, device, memory layout or compiler annotation, which does not change the result.
    Metadata,
    /// The name or handle of a process group.
    ProcessGroup,
    /// The global ranks of a process group's members.
    GroupRanks,
    /// The global rank of the other end of a transfer.
    GlobalPeerRank,
    /// The rank of the other end of a transfer, as an index into [`Self::GroupRanks`].
    GroupPeerRank,
    /// The tag that both ends of a transfer share.
    TransferTag,
}

impl ArgumentKind {
    /// Whether different values in two runs can explain different results.
    pub fn is_significant(self) -> bool {
        !matches!(self, Self::Metadata | Self::ProcessGroup | Self::GroupRanks)
    }
}

const ARGUMENTS: &[(ArgumentKind, &[&str])] = &[
    (ArgumentKind::Epsilon, &["eps", "epsilon"]),
    (ArgumentKind::ProcessGroup, &["group", "group_id", "group_name", "process_group", "hcom"]),
    (ArgumentKind::GroupRanks, &["group_ranks", "group_rank_ids", "rank_list"]),
    (ArgumentKind::GlobalPeerRank, &["dst", "src", "peer"]),
    (ArgumentKind::GroupPeerRank, &["dest_rank", "src_rank"]),
    (ArgumentKind::TransferTag, &["sr_tag"]),
    // Labels.
    (ArgumentKind::Metadata, &["name", "names", "instance_name", "input_names", "output_names"]),
    (ArgumentKind::Metadata, &["shared_name", "queue_name", "func_name", "reg_op_name"]),
    (ArgumentKind::Metadata, &["unique_id", "forward_unique_id", "graph_id", "stream_id"]),
    // Placement.
    (ArgumentKind::Metadata, &["device", "device_id", "device_type", "rank_id"]),
    (ArgumentKind::Metadata, &["target", "primitive_target", "device_target"]),
    // Memory layout, which the compiler chooses for each device.
    (ArgumentKind::Metadata, &["format", "data_format", "memory_format", "pri_format"]),
    (ArgumentKind::Metadata, &["left_format", "right_format", "src_format", "dst_format"]),
    // Aliasing and scheduling.
    (ArgumentKind::Metadata, &["inplace", "inplace_algo", "inplace_group", "inplace_output_index"]),
    (ArgumentKind::Metadata, &["side_effect_mem", "side_effect_io", "side_effect_hidden"]),
    (ArgumentKind::Metadata, &["side_effect_propagate", "side_effect_backprop"]),
];

pub(crate) fn classify_argument(function: Function, name: &str) -> ArgumentKind {
    // In MindSpore's convolutions, `group` is the number of channel groups.
    if function == Function::Convolution && name == "group" {
        return ArgumentKind::Setting;
    }
    let row = ARGUMENTS.iter().find(|(_, names)| names.contains(&name));
    row.map_or(ArgumentKind::Setting, |&(kind, _)| kind)
}
