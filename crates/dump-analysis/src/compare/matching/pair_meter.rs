//! Measures candidate pairs for the matcher, and caches the signature of each tensor.

use super::alignment::Candidate;
use super::call_pair::TensorPair;
use super::tensors::match_tensors;
use crate::compare::calls::{CallInfo, GraphPair, get_calls};
use crate::compare::measurement::{
    TensorDifference, TensorSignature, load_signature, measure_difference,
    measure_permuted_difference,
};
use crate::compare::sides::{Side, Sides};
use dump_core::FileError;
use dump_core::model::{CallId, Io, Tensor};
use dump_core::values::Tolerance;
use dump_ops::Function;
use dump_store::{Error, TaskContext};
use parking_lot::Mutex;
use std::sync::OnceLock;

/// The least distance that one tensor contributes to a cost, so that the product is not zero.
const MIN_DISTANCE: f64 = 1e-6;
/// Operands are commuted if swapping them reduces their distance to this fraction.
const MAX_COMMUTED_DISTANCE_RATIO: f64 = 0.02;

pub struct PairMeter<'a> {
    graphs: GraphPair<'a>,
    tolerance: Tolerance,
    task: &'a TaskContext,
    /// By tensor.
    signatures: Sides<Vec<OnceLock<TensorSignature>>>,
    errors: Mutex<Vec<FileError>>,
}

impl<'a> PairMeter<'a> {
    pub fn new(graphs: GraphPair<'a>, tolerance: Tolerance, task: &'a TaskContext) -> Self {
        let signatures =
            graphs.map(|graph| vec![OnceLock::new(); graph.step().table.records().len()]);
        Self { graphs, tolerance, task, signatures, errors: Mutex::default() }
    }

    /// Returns the errors of the unreadable files so far, sorted by path.
    pub fn list_errors(&self) -> Vec<FileError> {
        let mut errors = self.errors.lock().clone();
        errors.sort_by(|left, right| left.file.cmp(&right.file));
        errors
    }

    /// The pair is left unmeasured if a file is unreadable or the task is cancelled.
    pub fn measure_tensors(&self, tensors: Sides<Tensor<'_>>) -> TensorPair {
        let measure = |()| measure_difference(self.graphs, tensors, self.tolerance, self.task);
        let difference = self.task.check_cancelled().and_then(measure).unwrap_or_else(|error| {
            if let Error::Unreadable(error) = error {
                self.errors.lock().push(error);
            }
            TensorDifference::from_records(tensors.map(Some))
        });
        for side in Side::BOTH {
            let signature = difference.signatures[side];
            if signature.estimate_norm().is_some() {
                _ = self.signatures[side][tensors[side].index()].set(signature);
            }
        }
        TensorPair { ids: tensors.map(Tensor::id), difference }
    }

    /// Measures `pair` with its axes permuted, and returns whichever of the two has less error.
    pub fn try_permutations(&self, pair: TensorPair) -> TensorPair {
        let tensors = Sides::from_fn(|side| self.graphs[side].get_tensor(pair.ids[side]));
        match measure_permuted_difference(self.graphs, tensors, self.tolerance, self.task) {
            Ok(Some(difference)) if difference.error.l2 < pair.difference.error.l2 => {
                TensorPair { ids: pair.ids, difference }
            }
            _ => pair,
        }
    }

    /// Loads the signatures of all tensors of `call`, and describes its first output.
    pub fn describe_candidate(&self, side: Side, call: CallId) -> Candidate {
        let call = self.graphs[side].get_call(call);
        // The caller is parallel and the cost function is not, so the files are read here.
        for tensor in call.tensors() {
            self.load_signature(side, tensor);
        }
        let first = call.outputs().chain(call.inputs()).next();
        let signature = first.map(|tensor| self.load_signature(side, tensor)).unwrap_or_default();
        Candidate {
            element_count: signature.element_count,
            norm: signature.estimate_norm().unwrap_or_default(),
        }
    }

    /// Returns the geometric mean of the tensors' distances, so that one equal input lowers the
    /// cost even if another input and the output differ. Returns `None` if output sizes differ.
    pub fn compute_cost(&self, calls: Sides<CallId>, info: &CallInfo) -> Option<f64> {
        let (mut product, mut factor_count) = (1.0f64, 0.0);
        let mut pairs = match_tensors(get_calls(self.graphs, calls), info.is_backward_hook);
        self.commute_operands(&mut pairs, info);
        for tensors in pairs {
            let signatures = self.load_signatures(tensors);
            let counts = signatures.map(|signature| signature.element_count);
            if tensors.target.io == Io::Output && counts.are_known_to_differ() {
                return None;
            }
            let distance = signatures.target.compute_distance(signatures.reference);
            // Most calls of an operator have equal attributes, so those are no evidence.
            if distance > 0.0 || !info.is_attribute(tensors.target) {
                product = (product * distance.max(MIN_DISTANCE)).max(f64::MIN_POSITIVE);
                factor_count += 1.0;
            }
        }
        if factor_count > 0.0 { Some(product.powf(1.0 / factor_count)) } else { None }
    }

    /// Swaps the reference's first two tensors in `pairs` if they are the operands of a sum or a
    /// product, and the sides list them in different orders. Returns whether it did.
    pub fn commute_operands(&self, pairs: &mut [Sides<Tensor<'_>>], info: &CallInfo) -> bool {
        use Function::{Addition, Multiplication, VariadicSum};
        let [first, second, ..] = pairs else { return false };
        if !matches!(info.operator.function(), Addition | Multiplication | VariadicSum)
            || info.operator.is_gradient()
            || !(info.is_read(first.target) && info.is_read(second.target))
        {
            return false;
        }
        let [left, right] = [*first, *second].map(|tensors| self.load_signatures(tensors));
        let compute_distance = |target: Sides<TensorSignature>,
                                reference: Sides<TensorSignature>| {
            target.target.compute_distance(reference.reference)
        };
        let in_order = compute_distance(left, left).min(compute_distance(right, right));
        let swapped = compute_distance(left, right).min(compute_distance(right, left));
        let is_commuted = swapped < MAX_COMMUTED_DISTANCE_RATIO * in_order;
        if is_commuted {
            std::mem::swap(&mut first.reference, &mut second.reference);
        }
        is_commuted
    }

    /// Whether the distance between each output and its counterpart is below `limit`.
    pub fn are_outputs_within(&self, calls: Sides<CallId>, info: &CallInfo, limit: f64) -> bool {
        let pairs = match_tensors(get_calls(self.graphs, calls), info.is_backward_hook);
        pairs.into_iter().filter(|tensors| tensors.target.io == Io::Output).all(|tensors| {
            let signatures = self.load_signatures(tensors);
            signatures.target.compute_distance(signatures.reference) < limit
        })
    }

    fn load_signatures(&self, tensors: Sides<Tensor<'_>>) -> Sides<TensorSignature> {
        Sides::from_fn(|side| self.load_signature(side, tensors[side]))
    }

    /// Reads the file of `tensor`, unless it has been measured. An unreadable one has no numbers.
    pub fn load_signature(&self, side: Side, tensor: Tensor<'_>) -> TensorSignature {
        *self.signatures[side][tensor.index()].get_or_init(|| {
            load_signature(self.graphs[side], tensor, self.task).unwrap_or_default()
        })
    }
}
