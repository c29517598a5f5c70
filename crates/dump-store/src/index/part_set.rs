//! Collects the parts of one directory during an update.

use super::batch_reader::{MAX_BATCH_SIZE, MAX_SMALL_PARTS};
use super::cache_directory::CacheDirectory;
use super::part::Part;
use super::part_file::save_part;
use super::update_plan::StoredPart;

/// The concatenation of a directory's parts, and the names of their files.
pub(super) struct PartSet {
    pub cache: CacheDirectory,
    pub merged: Part,
    /// `None` once a part could not be saved.
    pub names: Option<Vec<String>>,
}

impl PartSet {
    pub fn new(cache: CacheDirectory) -> Self {
        Self { cache, merged: Part::default(), names: Some(Vec::new()) }
    }

    /// Adds a part from the index, and replaces its file if it was modified.
    pub fn add_stored_part(&mut self, stored: StoredPart) {
        if stored.is_modified {
            self.cache.remove_file(&stored.name);
            self.add_new_part(stored.part);
        } else if !stored.part.extents.is_empty() {
            self.append_part(stored.part, Some(stored.name));
        }
    }

    /// Saves and adds `part`, unless it covers no file.
    pub fn add_new_part(&mut self, part: Part) {
        if !part.extents.is_empty() {
            let name = save_part(&self.cache, &part);
            self.append_part(part, name);
        }
    }

    fn append_part(&mut self, part: Part, name: Option<String>) {
        match (&mut self.names, name) {
            (Some(names), Some(name)) => names.push(name),
            _ => self.names = None,
        }
        self.merged.append(part);
    }

    /// Replaces the part files with a single one if there are too many.
    pub fn compact_files(&mut self) {
        let max_part_count = MAX_SMALL_PARTS + self.merged.batch.records.len() / MAX_BATCH_SIZE;
        if let Some(names) = &mut self.names
            && names.len() > max_part_count
            && let Some(merged_name) = save_part(&self.cache, &self.merged)
        {
            for name in std::mem::replace(names, vec![merged_name]) {
                self.cache.remove_file(&name);
            }
        }
    }
}
