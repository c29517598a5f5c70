//! Reads the values of the origin's tensors, where they were dumped.

use crate::diagnosis::steps::{ExecutionCache, NonFiniteGraph};
use crate::element_ranges::ElementRangeSet;
use dump_core::model::TensorId;
use dump_graph::StepGraph;
use dump_store::{Error, Result, TensorReader};
use std::sync::Arc;

/// Returns `None` if the values of `tensor` were not dumped, are unreadable or are all finite.
pub fn find_non_finite_elements(
    execution: &ExecutionCache<'_>,
    graph: &NonFiniteGraph<'_>,
    tensor: TensorId,
) -> Result<Option<Arc<ElementRangeSet>>> {
    let Some(reader) = open_tensor(graph, tensor) else { return Ok(None) };
    // In a tensor that has a NaN, a -Inf is most likely a mask.
    let has_nan = graph.get_non_finite(tensor).nan;
    let is_reported = |[value]: [f64; 1]| {
        if value == f64::NEG_INFINITY { !has_nan } else { !value.is_finite() }
    };
    let find_elements = || ElementRangeSet::find([&reader], is_reported, execution.task);
    match execution.store.caches.get_or_compute((reader.version, has_nan), find_elements) {
        Ok(elements) if !elements.is_empty() => Ok(Some(elements)),
        Err(Error::Cancelled) => Err(Error::Cancelled),
        Ok(_) | Err(_) => Ok(None),
    }
}

/// Reads the element of the input `tensor` that broadcasting maps to `output_index`.
pub fn read_broadcast_element(
    graph: &StepGraph<'_>,
    tensor: TensorId,
    output_index: &[u64],
) -> Option<f64> {
    let reader = open_tensor(graph, tensor)?;
    let shape = &reader.layout.shape;
    let trailing_index = &output_index[output_index.len().checked_sub(shape.len())?..];
    let mut offset = 0;
    for (&length, &coordinate) in shape.iter().zip(trailing_index) {
        if length == 1 {
            continue;
        }
        if coordinate >= length {
            return None;
        }
        offset = offset * length + coordinate;
    }
    reader.create_cursor().read_values(offset..offset + 1, &mut Vec::new()).ok()?.first().copied()
}

fn open_tensor(graph: &StepGraph<'_>, tensor: TensorId) -> Option<TensorReader> {
    let tensor = graph.get_tensor(tensor);
    if !tensor.has_values() {
        return None;
    }
    graph.store().tensors.open_tensor(graph.step(), tensor).ok()
}
