//! Searches a directory tree for tensor directories.
//!
//! A directory that its path identifies is not listed, and an unchanged one is not listed again.

use super::layout::{
    infer_coordinates, is_metadata_directory, is_msprobe_step_path, recognize_path,
};
use super::listing::CachedListing;
use crate::directory::FileSelection;
use crate::disk::FileVersion;
use dump_core::ReadError;
use dump_formats::content::ContentKind;
use dump_formats::directories::DirectoryCoordinates;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) struct DiscoveredDirectory {
    pub path: PathBuf,
    pub coordinates: DirectoryCoordinates,
    pub content_kind: ContentKind,
    pub file_selection: FileSelection,
}

impl DiscoveredDirectory {
    pub fn new(path: PathBuf, content_kind: ContentKind) -> Self {
        let file_selection = match content_kind {
            ContentKind::PossibleCheckpoints => FileSelection::AllFiles,
            _ => FileSelection::DumpFiles,
        };
        Self {
            coordinates: infer_coordinates(&path, content_kind),
            path,
            content_kind,
            file_selection,
        }
    }

    /// Creates the part of a directory of generic arrays whose names have `rank`.
    fn for_file_rank(path: PathBuf, rank: u32) -> Self {
        let mut directory = Self::new(path, ContentKind::GenericArrays);
        directory.coordinates.rank = rank;
        Self { file_selection: FileSelection::Rank(rank), ..directory }
    }
}

#[derive(Default)]
pub(super) struct WalkResult {
    pub directories: Vec<DiscoveredDirectory>,
    pub errors: Vec<(PathBuf, ReadError)>,
}

/// Walks a tree repeatedly, and caches the listings of unchanged directories.
#[derive(Default)]
pub(super) struct Walker {
    listings: HashMap<PathBuf, Arc<CachedListing>>,
    /// The msprobe step directories in which a dump file was seen. They are not polled again.
    confirmed_steps: HashSet<PathBuf>,
}

impl Walker {
    /// Finds the tensor directories under the canonical path `root`, breadth first.
    pub fn walk_tree(&mut self, root: &Path) -> WalkResult {
        let previous_listings = std::mem::take(&mut self.listings);
        let previously_confirmed = std::mem::take(&mut self.confirmed_steps);
        let get_listing = |path: &PathBuf| {
            let version = FileVersion::from_path(path);
            match previous_listings.get(path) {
                Some(listing) if listing.version == Some(version) => listing.clone(),
                _ => Arc::new(CachedListing::read(path, version, root)),
            }
        };
        let mut result = WalkResult::default();
        let mut level = vec![root.to_owned()];
        while !level.is_empty() {
            let mut unrecognized = Vec::new();
            for path in std::mem::take(&mut level) {
                if let Some(coordinates) = recognize_path(&path) {
                    let content_kind = ContentKind::DumpFiles;
                    result.directories.push(DiscoveredDirectory {
                        path,
                        coordinates,
                        content_kind,
                        file_selection: FileSelection::DumpFiles,
                    });
                } else if previously_confirmed.contains(&path) {
                    self.confirm_step(path, &mut result);
                } else if path == root || !is_metadata_directory(&path) {
                    unrecognized.push(path);
                }
            }
            let listings: Vec<_> = unrecognized.par_iter().map(get_listing).collect();
            for (path, listing) in unrecognized.into_iter().zip(listings) {
                let content = &listing.content;
                if content.kind == ContentKind::DumpFiles && is_msprobe_step_path(&path) {
                    self.confirm_step(path, &mut result);
                    continue;
                }
                if content.kind == ContentKind::GenericArrays
                    && content.file_ranks.last() > Some(&0)
                {
                    let create_part =
                        |&rank| DiscoveredDirectory::for_file_rank(path.clone(), rank);
                    result.directories.extend(content.file_ranks.iter().map(create_part));
                } else if content.kind != ContentKind::NoTensors {
                    result.directories.push(DiscoveredDirectory::new(path.clone(), content.kind));
                } else if content.is_empty && is_msprobe_step_path(&path) {
                    // msprobe creates the directory first, so a step that it never wrote is empty.
                    let directory = DiscoveredDirectory::new(path.clone(), ContentKind::DumpFiles);
                    result.directories.push(directory);
                }
                level.extend_from_slice(&content.subdirectories);
                result.errors.extend_from_slice(&content.errors);
                self.listings.insert(path, listing);
            }
        }
        result
    }

    fn confirm_step(&mut self, path: PathBuf, result: &mut WalkResult) {
        result.directories.push(DiscoveredDirectory::new(path.clone(), ContentKind::DumpFiles));
        self.confirmed_steps.insert(path);
    }

    /// Returns whether another walk could have a different result. Lists only modified directories.
    pub fn detect_change(&mut self, root: &Path) -> bool {
        for (path, listing) in &mut self.listings {
            let version = FileVersion::from_path(path);
            if listing.version == Some(version) {
                continue;
            }
            let current = Arc::new(CachedListing::read(path, version, root));
            let previous = std::mem::replace(listing, current);
            if previous.content != listing.content {
                return true;
            }
        }
        false
    }
}
