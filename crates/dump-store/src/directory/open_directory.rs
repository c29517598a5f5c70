//! Lists the files of a tensor directory and selects the reader for each.

use super::file_selection::FileSelection;
use super::volume_scope::VolumeScope;
use crate::disk::{self, DirectoryHandle, FileVersion};
use crate::hash::compute_stable_hash;
use dump_core::names::FileNameMapping;
use dump_core::{ReadError, message};
use dump_formats::directories::TENSOR_SUBDIRECTORIES;
use dump_formats::{DumpFile, Reader, find_reader};
use std::path::Path;

const MAX_MAPPING_BYTES: u64 = 1 << 30;

/// A file whose name matches a reader.
pub(crate) struct ListedFile {
    /// The path on disk, relative to the tensor directory.
    pub name: String,
    /// The original name according to `mapping.csv`.
    mapped_name: Option<String>,
    /// The user passed the path of this file.
    is_selected: bool,
    pub reader: &'static dyn Reader,
}

impl ListedFile {
    pub fn as_dump_file(&self) -> DumpFile<'_> {
        DumpFile {
            name: self.mapped_name.as_deref().unwrap_or(&self.name),
            is_explicitly_selected: self.is_selected,
        }
    }

    /// Returns `None` unless the file is a log.
    pub fn parse_first_logged_iteration(&self) -> Option<u32> {
        self.reader.parse_first_logged_iteration(&self.as_dump_file())
    }

    /// Combines `version` with the mapped name, because the file's records depend on both.
    pub fn qualify_version(&self, version: FileVersion) -> FileVersion {
        match &self.mapped_name {
            Some(name) if version.is_accessible() => {
                let fields = (version.size, version.modified_s, version.hash, name.as_str());
                FileVersion { hash: compute_stable_hash(fields), ..version }
            }
            _ => version,
        }
    }
}

/// The files of a tensor directory.
#[derive(Default)]
pub(crate) struct Listing {
    /// Sorted by inode, which approximates their order on disk.
    pub files: Vec<ListedFile>,
    /// The names of the JSON files that match no reader: stacks, module trees and kernel arguments.
    pub metadata_files: Vec<String>,
    /// Each error with its file name.
    pub errors: Vec<(String, ReadError)>,
    /// The directory contains `mapping.csv` or a tensor subdirectory.
    pub has_auxiliary_entries: bool,
}

impl Listing {
    pub fn has_only_logs(&self) -> bool {
        !self.files.is_empty()
            && self.files.iter().all(|file| file.parse_first_logged_iteration().is_some())
    }
}

/// An open tensor directory with its parsed `mapping.csv`.
pub(crate) struct OpenDirectory {
    pub handle: DirectoryHandle,
    /// `None` if there is no `mapping.csv`.
    mapping: Option<Result<FileNameMapping, ReadError>>,
    selected_file: Option<String>,
    file_selection: FileSelection,
}

impl OpenDirectory {
    pub(super) fn open(
        path: &Path,
        scope: &VolumeScope,
        file_selection: FileSelection,
    ) -> Result<Self, ReadError> {
        let handle = DirectoryHandle::open(path, &scope.root)?;
        let mut mapping = None;
        if FileVersion::from_path(&handle.path().join(FileNameMapping::FILE_NAME)).is_accessible() {
            mapping = Some(read_mapping(&handle));
        }
        Ok(Self { handle, mapping, selected_file: scope.selected_file.clone(), file_selection })
    }

    /// Finds the reader for the file `name`, without accessing the file.
    pub fn identify_file(&self, name: String) -> Option<ListedFile> {
        let mapped_name = match &self.mapping {
            Some(Ok(mapping)) => mapping.find_original_name(&name),
            _ => None,
        };
        let is_selected = self.selected_file.as_ref() == Some(&name);
        let effective_name = mapped_name.as_deref().unwrap_or(&name);
        let reader =
            find_reader(&DumpFile { name: effective_name, is_explicitly_selected: is_selected })?;
        if !is_selected && !self.file_selection.includes_file(effective_name, reader) {
            return None;
        }
        Some(ListedFile { name, mapped_name, is_selected, reader })
    }

    pub fn list_files(&self) -> Result<Listing, ReadError> {
        let mut listing = Listing::default();
        if let Some(Err(error)) = &self.mapping {
            listing.errors.push((FileNameMapping::FILE_NAME.to_owned(), error.clone()));
        }
        let mut files_with_inodes = Vec::new();
        match self.selected_file.clone().and_then(|name| self.identify_file(name)) {
            Some(file) => files_with_inodes.push((0, file)),
            None => self.append_files("", &mut files_with_inodes, &mut listing)?,
        }

        // A selected `dump.json` refers to tensors in the subdirectory.
        let needs_subdirectory = self.selected_file.is_none()
            || files_with_inodes.iter().any(|(_, file)| file.reader.is_appendable());
        let subdirectory = TENSOR_SUBDIRECTORIES.into_iter().find(|name| {
            needs_subdirectory
                && FileVersion::from_path(&self.handle.path().join(name)).is_accessible()
        });
        if let Some(subdirectory) = subdirectory {
            // Opening the subdirectory verifies that it is under the volume root.
            let result = self.handle.open_subdirectory(subdirectory).and_then(|_| {
                let prefix = format!("{subdirectory}/");
                self.append_files(&prefix, &mut files_with_inodes, &mut listing)
            });
            if let Err(error) = result {
                listing.errors.push((subdirectory.to_owned(), error));
            }
        }

        files_with_inodes.sort_unstable_by_key(|(inode, _)| *inode);
        Ok(Listing {
            files: files_with_inodes.into_iter().map(|(_, file)| file).collect(),
            has_auxiliary_entries: self.mapping.is_some() || subdirectory.is_some(),
            ..listing
        })
    }

    /// Lists the directory at the relative path `prefix`, which is empty or ends with a slash.
    fn append_files(
        &self,
        prefix: &str,
        files_with_inodes: &mut Vec<(u64, ListedFile)>,
        listing: &mut Listing,
    ) -> Result<(), ReadError> {
        for entry in disk::list_entries(&self.handle.path().join(prefix))? {
            let entry = entry?;
            let (mut name, is_utf8) = match entry.name().into_string() {
                Ok(name) => (name, true),
                Err(name) => (name.to_string_lossy().into_owned(), false),
            };
            if name.starts_with('.') || entry.get_file_type().is_ok_and(|kind| kind.is_dir()) {
                continue;
            }
            name.insert_str(0, prefix);
            let metadata_name = if name.ends_with(".json") { Some(name.clone()) } else { None };
            let Some(file) = self.identify_file(name) else {
                listing.metadata_files.extend(metadata_name);
                continue;
            };
            if is_utf8 {
                files_with_inodes.push((entry.inode(), file));
            } else {
                let message = message!(
                    "store.file_name_not_utf8",
                    "the file name is not UTF-8; rename the file"
                );
                listing.errors.push((file.name, ReadError::unsupported(message)));
            }
        }
        Ok(())
    }
}

fn read_mapping(handle: &DirectoryHandle) -> Result<FileNameMapping, ReadError> {
    let bytes = handle.open_file(FileNameMapping::FILE_NAME)?.into_bytes(MAX_MAPPING_BYTES)?;
    Ok(FileNameMapping::parse(&bytes))
}
