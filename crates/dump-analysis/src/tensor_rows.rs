//! Converts a tensor of a step to its wire types.

use dump_api::{Float, SourceLine, StepId, TensorLocation, TensorRow};
use dump_core::model::{Call, Io, Tensor};
use dump_graph::{CallSource, StepGraph, StepStructure, compute_gain};
use dump_store::Step;

/// Returns the coordinates and ids that identify `tensor` in every report.
pub fn locate_tensor(graph: &StepGraph<'_>, tensor: Tensor<'_>) -> TensorLocation {
    build_location(graph.step(), graph.structure(), tensor)
}

/// Like [`locate_tensor`], for a caller that has no [`StepGraph`].
pub fn build_location(
    step: &Step,
    structure: &StepStructure,
    tensor: Tensor<'_>,
) -> TensorLocation {
    let readable_name = structure.get_readable_name(tensor.call());
    let (step, tensor) = step.get_first_shard(tensor);
    let call = tensor.call();
    let StepId { rank, execution, iteration } = step.id;
    TensorLocation {
        run: step.run.name.clone(),
        execution,
        rank,
        graph: call.graph(),
        iteration,
        op_type: call.op_type().to_owned(),
        op_name: call.op_name().to_owned(),
        readable_name,
        occurrence: call.occurrence(),
        io: tensor.io,
        slot: tensor.slot,
        arg: tensor.arg().map(str::to_owned),
        item: tensor.item().map(str::to_owned),
        file: step.get_directory(call).format_file_path(tensor.file()),
        run_id: step.run.id.clone(),
        step_id: step.id,
        tensor_id: tensor.key(),
    }
}

/// Builds the row of `tensor`, with its gain and its call's position in the model.
pub fn build_tensor_row(step: &Step, structure: &StepStructure, tensor: Tensor<'_>) -> TensorRow {
    let call = tensor.call();
    TensorRow {
        location: build_location(step, structure, tensor),
        order: tensor.index() as u64,
        call_kind: call.kind(),
        phase: structure.get_phase(call),
        micro_step: structure.get_micro_step(call),
        layer: structure.get_layer(call),
        gain: compute_output_gain(tensor).map(Float),
        task: tensor.task,
        stream: tensor.stream,
        timestamp: tensor.timestamp_us,
        format: tensor.format().map(str::to_owned),
        is_padded: tensor.is_padded,
        dtype: tensor.dtype,
        declared_dtype: tensor.declared_dtype,
        shape: tensor.shape(),
        stats: (&tensor.stats).into(),
        stats_from: tensor.stats_from,
        non_finite: tensor.infer_non_finite(),
        has_values: tensor.has_values(),
        checksum: tensor.checksum().map(str::to_owned),
        overflow: call.overflow().map(str::to_owned),
    }
}

/// Returns the gain of the call of `tensor` for an output, and `None` for an input.
pub fn compute_output_gain(tensor: Tensor<'_>) -> Option<f64> {
    match tensor.io {
        Io::Input => None,
        Io::Output => compute_gain(tensor.call()),
    }
}

/// Returns the source line of `call` as every report gives it.
pub fn find_source_line(structure: &StepStructure, call: Call<'_>) -> Option<SourceLine> {
    structure.get_source(call).map(build_source_line)
}

pub fn build_source_line(source: CallSource<'_>) -> SourceLine {
    SourceLine {
        frame: source.frame.clone(),
        is_reliable: source.is_reliable,
        producer: source.producer.cloned(),
        consumer: source.consumer.cloned(),
    }
}
