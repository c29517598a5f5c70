//! Streams the rows of statistics of a volume, in memory that does not grow with its size.

use crate::export::{CHUNK_ROWS, ExportError, StepTensor, csv, json_lines, parquet};
use crate::status::{Assessed, Status};
use crate::step_filter::StepFilter;
use crate::step_queries::selection::select_tensors;
use crate::volume::IndexedVolume;
use dump_analysis::tensor_rows::build_tensor_row;
use dump_api::{StepId, TableQuery, TensorRow};
use dump_core::model::{StatsFrom, Tensor};
use dump_graph::StepStructure;
use dump_store::{Error, Result, Run, Step, Store, TaskContext};
use itertools::Itertools;
use rayon::prelude::*;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

/// The rows that one thread exports at a time, and so the size of a Parquet row group.
const GROUP_ROWS: usize = 1 << 15;
/// The memory of one row: its record in a table, and its text in the widest format.
const ROW_BYTES: u64 = 1280;

/// A step, and the indices of its tensors that match the filter.
type SelectedStep = (Step, Arc<Vec<u32>>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowExportFormat {
    /// One object on each line. Only this format has the phase, layer and gain.
    JsonLines,
    Csv,
    Parquet,
}

/// The tensors of a volume that match a filter, ordered by run, rank and iteration. Each method
/// that reads them reports how many matched.
pub struct TensorQuery<'a> {
    store: &'a Store,
    volume: &'a IndexedVolume,
    filter: Option<TableQuery>,
    steps: StepFilter,
}

impl<'a> TensorQuery<'a> {
    pub(crate) fn new(
        store: &'a Store,
        volume: &'a IndexedVolume,
        filter: Option<TableQuery>,
    ) -> Self {
        Self { store, volume, filter, steps: StepFilter::default() }
    }

    /// Limits the query to `steps`. The others are not loaded.
    #[must_use]
    pub fn select_steps(self, steps: StepFilter) -> Self {
        Self { steps, ..self }
    }

