//! Copies one tensor: its name, its values and its statistics.

use crate::error::{Error, Result};
use crate::step::Step;
use crate::store::Store;
use crate::task::TaskContext;
use crate::tensor_reader::TensorReader;
use crate::writer::{DirectoryWriter, StatisticsRow, TensorLabel};
use dump_core::config::{DumpConfig, StatisticCategory};
use dump_core::model::{CallTable, Io, StatsFrom, Tensor};
use dump_core::names::{self, CallName, TensorName};
use dump_core::values::{READ_BLOCK_ELEMENTS, split_into_blocks};
use dump_core::{DType, ReadError};
use md5::{Digest, Md5};
use sha1::Sha1;

const HOST_FORMAT: &str = "DefaultFormat";

/// The columns that reported statistics can have, in the order of MindSpore up to 2.2.
const REPORTED_COLUMNS: [StatisticCategory; 12] = {
    use StatisticCategory::*;
    [Max, Min, Avg, L2Norm, Count, Negative, Positive, Nan, NegInf, PosInf, Zero, Md5]
};

/// Copies the tensors of one step.
pub struct TensorCopier<'a> {
    pub store: &'a Store,
    pub step: &'a Step,
    /// `None` copies the values and statistics that the dump has.
    pub config: Option<&'a DumpConfig>,
    /// The timestamp of the step's first tensor, if the dump has none.
    pub start_time_us: u64,
    /// The result of [`assign_slots`].
    pub slots: Vec<u32>,
    pub task: &'a TaskContext,
}

impl TensorCopier<'_> {
    fn writes_values(&self, tensor: Tensor<'_>) -> bool {
        tensor.has_values() && self.config.is_none_or(|config| config.saved_data.has_tensors())
    }

    fn writes_row(&self, tensor: Tensor<'_>) -> bool {
        self.config.map_or(!tensor.has_values(), |config| config.saved_data.has_statistics())
    }

    pub fn is_selected(&self, tensor: Tensor<'_>) -> bool {
        self.writes_values(tensor) || self.writes_row(tensor)
    }

    /// Returns the columns of `statistic.csv`: those in the config, or all that the dump reports.
    pub fn select_columns(&self, tensors: &[Tensor<'_>]) -> Vec<StatisticCategory> {
        if let Some(config) = self.config {
            return config.categories.clone();
        }
        let is_reported = |column: &StatisticCategory| {
            tensors.iter().any(|&tensor| {
                !tensor.has_values() && get_reported_row(tensor).format_cell(*column).is_some()
            })
        };
        REPORTED_COLUMNS.into_iter().filter(is_reported).collect()
    }

    /// Writes the tensor's file and returns its statistics row, each if the config selects it.
    pub fn copy_tensor(
        &self,
        tensor: Tensor<'_>,
        writer: &DirectoryWriter<'_>,
    ) -> Result<Option<StatisticsRow>> {
        self.task.check_cancelled()?;
        if !tensor.has_values() {
            return Ok(if self.writes_row(tensor) { Some(get_reported_row(tensor)) } else { None });
        }
        let reader = self.store.tensors.open_tensor(self.step, tensor)?;
        let mut row = None;
        if self.writes_row(tensor) {
            row = Some(
                self.compute_row(tensor, &reader).map_err(|error| reader.create_error(error))?,
            );
        }
        if self.writes_values(tensor) {
            self.write_values(tensor, &reader, writer).map_err(|error| match error {
                Error::Unreadable(error) => reader.create_error(error.error),
                other => other,
            })?;
        }
        self.task.progress.tensor_count.add(1);
        Ok(row)
    }

    pub fn create_label<'t>(&self, tensor: Tensor<'t>) -> TensorLabel<'t> {
        let call = CallName {
            op_type: tensor.call().op_type(),
            op_name: tensor.call().op_name(),
            task: tensor.task.unwrap_or(0),
            stream: tensor.stream,
            timestamp_us: tensor.timestamp_us.unwrap_or(self.start_time_us + tensor.index() as u64),
        };
        let format = tensor.format().or(Some(HOST_FORMAT));
        TensorLabel { call, io: tensor.io, slot: self.slots[tensor.index()], format, dtype: None }
    }

    fn write_values(
        &self,
        tensor: Tensor<'_>,
        reader: &TensorReader,
        writer: &DirectoryWriter<'_>,
    ) -> Result<()> {
        let mut label = self.create_label(tensor);
        let layout = &reader.layout;
        let source = self
            .step
            .open_directory(tensor.call())
            .ok()
            .and_then(|directory| directory.identify_file(tensor.file().to_owned()));
        let stem = source
            .as_ref()
            .and_then(|file| names::strip_extension(file.as_dump_file().name, "npy"));
        let operator_dtype = tensor.declared_dtype.or(tensor.dtype).unwrap_or(layout.dtype);
        // A MindSpore file name is preserved, unless it would omit a dtype that is stored widened.
        label.dtype = match stem.and_then(|stem| Some((stem, TensorName::parse(stem)?))) {
            Some((stem, TensorName { dtype: Some(_), shape: None, .. })) => stem.rsplit('.').next(),
            Some((_, TensorName { format: Some(_), .. })) if operator_dtype != DType::BFloat16 => {
                None
            }
            _ => Some(operator_dtype.name()),
        };
        // The cursor converts to host order. Row-major data is not converted, so keeps its format.
        if !layout.is_row_major() {
            label.format = Some(HOST_FORMAT);
        }
        writer.write_tensor(&label, reader.create_cursor(), &layout.shape)
    }

    fn compute_row(
        &self,
        tensor: Tensor<'_>,
        reader: &TensorReader,
    ) -> Result<StatisticsRow, ReadError> {
        let layout = &reader.layout;
        let stats = match tensor.stats_from {
            StatsFrom::Computed => tensor.stats,
            _ => reader.compute_stats(self.task)?,
        };
        let mut md5 = None;
        let mut sha1 = None;
        if let Some(config) = self.config {
            if config.categories.contains(&StatisticCategory::Md5) {
                md5 = Some(compute_digest::<Md5>(reader)?);
            }
            if config.categories.contains(&StatisticCategory::Sha1) {
                sha1 = Some(compute_digest::<Sha1>(reader)?);
            }
        }
        Ok(StatisticsRow {
            dtype: Some(layout.dtype),
            shape: Some(layout.shape.clone()),
            bytes: layout.byte_count(),
            stats,
            is_computed: true,
            md5,
            sha1,
        })
    }
}

