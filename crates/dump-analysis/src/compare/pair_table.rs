//! The classified pairs of one step, as rows.

use super::classification::{AccumulatedError, PairClassification};
use super::finding::StepTrace;
use super::measurement::{TensorDifference, build_metrics};
use super::sides::{Side, Sides};
use crate::tensor_rows::build_location;
use dump_api::{ComparedBy, Float, PairRow, PairVerdict, TensorLocation};
use dump_core::FileError;
use dump_core::model::{Call, CallId, Io, Tensor, TensorId};
use dump_graph::{StepGraph, StepStructure};
use dump_store::{MemorySize, Step, Store};
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

/// An estimate of the heap memory of one pair: its shapes and its worst element.
const PAIR_HEAP_BYTES: usize = 96;

/// A tensor and its counterpart. One of the two may be missing.
pub struct ClassifiedPair {
    pub ids: Sides<Option<TensorId>>,
    pub difference: TensorDifference,
    pub classification: PairClassification,
}

impl ClassifiedPair {
    pub fn from_unmatched_tensor(side: Side, tensor: Tensor<'_>) -> Self {
        let mut tensors = Sides::new(None, None);
        tensors[side] = Some(tensor);
        let verdicts = Sides::new(PairVerdict::TargetOnly, PairVerdict::ReferenceOnly);
        Self {
            ids: tensors.map(|tensor| tensor.map(Tensor::id)),
            difference: TensorDifference::from_records(tensors),
            classification: PairClassification::from_verdict(verdicts[side]),
        }
    }

    pub fn get_verdict(&self) -> PairVerdict {
        self.classification.verdict
    }

    /// Returns the relative L2 error, unless the pair is unmeasured or skipped.
    pub fn get_measured_error(&self) -> Option<f64> {
        if self.difference.compared_by == ComparedBy::Nothing
            || self.get_verdict() == PairVerdict::Skipped
        {
            return None;
        }
        Some(self.difference.error.l2)
    }
}

/// A call of the target that sends or receives data.
pub struct CommunicationCall {
    pub id: CallId,
    pub sends_inputs: bool,
    pub is_collective: bool,
    pub is_fused: bool,
}

/// The cached result of comparing a pair of steps.
#[derive(Default)]
pub struct StepResult {
    /// The target's tensors in execution order, followed by the reference's unmatched ones.
    pub pairs: Vec<ClassifiedPair>,
    /// The matched ones, in execution order.
    pub communication_calls: Vec<CommunicationCall>,
    pub errors: Vec<FileError>,
    /// The numbers of calls that the options include.
    pub call_counts: Sides<u64>,
    /// The number of matched calls of which at least one tensor was measured.
    pub measured_call_count: u64,
    /// The rules of the user's map that apply to a call of the target.
    pub applied_rules: BTreeSet<String>,
    pub trace: StepTrace,
    pub accumulated: AccumulatedError,
}

impl MemorySize for StepResult {
    fn memory_bytes(&self) -> usize {
        let links = self.trace.finding.iter().flat_map(|finding| finding.links.iter());
        self.pairs.capacity() * (size_of::<ClassifiedPair>() + PAIR_HEAP_BYTES)
            + size_of_val(&*self.communication_calls)
            + links.map(|links| links.memory_bytes()).sum::<usize>()
            + self.accumulated.memory_bytes()
    }
}

/// A [`StepResult`] with the steps that its ids refer to. `row` is an index into its pairs.
pub struct PairTable {
    pub steps: Sides<Option<Arc<Step>>>,
    pub result: Arc<StepResult>,
    structures: Sides<Option<Arc<StepStructure>>>,
}

impl PairTable {
    pub fn new(store: &Store, steps: Sides<Option<Arc<Step>>>, result: Arc<StepResult>) -> Self {
        let structures =
            steps.as_ref().map(|step| Some(StepStructure::load(store, step.as_ref()?)));
        Self { steps, result, structures }
    }

