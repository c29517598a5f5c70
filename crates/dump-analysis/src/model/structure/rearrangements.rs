//! Guesses the links that pass through an operator which a hook did not record.
//!
//! msprobe omits operators that only rearrange elements, such as `expand` and `cat`. Their results
//! match no earlier fingerprint, but they keep the largest magnitude. That is too weak for a
//! verdict, and enough for a dotted line between two calls of one scope.

use dump_core::model::{Call, CallId, Tensor};
use dump_graph::{InputLink, LinkSource};
use foldhash::HashMap;

/// The latest call that produced each magnitude.
#[derive(Default)]
pub struct MagnitudeIndex {
    producers: HashMap<u64, CallId>,
}

impl MagnitudeIndex {
    pub fn add_outputs(&mut self, call: Call<'_>) {
        self.producers.extend(call.outputs().filter_map(compute_key).map(|key| (key, call.id())));
    }

    /// Returns the latest call that `input`, of `call`, may derive from, if it has no other source.
    pub fn find_producer(&self, call: Call<'_>, input: &InputLink) -> Option<CallId> {
        if input.source != LinkSource::Unknown {
            return None;
        }
        let tensor = call.inputs().find(|tensor| Some(tensor.id()) == input.tensor)?;
        self.producers.get(&compute_key(tensor)?).copied()
    }
}

/// A whole number, as in an index, a mask or a saturated activation, identifies nothing.
fn compute_key(tensor: Tensor<'_>) -> Option<u64> {
    let magnitude = tensor.stats.get_exact_max_magnitude()?;
    if magnitude.fract() == 0.0 { None } else { Some(magnitude.to_bits()) }
}
