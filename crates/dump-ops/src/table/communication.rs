//! Point-to-point transfers and collectives.

use crate::function::Function;
use crate::input::InputAccess::{OptionalBuffer, ReadWrite, Unused, Write};
use crate::input::{InputSpec, OPERAND};
use crate::kind::CommunicationPattern::{AllToAll, PointToPoint, Replicating};
use crate::kind::OperatorKind;
use crate::reference::collectives;
use crate::spec::{OperatorSpec, Outputs, operator};

const IN_PLACE: &[InputSpec] = &[OPERAND.with_access(ReadWrite)];
const BUFFER_FIRST: &[InputSpec] = &[OPERAND.with_access(OptionalBuffer)];

pub(super) const fn collective(name: &'static str, function: Function) -> OperatorSpec {
    operator(name, function).kind(OperatorKind::Collective)
}

pub(super) static OPERATORS: &[OperatorSpec] = &[
    operator("send", Function::Other)
        .aliases(&["isend"])
        .kind(OperatorKind::Send)
        .outputs(Outputs::Uninitialized),
    operator("receive", Function::Other)
        .aliases(&["recv", "irecv"])
        .kind(OperatorKind::Receive)
        .inputs(&[OPERAND.with_access(Unused)])
        .distributed_inputs(&[OPERAND.with_access(Write)])
        .composite_reference(collectives::receive),
    collective("batch_isend_irecv", Function::Other).pattern(PointToPoint),
    collective("all_reduce", Function::Sum)
        .pattern(Replicating)
        .distributed_inputs(IN_PLACE)
        .composite_reference(collectives::all_reduce),
    collective("broadcast", Function::Other)
        .pattern(Replicating)
        .distributed_inputs(IN_PLACE)
        .composite_reference(collectives::broadcast),
    collective("all_gather", Function::Other)
        .pattern(Replicating)
        .aliases(&[
            "all_gather_into_tensor",
            "all_gather_into_tensor_uneven",
            "_all_gather_base",
            "all_gather_coalesced",
            "AllGatherV",
        ])
        .distributed_inputs(BUFFER_FIRST)
        .composite_reference(collectives::all_gather),
    collective("reduce_scatter", Function::Sum)
        .aliases(&[
            "reduce_scatter_tensor",
            "reduce_scatter_tensor_uneven",
            "_reduce_scatter_base",
            "ReduceScatterV",
        ])
        .distributed_inputs(BUFFER_FIRST)
        .composite_reference(collectives::reduce_scatter),
    collective("all_to_all", Function::Other)
        .pattern(AllToAll)
        .aliases(&[
            "all_to_all_single",
            "all_to_all_with_output_shape",
            "all_to_all_single_with_output_shape",
            "AllToAllV",
            "AllToAllVC",
            "AllToAllVSingle",
        ])
        .distributed_inputs(BUFFER_FIRST)
        .composite_reference(collectives::all_to_all),
    collective("neighbor_exchange", Function::Other)
        .aliases(&["NeighborExchangeV2"])
        .distributed_inputs(BUFFER_FIRST),
    collective("collective_reduce", Function::Sum).distributed_aliases(&["reduce"]),
    collective("collective_gather", Function::Other).distributed_aliases(&["gather"]),
    collective("gather_into_tensor", Function::Other).distributed_inputs(BUFFER_FIRST),
    collective("collective_scatter", Function::Other)
        .distributed_aliases(&["scatter", "scatter_tensor"])
        .distributed_inputs(BUFFER_FIRST),
];
