//! Computes the signatures of the tensors of one step.

use super::signature::Signature;
use dump_core::model::{Tensor, TensorKey};
use dump_core::values::{READ_BLOCK_ELEMENTS, split_into_blocks};
use dump_graph::StepGraph;
use dump_store::{Result, TaskContext, compute_hash};
use foldhash::HashMap;
use itertools::Itertools;

/// A tensor that is compared with those of other ranks, after its step is unloaded.
#[derive(Clone, Copy)]
pub struct SignedTensor {
    pub rank: u32,
    pub key: TensorKey,
    pub signature: Signature,
}

pub struct StepSignatures<'a> {
    pub graph: &'a StepGraph<'a>,
    task: &'a TaskContext,
    reads_values: bool,
    are_checksums_consistent: bool,
}

impl<'a> StepSignatures<'a> {
    pub fn new(graph: &'a StepGraph<'a>, reads_values: bool, task: &'a TaskContext) -> Self {
        let are_checksums_consistent = are_checksums_consistent(graph);
        Self { graph, task, reads_values, are_checksums_consistent }
    }

    /// Reads no values.
    pub fn get_signature(&self, tensor: Tensor<'_>) -> Signature {
        let mut signature = Signature::from_tensor(tensor);
        if !self.are_checksums_consistent {
            signature.checksum = None;
        }
        signature
    }

    /// Returns `None` if the dump does not show the tensor's content. Statistics do not depend on
    /// the order of the elements, so the values are hashed too.
    pub fn sign_tensor(&self, tensor: Tensor<'_>) -> Result<Option<SignedTensor>> {
        let mut signature = self.get_signature(tensor);
        if tensor.is_padded || !signature.has_content() {
            return Ok(None);
        }
        if self.reads_values && tensor.has_values() {
            signature.value_hash = self.hash_values(tensor)?;
        }
        Ok(Some(SignedTensor { rank: self.graph.step().id.rank, key: tensor.key(), signature }))
    }

    /// Returns `None` for an unreadable file, which the index already lists as an error.
    fn hash_values(&self, tensor: Tensor<'_>) -> Result<Option<u64>> {
        let Ok(reader) = self.graph.store().tensors.open_tensor(self.graph.step(), tensor) else {
            return Ok(None);
        };
        let (mut cursor, mut buffer, mut hash) = (reader.create_cursor(), Vec::<f64>::new(), 0);
        // Neither the sign of a zero nor the payload of a NaN counts as a difference.
        let get_bits =
            |value: &f64| if value.is_nan() { u64::MAX } else { (value + 0.0).to_bits() };
        for block in split_into_blocks(0..reader.layout.element_count(), READ_BLOCK_ELEMENTS) {
            self.task.check_cancelled()?;
            let Ok(values) = cursor.read_values(block, &mut buffer) else { return Ok(None) };
            hash = compute_hash((hash, values.iter().map(get_bits).collect_vec()));
        }
        Ok(Some(hash))
    }
}

/// Whether tensors with the same checksum have the same statistics. msprobe computes the checksum
/// of a CPU tensor in the background, so it can be that of a later content.
fn are_checksums_consistent(graph: &StepGraph<'_>) -> bool {
    let mut signatures = HashMap::default();
    graph.step().table.tensors().filter(|tensor| tensor.checksum.is_some()).all(|tensor| {
        let signature = Signature::from_tensor(tensor);
        let first =
            *signatures.entry((tensor.checksum, tensor.dtype, tensor.shape)).or_insert(signature);
        signature.compare_statistics(first, 0.0).is_none()
    })
}