/// Returns the row of a tensor that has statistics but no values.
fn get_reported_row(tensor: Tensor<'_>) -> StatisticsRow {
    // msprobe writes a CRC-32 where MindSpore writes an MD5, and the length distinguishes them.
    let md5 =
        tensor.checksum().and_then(|sum| sum.strip_prefix("md5:").or(sum.strip_prefix("crc32:")));
    let (dtype, bytes, stats) = (tensor.dtype, tensor.byte_count, tensor.stats);
    StatisticsRow {
        dtype,
        shape: tensor.shape(),
        bytes,
        stats,
        md5: md5.map(str::to_owned),
        sha1: tensor.checksum().and_then(|sum| sum.strip_prefix("sha1:")).map(str::to_owned),
        is_computed: false,
    }
}

/// Returns the output slot of each tensor. MindSpore has one tensor per slot, so the items of a
/// list get consecutive slots and shift the later ones.
pub fn assign_slots(table: &CallTable) -> Vec<u32> {
    let mut slots = Vec::new();
    for call in table.calls() {
        let mut previous: Option<(Io, u32)> = None;
        for tensor in call.tensors() {
            let slot = match previous {
                Some((io, slot)) if io == tensor.io => tensor.slot.max(slot.saturating_add(1)),
                _ => tensor.slot,
            };
            previous = Some((tensor.io, slot));
            slots.push(slot);
        }
    }
    slots
}

fn compute_digest<D: Digest>(reader: &TensorReader) -> Result<String, ReadError> {
    let (mut cursor, mut digest) = (reader.create_cursor(), D::new());
    for block in split_into_blocks(0..cursor.element_count(), 8 * READ_BLOCK_ELEMENTS) {
        digest.update(cursor.read_bytes(block)?);
    }
    Ok(digest.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}