    /// Passes the rows to `visit`, in chunks that each belong to one step.
    pub fn for_each_chunk<E: From<Error>>(
        &self,
        task: &TaskContext,
        mut visit: impl FnMut(RowChunk<'_>) -> Result<(), E>,
    ) -> Result<Assessed<usize>, E> {
        self.for_each_step_batch(task, |steps| {
            for (step, selected) in steps {
                for (chunk_index, indices) in selected.chunks(CHUNK_ROWS).enumerate() {
                    let is_first_of_step = chunk_index == 0;
                    visit(RowChunk { store: self.store, step, indices, is_first_of_step })?;
                }
            }
            Ok(())
        })
    }

    pub fn export(
        &self,
        format: RowExportFormat,
        mut output: impl Write + Send,
        task: &TaskContext,
    ) -> Result<Assessed<usize>, ExportError> {
        match format {
            RowExportFormat::JsonLines => self.export_groups(
                task,
                |rows| json_lines::encode_rows(self.store, rows),
                |bytes| output.write_all(&bytes),
            ),
            RowExportFormat::Csv => {
                csv::write_header::<StepTensor<'_>>(&mut output)?;
                self.export_groups(
                    task,
                    |rows| Ok(csv::encode_records(rows)),
                    |bytes| output.write_all(&bytes),
                )
            }
            RowExportFormat::Parquet => {
                let mut file = parquet::create_file(output)?;
                let encoder = parquet::RowGroupEncoder::new(&file);
                let match_count = self.export_groups(
                    task,
                    |rows| encoder.encode_rows(rows),
                    |row_group| parquet::append_row_group(&mut file, row_group),
                )?;
                parquet::close_file(file)?;
                Ok(match_count)
            }
        }
    }

    /// Encodes groups of consecutive rows in parallel, and writes them in order.
    pub fn export_groups<T: Send>(
        &self,
        task: &TaskContext,
        encode: impl Fn(&[StepTensor<'_>]) -> io::Result<T> + Sync,
        mut write: impl FnMut(T) -> io::Result<()>,
    ) -> Result<Assessed<usize>, ExportError> {
        let group_count = self.count_concurrent_groups();
        self.for_each_step_batch(task, |steps| {
            let rows = steps.iter().flat_map(|(step, indices)| {
                iter_readable(step, indices).map(move |tensor| StepTensor { step, tensor })
            });
            for rows in &rows.chunks(group_count * GROUP_ROWS) {
                let rows = rows.collect_vec();
                let group_size = rows.len().div_ceil(group_count).max(CHUNK_ROWS);
                for group in rows.par_chunks(group_size).map(&encode).collect::<Vec<_>>() {
                    write(group?)?;
                }
            }
            Ok(())
        })
    }

    fn count_concurrent_groups(&self) -> usize {
        let affordable = self.store.caches.working_memory_bytes / (GROUP_ROWS as u64 * ROW_BYTES);
        (affordable as usize).clamp(1, rayon::current_num_threads())
    }

    /// Loads consecutive steps in parallel, as many as fill the concurrent groups, and passes them
    /// to `visit`.
    fn for_each_step_batch<E: From<Error>>(
        &self,
        task: &TaskContext,
        mut visit: impl FnMut(&[SelectedStep]) -> Result<(), E>,
    ) -> Result<Assessed<usize>, E> {
        let task = task.to_single_pass();
        let max_row_count = (self.count_concurrent_groups() * GROUP_ROWS) as u64;
        let mut match_count = 0;
        for run in self.volume.runs() {
            let infos = run.get_steps();
            let infos = infos
                .iter()
                .filter(|info| info.counts.tensors > 0 && self.steps.matches(&run.name, info.id));
            let mut infos =
                infos.sorted_by_key(|info| (info.id.rank, info.id.iteration)).peekable();
            while let Some(first) = infos.next() {
                task.check_cancelled()?;
                let (mut ids, mut row_count) = (Vec::new(), first.counts.tensors);
                while let Some(info) =
                    infos.next_if(|info| row_count + info.counts.tensors <= max_row_count)
                {
                    row_count += info.counts.tensors;
                    ids.push(info.id);
                }
                // Steps often share a table or a graph file, which workers would each build anew.
                let mut steps = vec![self.load_step(run, first.id, &task)?];
                let others = ids.into_par_iter().map(|id| self.load_step(run, id, &task));
                steps.extend(others.collect::<Result<Vec<_>>>()?);
                match_count += steps.iter().map(|(_, indices)| indices.len()).sum::<usize>();
                visit(&steps)?;
            }
        }
        Ok(Assessed {
            report: match_count,
            status: Status::from_errors(&self.volume.list_errors()),
        })
    }

    fn load_step(&self, run: &Arc<Run>, id: StepId, task: &TaskContext) -> Result<SelectedStep> {
        let step = self.store.steps.load_step(run, id, task)?;
        let indices = self.select_tensors(&step)?;
        Ok((step, indices))
    }

    fn select_tensors(&self, step: &Step) -> Result<Arc<Vec<u32>>> {
        let Some(filter) = &self.filter else {
            return Ok(Arc::new((0..step.table.records().len() as u32).collect()));
        };
        select_tensors(self.store, &step.table, &StepStructure::load(self.store, step), filter)
    }
}

fn iter_readable<'a>(step: &'a Step, indices: &[u32]) -> impl Iterator<Item = Tensor<'a>> {
    let tensors = indices.iter().map(|&index| step.table.get_tensor_by_index(index as usize));
    tensors.filter(|tensor| tensor.stats_from != StatsFrom::Unreadable)
}

/// Consecutive rows of one step. A tensor whose file is unreadable has no row.
pub struct RowChunk<'a> {
    store: &'a Store,
    step: &'a Step,
    indices: &'a [u32],
    pub is_first_of_step: bool,
}

impl RowChunk<'_> {
    pub fn run_name(&self) -> &str {
        &self.step.run.name
    }

    pub fn step_id(&self) -> StepId {
        self.step.id
    }

    pub fn iter_rows(&self) -> impl Iterator<Item = TensorRow> {
        let structure = StepStructure::load(self.store, self.step);
        iter_readable(self.step, self.indices)
            .map(move |tensor| build_tensor_row(self.step, &structure, tensor))
    }

    /// Iterates over the path of each row's file, or `None` if the dump has no values for it.
    pub fn iter_value_paths(&self) -> impl Iterator<Item = Option<PathBuf>> {
        iter_readable(self.step, self.indices).map(|tensor| {
            if !tensor.has_values() {
                return None;
            }
            Some(self.step.get_directory(tensor.call()).path().join(tensor.file()))
        })
    }
}
