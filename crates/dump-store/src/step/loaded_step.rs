//! The table of a step, with access to the directories of its calls.

use crate::directory::{OpenDirectory, TensorDirectory};
use crate::error::{Error, Result};
use crate::hash::compute_hash;
use crate::run::{Run, StepInfo};
use dump_core::model::{Call, CallTable, MergedCall, ShardTree, StepId, Tensor, TensorKey};
use dump_core::{FileError, ReadError, message};
use foldhash::HashMap;
use std::sync::{Arc, OnceLock};

/// The calls and tensors of a step. Loading one is cheap while its table is cached.
pub struct Step {
    pub id: StepId,
    pub run: Arc<Run>,
    pub info: StepInfo,
    pub table: Arc<CallTable>,
    /// Indexed by [`Call::part_index`]. A directory is opened when its first tensor is read.
    open_directories: Vec<OnceLock<Result<OpenDirectory, ReadError>>>,
    shards: Option<StepShards>,
    scaling: Option<StepScaling>,
}

/// What the tensors of a scaled step are computed from.
pub struct StepScaling {
    /// It has the same calls and tensors.
    pub original: Arc<Step>,
    pub factor: f64,
    /// By tensor: the power of `factor` that multiplies it.
    exponents: Vec<i32>,
}

impl StepScaling {
    pub(crate) fn get_factor(&self, tensor_index: usize) -> f64 {
        self.factor.powi(self.exponents[tensor_index])
    }
}

/// What the tensors of a merged step are computed from.
struct StepShards {
    /// Indexed by `ShardId::step_index`.
    steps: Vec<Arc<Step>>,
    /// By tensor of the merged step.
    trees: Vec<ShardTree>,
}

impl Step {
    pub(super) fn new(run: Arc<Run>, info: StepInfo, table: Arc<CallTable>) -> Self {
        let open_directories = info.segments.iter().map(|_| OnceLock::new()).collect();
        Self { id: info.id, run, info, table, open_directories, shards: None, scaling: None }
    }

    /// Creates a step whose tensors are merged from those of `steps`, with the id of the first.
    /// `version` must change whenever `calls` or one of `steps` does.
    pub fn merge(steps: &[Arc<Step>], calls: Vec<MergedCall>, version: u64) -> Self {
        let mut info = StepInfo { version, segments: Vec::new(), ..steps[0].info.clone() };
        let (mut first_part_indices, mut trees) = (HashMap::default(), Vec::new());
        let table = CallTable::from_calls(calls.into_iter().map(|merged| {
            let step = &steps[merged.step_index];
            let first_part_index =
                *first_part_indices.entry(merged.step_index).or_insert_with(|| {
                    info.segments.extend_from_slice(&step.info.segments);
                    info.segments.len() - step.info.segments.len()
                });
            let (records, call_trees): (Vec<_>, Vec<_>) = merged.tensors.into_iter().unzip();
            trees.extend(call_trees);
            let call = step.table.get_call(merged.call);
            (call, first_part_index + call.part_index(), records)
        }));
        let shards = Some(StepShards { steps: steps.to_vec(), trees });
        Self { shards, ..Self::new(steps[0].run.clone(), info, Arc::new(table)) }
    }

    /// Creates a step in which each tensor of `original` is multiplied by `factor` to the power of
    /// its entry in `exponents`.
    pub fn scale(original: Arc<Step>, factor: f64, exponents: Vec<i32>) -> Self {
        let version = compute_hash((original.info.version, factor.to_bits(), &exponents));
        let (run, info) = (original.run.clone(), StepInfo { version, ..original.info.clone() });
        let scaling = StepScaling { original, factor, exponents };
        let table = scaling.original.table.scale_statistics(|index| scaling.get_factor(index));
        Self { scaling: Some(scaling), ..Self::new(run, info, Arc::new(table)) }
    }

    pub fn get_scaling(&self) -> Option<&StepScaling> {
        self.scaling.as_ref()
    }

    /// Whether the values of `tensor` differ from those of the file that it names.
    pub(crate) fn is_derived(&self, tensor: Tensor<'_>) -> bool {
        self.is_merged()
            || self.get_scaling().is_some_and(|each| each.exponents[tensor.index()] != 0)
    }

    pub fn is_merged(&self) -> bool {
        self.shards.is_some()
    }

    /// Returns how `tensor` is computed and the steps that hold its shards, if this step is merged.
    pub(crate) fn find_shard_tree(&self, tensor: Tensor<'_>) -> Option<(&ShardTree, &[Arc<Step>])> {
        let shards = self.shards.as_ref()?;
        Some((&shards.trees[tensor.index()], &shards.steps))
    }

    /// Returns the first shard of a merged `tensor` with its step. Any other is its own shard.
    pub fn get_first_shard<'a>(&'a self, tensor: Tensor<'a>) -> (&'a Step, Tensor<'a>) {
        let Some((tree, steps)) = self.find_shard_tree(tensor) else { return (self, tensor) };
        let id = tree.get_first_shard();
        (&steps[id.step_index], steps[id.step_index].table.get_tensor(id.tensor))
    }

    /// Returns the step as if its dump held only statistics. An analysis of it reads no tensor.
    #[must_use]
    pub fn to_statistics_only(&self) -> Self {
        let mut info = self.info.clone();
        info.version = compute_hash((info.version, "statistics only"));
        Self::new(self.run.clone(), info, Arc::new(self.table.to_statistics_only()))
    }

    /// Returns the directory that contains the files of `call`.
    pub fn get_directory(&self, call: Call<'_>) -> &Arc<TensorDirectory> {
        &self.info.segments[call.part_index()].directory
    }

    pub(crate) fn open_directory(&self, call: Call<'_>) -> Result<&OpenDirectory, ReadError> {
        self.open_directories[call.part_index()]
            .get_or_init(|| self.get_directory(call).open())
            .as_ref()
            .map_err(ReadError::clone)
    }

    pub fn find_tensor(&self, key: TensorKey) -> Result<Tensor<'_>> {
        self.table.find_tensor(key).ok_or_else(|| {
            Error::NotFound(message!(
                "store.tensor_not_in_step",
                "step %{step} of run %{run} has no such tensor; select one from the step's table",
                step = self.id,
                run = self.run.name
            ))
        })
    }

    /// Returns the first error of the file that contains the values of `tensor`.
    pub fn find_file_error(&self, tensor: Tensor<'_>) -> Option<FileError> {
        if !tensor.has_values() {
            return None;
        }
        let segment = &self.info.segments[tensor.call().part_index()];
        let errors = &segment.summary.as_ref()?.errors;
        let (file_name, error) = errors.iter().find(|(file_name, _)| file_name == tensor.file())?;
        Some(segment.directory.create_file_error(file_name, error.clone()))
    }
}
