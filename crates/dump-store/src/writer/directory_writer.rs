//! Writes the files of one tensor directory.

use super::label::{TensorLabel, sanitize_name};
use super::new_file::{FileCreator, NewFile};
use super::statistic_csv::{StatisticsRow, format_header};
use crate::error::{Error, Result};
use crate::hash::compute_stable_hash;
use crate::task::TaskContext;
use dump_core::config::StatisticCategory;
use dump_core::model::ExtractionMetadata;
use dump_core::names::FileNameMapping;
use dump_core::values::Cursor;
use dump_core::{FileError, ReadError};
use dump_formats::npy;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::path::PathBuf;

const MAX_FILE_NAME_BYTES: usize = 255;
/// MindSpore replaces a longer name with a numeric alias below this limit.
const ALIAS_LIMIT: u64 = 1 << 31;
const STATISTIC_FILE: &str = "statistic.csv";

/// Writes one tensor directory. Its `mapping.csv`, `statistic.csv` and extraction metadata become
/// visible when it is finished.
pub struct DirectoryWriter<'a> {
    files: &'a FileCreator,
    task: &'a TaskContext,
    path: PathBuf,
    /// The original file name of each alias.
    mapping: Mutex<BTreeMap<u64, String>>,
    statistic_file: Option<(NewFile, Vec<StatisticCategory>)>,
    metadata: Option<NewFile>,
}

impl<'a> DirectoryWriter<'a> {
    pub(super) fn new(path: PathBuf, files: &'a FileCreator, task: &'a TaskContext) -> Self {
        Self { files, task, path, mapping: Mutex::default(), statistic_file: None, metadata: None }
    }

    /// Writes `values` as an npy file that NumPy loads. It may be called concurrently.
    /// The error is [`Error::Unreadable`] if `values` cannot be read.
    pub fn write_tensor(
        &self,
        label: &TensorLabel<'_>,
        values: Cursor<'_>,
        shape: &[u64],
    ) -> Result<()> {
        let name = label.format_file_name();
        let mut alias = None;
        if name.len() > MAX_FILE_NAME_BYTES {
            alias = Some(self.reserve_alias(&name));
        }
        let path = self.path.join(alias.map_or(name.clone(), |alias| format!("{alias}.npy")));
        let result = self.files.write_file(path, |file| {
            let append = |bytes: &[u8]| {
                self.task.check_cancelled().map_err(CopyError::Write)?;
                file.append(bytes).map_err(CopyError::Write)
            };
            npy::write_tensor(values, shape, append).map_err(|error| match error {
                CopyError::Read(error) => FileError::new(name, error).into(),
                CopyError::Write(error) => error,
            })
        });
        if result.is_err()
            && let Some(alias) = alias
        {
            self.mapping.lock().remove(&alias);
        }
        result
    }

    fn reserve_alias(&self, name: &str) -> u64 {
        let mut mapping = self.mapping.lock();
        let mut alias = compute_stable_hash(name) % ALIAS_LIMIT;
        while mapping.contains_key(&alias) {
            alias = (alias + 1) % ALIAS_LIMIT;
        }
        mapping.insert(alias, name.to_owned());
        alias
    }

    /// Adds a row to `statistic.csv`. The first row's `columns` apply to the whole file.
    pub fn append_statistics(
        &mut self,
        label: &TensorLabel<'_>,
        statistics: &StatisticsRow,
        columns: &[StatisticCategory],
    ) -> Result<()> {
        let (file, columns) = match &mut self.statistic_file {
            Some(existing) => existing,
            slot => {
                let mut file = self.files.create_file(self.path.join(STATISTIC_FILE))?;
                file.append(format_header(columns).as_bytes())?;
                slot.insert((file, columns.to_vec()))
            }
        };
        file.append(statistics.format_row(label, columns).as_bytes())
    }

    /// Appends one line to the extraction metadata.
    pub fn append_metadata(&mut self, metadata: &ExtractionMetadata) -> Result<()> {
        let file = match &mut self.metadata {
            Some(existing) => existing,
            slot => {
                slot.insert(self.files.create_file(self.path.join(ExtractionMetadata::FILE_NAME))?)
            }
        };
        file.append(format!("{}\n", serde_json::json!(metadata)).as_bytes())
    }

    /// Writes any other file into the directory.
    pub fn write_file(
        &self,
        name: &str,
        write_content: impl FnOnce(&mut NewFile) -> Result<()>,
    ) -> Result<()> {
        self.files.write_file(self.path.join(sanitize_name(name)), write_content)
    }

    pub fn finish(mut self) -> Result<()> {
        self.write_mapping()?;
        let files = [self.statistic_file.take().map(|(file, _)| file), self.metadata.take()];
        files.into_iter().flatten().try_for_each(|file| self.files.commit_file(file))
    }

    fn write_mapping(&self) -> Result<()> {
        let mapping = std::mem::take(&mut *self.mapping.lock());
        if mapping.is_empty() {
            return Ok(());
        }
        self.write_file(FileNameMapping::FILE_NAME, |file| {
            mapping.iter().try_for_each(|(alias, name)| {
                file.append(format!("{alias}.npy,{name}\n").as_bytes())
            })
        })
    }
}

impl Drop for DirectoryWriter<'_> {
    /// After a failure, the tensors that were written still need their `mapping.csv` entries.
    fn drop(&mut self) {
        if let Err(error) = self.write_mapping() {
            tracing::warn!(%error, "cannot write mapping.csv");
        }
    }
}

enum CopyError {
    Read(ReadError),
    Write(Error),
}

impl From<ReadError> for CopyError {
    fn from(error: ReadError) -> Self {
        Self::Read(error)
    }
}
