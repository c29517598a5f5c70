//! Confirms or corrects a guessed link by reading the tensors.

use super::fingerprint::is_distinctive;
use super::link::{InputLink, LinkBasis};
use super::queries::Dataflow;
use dump_core::model::{Tensor, TensorId};
use dump_core::values::split_into_blocks;
use dump_store::{Error, MemorySize, Result, Step, Store, TaskContext};
use xxhash_rust::xxh3::Xxh3Default;

const BLOCK_ELEMENTS: u64 = 1 << 18;

struct ContentHash(u128);

impl MemorySize for ContentHash {
    fn memory_bytes(&self) -> usize {
        size_of::<Self>()
    }
}

/// Hashes the elements of `tensor` in host order, regardless of its shape.
fn hash_content(
    store: &Store,
    step: &Step,
    tensor: Tensor<'_>,
    task: &TaskContext,
) -> Result<u128> {
    let reader = store.tensors.open_tensor(step, tensor)?;
    let hash = store.caches.get_or_compute(reader.version, || {
        let (mut cursor, mut hasher) = (reader.create_cursor(), Xxh3Default::new());
        for block in split_into_blocks(0..cursor.element_count(), BLOCK_ELEMENTS) {
            task.check_cancelled()?;
            hasher.update(cursor.read_bytes(block).map_err(|error| reader.create_error(error))?);
        }
        Ok::<_, Error>(ContentHash(hasher.digest128()))
    })?;
    Ok(hash.0)
}

/// Returns the link of `input` after comparing its content with that of each candidate.
///
/// The link is unchanged if it is not a guess from statistics, if the input's values are missing
/// or unreadable, or if no candidate has the same content. The only error is a cancellation.
pub fn confirm_link(
    store: &Store,
    step: &Step,
    dataflow: &Dataflow,
    input: &InputLink,
    task: &TaskContext,
) -> Result<InputLink> {
    if input.is_exact || input.basis != LinkBasis::Statistics {
        return Ok(input.clone());
    }
    let hash_if_readable =
        |id: TensorId| match hash_content(store, step, step.table.get_tensor(id), task) {
            Err(Error::Cancelled) => Err(Error::Cancelled),
            result => Ok(result.ok()),
        };
    let guess = match input.source.get_variable() {
        Some(variable) => dataflow.get_variable(variable).saved_tensor,
        None => input.get_producer(),
    };
    let Some((tensor, guess)) = input.tensor.zip(guess) else { return Ok(input.clone()) };
    let Some(expected_hash) = hash_if_readable(tensor)? else { return Ok(input.clone()) };

    let (mut equal_tensors, mut has_unreadable_candidate) = (Vec::new(), false);
    for &candidate in [guess].iter().chain(dataflow.get_candidates(input)) {
        match hash_if_readable(candidate)? {
            Some(hash) if hash == expected_hash => {
                equal_tensors.push(step.table.get_tensor(candidate))
            }
            Some(_) => {}
            None => has_unreadable_candidate = true,
        }
    }
    let Some((&selected, others)) = equal_tensors.split_first() else { return Ok(input.clone()) };
    let is_exact = !has_unreadable_candidate
        && is_distinctive(selected)
        && others.iter().all(|other| other.shape != selected.shape);
    Ok(InputLink {
        source: dataflow.get_tensor_source(selected.id(), input.call),
        basis: LinkBasis::Content,
        is_exact,
        candidates: if is_exact { 0..0 } else { input.candidates.clone() },
        ..input.clone()
    })
}
