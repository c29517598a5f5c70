//! The hash of a run's indexed state.

use crate::clock::get_unix_time_s;
use crate::directory::TensorDirectory;
use crate::hash::compute_hash;
use dump_core::FileError;
use itertools::Itertools;
use parking_lot::Mutex;
use std::sync::Arc;

pub(super) struct RunVersion {
    /// A hash of the run's name, path in its volume and discovery errors.
    seed: u64,
    cached: Mutex<Option<CachedHash>>,
}

#[derive(Clone, Copy)]
struct CachedHash {
    hash: u64,
    volume_revision: u64,
    /// The Unix time at which the next truncated file stops counting as in progress.
    expiry_s: u64,
}

impl RunVersion {
    pub fn new(
        name: &str,
        directories: &[Arc<TensorDirectory>],
        discovery_errors: &[FileError],
    ) -> Self {
        let errors = discovery_errors.iter().map(|error| (&error.file, &error.error.message));
        let path = directories.first().map(|directory| &directory.relative_path);
        Self { seed: compute_hash((name, path, errors.collect_vec())), cached: Mutex::default() }
    }

    /// `directories` must be the same in every call.
    pub fn get_hash(&self, directories: &[Arc<TensorDirectory>]) -> u64 {
        let volume_revision = directories.first().map_or(0, |directory| directory.scope.revision());
        let now_s = get_unix_time_s();
        if let Some(cached) = *self.cached.lock()
            && cached.volume_revision == volume_revision
            && now_s < cached.expiry_s
        {
            return cached.hash;
        }
        let (mut hash, mut expiry_s) = (self.seed, u64::MAX);
        for directory in directories {
            let mut state = directory.instance_id;
            if let Some(summary) = directory.summary() {
                state = summary.digest;
                if let Some(deadline_s) = summary.get_progress_deadline_s()
                    && deadline_s > now_s
                {
                    state = !state;
                    expiry_s = expiry_s.min(deadline_s);
                }
            }
            hash = hash.wrapping_add((directory.key ^ state).wrapping_mul(directory.key | 1));
        }
        *self.cached.lock() = Some(CachedHash { hash, volume_revision, expiry_s });
        hash
    }
}
