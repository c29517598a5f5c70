//! Determines which stored records are still valid, and which files must be read.

use super::cache_directory::CacheDirectory;
use super::file_reader::{ReadRequest, compute_prefix_hash};
use super::part::{Extent, Part};
use super::part_file::load_part;
use crate::directory::ListedFile;
use crate::disk::{DirectoryHandle, FileVersion};
use dump_core::ReadErrorKind;
use foldhash::HashMap;

pub(super) struct UpdatePlan<'a> {
    pub stored_parts: Vec<StoredPart>,
    pub requests: Vec<ReadRequest<'a>>,
}

/// A part from the index, without its outdated records.
pub(super) struct StoredPart {
    pub part: Part,
    pub name: String,
    /// The file `name` is corrupt or has outdated records, so it must be replaced.
    pub is_modified: bool,
}

/// The relation of a stored extent to the current file.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ExtentStatus {
    Outdated,
    /// The extent is valid, and the file continues after it.
    Continued,
    /// The extent is valid and reaches the end of the file.
    Final,
}

#[derive(Clone, Copy)]
struct StoredExtent {
    part_index: usize,
    extent: Extent,
}

impl<'a> UpdatePlan<'a> {
    /// Compares `stored_parts` with `files`, each with its current version.
    pub fn compute(
        mut stored_parts: Vec<StoredPart>,
        directory: &DirectoryHandle,
        files: impl Iterator<Item = (&'a ListedFile, FileVersion)>,
    ) -> Self {
        let extents_by_file = group_extents_by_file(&stored_parts);

        // Indexed by part, then by the symbol of the file name in that part.
        let mut statuses: Vec<Vec<ExtentStatus>> = stored_parts
            .iter()
            .map(|stored| vec![ExtentStatus::Outdated; stored.part.batch.strings.len()])
            .collect();
        let mut requests = Vec::new();
        for (file, version) in files {
            let extents = extents_by_file.get(file.name.as_str()).map_or(&[][..], Vec::as_slice);
            let mut chain = find_extent_chain(extents, version);
            // An extent that ends inside a line is read again once the file has grown.
            chain.pop_if(|last| {
                last.extent.resume.is_none() && last.extent.version.size < version.size
            });
            match chain.last().map(|stored| stored.extent) {
                Some(last) if last.version == version => {}
                Some(last) if is_appended_to(directory, file, &last, version) => {
                    requests.push(ReadRequest { file, previous_extent: Some(last) });
                }
                _ => {
                    requests.push(ReadRequest { file, previous_extent: None });
                    continue;
                }
            }
            for StoredExtent { part_index, extent } in chain {
                statuses[part_index][extent.file_name.index()] = if extent.version == version {
                    ExtentStatus::Final
                } else {
                    ExtentStatus::Continued
                };
            }
        }

        for (stored, statuses) in stored_parts.iter_mut().zip(statuses) {
            stored.remove_outdated(&statuses);
        }
        Self { stored_parts, requests }
    }
}

impl StoredPart {
    pub fn load_all(cache: &CacheDirectory, names: Vec<String>) -> Vec<Self> {
        names.into_iter().map(|name| Self::load(cache, name)).collect()
    }

    fn load(cache: &CacheDirectory, name: String) -> Self {
        match load_part(cache, &name) {
            Some(part) => Self { part, name, is_modified: false },
            None => Self { part: Part::default(), name, is_modified: true },
        }
    }

    /// `statuses` is indexed by the symbol of a file name.
    fn remove_outdated(&mut self, statuses: &[ExtentStatus]) {
        let Part { batch, extents } = &mut self.part;
        let initial_extent_count = extents.len();
        extents.retain(|extent| statuses[extent.file_name.index()] != ExtentStatus::Outdated);
        self.is_modified |= extents.len() < initial_extent_count;
        batch.retain_sources(|file_name| statuses[file_name.index()] != ExtentStatus::Outdated);
        // A truncated last line is no longer an error once the file continues.
        batch.errors.retain(|(file_name, error)| {
            error.kind != ReadErrorKind::Truncated
                || statuses[file_name.index()] == ExtentStatus::Final
        });
    }
}

fn group_extents_by_file(stored_parts: &[StoredPart]) -> HashMap<&str, Vec<StoredExtent>> {
    let mut groups = HashMap::<&str, Vec<StoredExtent>>::default();
    for (part_index, StoredPart { part, .. }) in stored_parts.iter().enumerate() {
        for &extent in &part.extents {
            let group = groups.entry(&part.batch.strings[extent.file_name]).or_default();
            group.push(StoredExtent { part_index, extent });
        }
    }
    groups
}

/// Returns the consecutive extents that cover the longest prefix of a file. There are several
/// candidates if processes indexed a growing file concurrently.
fn find_extent_chain(extents: &[StoredExtent], current_version: FileVersion) -> Vec<StoredExtent> {
    let mut chain = Vec::new();
    let mut previous_hash = None;
    // The length limit prevents an infinite loop if the hashes form a cycle.
    while chain.len() < extents.len() {
        let successor = extents
            .iter()
            .filter(|StoredExtent { extent, .. }| {
                extent.previous_hash == previous_hash && extent.version.is_accessible()
            })
            .max_by_key(|StoredExtent { extent, .. }| {
                (extent.version == current_version, extent.version.size)
            });
        let Some(&successor) = successor else { break };
        chain.push(successor);
        if successor.extent.version == current_version {
            break;
        }
        previous_hash = Some(successor.extent.version.hash);
    }
    chain
}

/// Returns whether `file` has grown since `last_extent` and still has the indexed prefix.
fn is_appended_to(
    directory: &DirectoryHandle,
    file: &ListedFile,
    last_extent: &Extent,
    current_version: FileVersion,
) -> bool {
    let Some((point, expected_hash)) = last_extent.resume else { return false };
    current_version.size > last_extent.version.size
        && directory.open_file(&file.name).and_then(|handle| compute_prefix_hash(&handle, point))
            == Ok(expected_hash)
}