    /// Returns the graphs of both steps, or `None` if one step is missing. This reads no file.
    pub fn create_graphs<'a>(&self, store: &'a Store) -> Option<Sides<StepGraph<'a>>> {
        Some(self.steps.clone().transpose()?.map(|step| StepGraph::new(store, step)))
    }

    pub fn has_both_steps(&self) -> bool {
        self.steps.iter().all(Option::is_some)
    }

    pub fn get_rows(&self) -> Range<usize> {
        0..self.result.pairs.len()
    }

    pub fn get_pair(&self, row: usize) -> &ClassifiedPair {
        &self.result.pairs[row]
    }

    pub fn find_tensor(&self, row: usize, side: Side) -> Option<Tensor<'_>> {
        Some(self.steps[side].as_ref()?.table.get_tensor(self.get_pair(row).ids[side]?))
    }

    /// Returns `None` for an unmatched tensor.
    pub fn find_both_tensors(&self, row: usize) -> Option<Sides<Tensor<'_>>> {
        Sides::from_fn(|side| self.find_tensor(row, side)).transpose()
    }

    /// Returns the target, unless only the reference has a tensor in `row`.
    fn get_primary_side(&self, row: usize) -> Side {
        if self.get_pair(row).ids.target.is_some() { Side::Target } else { Side::Reference }
    }

    /// Returns the step of [`Self::get_tensor`].
    pub fn get_step(&self, row: usize) -> &Step {
        self.steps[self.get_primary_side(row)].as_ref().expect("a row has a tensor on one side")
    }

    /// Returns the structure of [`Self::get_step`].
    pub fn get_structure(&self, row: usize) -> &StepStructure {
        self.structures[self.get_primary_side(row)]
            .as_ref()
            .expect("a row has a tensor on one side")
    }

    /// Returns the target's tensor, or the reference's if the target has none.
    pub fn get_tensor(&self, row: usize) -> Tensor<'_> {
        self.find_tensor(row, self.get_primary_side(row)).expect("a row has a tensor on one side")
    }

    pub fn get_call(&self, row: usize) -> Call<'_> {
        self.get_tensor(row).call()
    }

    pub fn is_input(&self, row: usize) -> bool {
        self.get_tensor(row).io == Io::Input
    }

    pub fn get_location(&self, row: usize) -> TensorLocation {
        build_location(self.get_step(row), self.get_structure(row), self.get_tensor(row))
    }

    /// Returns the location of the reference's tensor, if `row` has a tensor on both sides.
    fn find_counterpart_location(&self, row: usize) -> Option<TensorLocation> {
        let (step, structure) =
            (self.steps.reference.as_ref()?, self.structures.reference.as_ref()?);
        Some(build_location(step, structure, self.find_both_tensors(row)?.reference))
    }

    /// Takes logarithmic time for the target, and linear time for the reference.
    pub fn find_row(&self, side: Side, tensor: TensorId) -> Option<usize> {
        let pairs = &self.result.pairs;
        if side == Side::Reference {
            return pairs.iter().position(|pair| pair.ids.reference == Some(tensor));
        }
        let row = pairs.partition_point(|pair| pair.ids.target.is_some_and(|id| id < tensor));
        if pairs.get(row)?.ids.target == Some(tensor) { Some(row) } else { None }
    }

    /// Returns the row of the step's first divergence.
    pub fn find_divergence_row(&self) -> Option<usize> {
        match &self.result.trace.finding {
            Some(finding) if finding.is_decided => self.find_row(Side::Target, finding.tensor),
            _ => None,
        }
    }

    /// Returns the counterpart of `tensor`, which is on `side`.
    pub fn find_counterpart(&self, side: Side, tensor: TensorId) -> Option<Tensor<'_>> {
        self.find_tensor(self.find_row(side, tensor)?, side.opposite())
    }

    /// Returns the target's call of `row` if it sends or receives data.
    pub fn find_communication_call(&self, row: usize) -> Option<&CommunicationCall> {
        let (calls, id) =
            (&self.result.communication_calls, self.find_tensor(row, Side::Target)?.call().id());
        Some(&calls[calls.binary_search_by_key(&id, |call| call.id).ok()?])
    }

    /// Returns the rows of the call that `row` belongs to.
    pub fn get_call_rows(&self, row: usize) -> Range<usize> {
        let get_call = |row: usize| (self.get_primary_side(row), self.get_call(row).id());
        let is_same_call = |&other: &usize| get_call(other) == get_call(row);
        let before_count = (0..row).rev().take_while(is_same_call).count();
        let remaining_count = (row..self.get_rows().end).take_while(is_same_call).count();
        row - before_count..row + remaining_count
    }

    pub fn build_row(&self, row: usize) -> PairRow {
        let pair @ ClassifiedPair { difference, classification, .. } = self.get_pair(row);
        PairRow {
            location: self.get_location(row),
            reference: self.find_counterpart_location(row),
            order: row as u64,
            verdict: classification.verdict,
            dtype: difference.dtypes.target,
            reference_dtype: difference.dtypes.reference,
            shape: difference.shapes.target.clone(),
            reference_shape: difference.shapes.reference.clone(),
            error: pair.get_measured_error().map(Float),
            error_bound: classification.error_bound.map(|bound| Float(bound.into())),
            added_error: classification.added_error.map(|error| Float(error.into())),
            metrics: build_metrics(difference),
        }
    }
}
