//! Finds the tensors of the reference whose signatures are close to a given one.

use super::context::MatchContext;
use crate::compare::measurement::TensorSignature;
use crate::compare::sides::Side;
use dump_core::model::TensorId;

/// The number of neighbors by norm, in each direction, that a query examines.
const SEARCH_RADIUS: usize = 128;
/// The distance of two signatures over the relative error of their tensors. A random error moves
/// the sum by about its own norm, and this allows for four standard deviations.
const DISTANCE_PER_ERROR: f64 = 5.0;

struct Entry {
    element_count: Option<u64>,
    norm: f64,
    signature: TensorSignature,
    tensor: TensorId,
}

pub struct ValueIndex {
    /// Sorted by element count and norm.
    entries: Vec<Entry>,
}

impl ValueIndex {
    /// Indexes the distinctive results of the reference, and its inputs that repeat no result.
    pub fn new(context: &MatchContext<'_>) -> Self {
        const SIDE: Side = Side::Reference;
        let links = context.get_links(SIDE);
        let mut entries = Vec::new();
        for call in context.iter_calls(SIDE) {
            let info = context.get_info(SIDE, call);
            for tensor in context.graphs[SIDE].get_call(call).tensors() {
                let signature = context.meter.load_signature(SIDE, tensor);
                let is_external =
                    info.is_read(tensor) && links.find_producer(tensor.id()).is_none();
                if (is_external || info.is_result(tensor))
                    && signature.is_distinctive()
                    && let Some(norm) = signature.estimate_norm()
                {
                    let element_count = signature.element_count;
                    entries.push(Entry { element_count, norm, signature, tensor: tensor.id() });
                }
            }
        }
        entries.sort_by_key(|entry| (entry.element_count, entry.norm.to_bits()));
        Self { entries }
    }

    /// Returns the tensors that may be within the relative error `max_error` of the one that has
    /// `signature`, each with the distance of its signature.
    pub fn find_neighbors(
        &self,
        signature: TensorSignature,
        max_error: f64,
    ) -> Vec<(f64, TensorId)> {
        let Some(norm) = signature.estimate_norm() else { return Vec::new() };
        let key = (signature.element_count, norm.to_bits());
        let (smaller, larger) = self.entries.split_at(
            self.entries.partition_point(|entry| (entry.element_count, entry.norm.to_bits()) < key),
        );
        let is_close = |entry: &&Entry| {
            entry.element_count == signature.element_count
                && (entry.norm - norm).abs() <= max_error * entry.norm.max(norm)
        };
        let below = smaller.iter().rev().take(SEARCH_RADIUS).take_while(is_close);
        let above = larger.iter().take(SEARCH_RADIUS).take_while(is_close);
        let neighbors = below
            .chain(above)
            .map(|entry| (signature.compute_distance(entry.signature), entry.tensor));
        neighbors.filter(|&(distance, _)| distance <= DISTANCE_PER_ERROR * max_error).collect()
    }
}
