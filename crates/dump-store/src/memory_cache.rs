//! In-memory caches with a size limit in bytes.

use crate::hash::compute_hash;
use crate::io_failures::TRANSIENT_FAILURE_COUNT;
use quick_cache::{DefaultHashBuilder, Lifecycle, OptionsBuilder, Weighter, sync};
use std::any::{Any, TypeId};
use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The memory that an entry uses in addition to its value.
const ENTRY_OVERHEAD_BYTES: u64 = 128;

/// A value that can estimate its memory use.
pub trait MemorySize: Any + Send + Sync {
    fn memory_bytes(&self) -> usize;
}

impl<T: Copy + Send + Sync + 'static> MemorySize for Vec<T> {
    fn memory_bytes(&self) -> usize {
        self.capacity() * size_of::<T>()
    }
}

impl MemorySize for dump_core::model::CallTable {
    fn memory_bytes(&self) -> usize {
        self.memory_bytes()
    }
}

/// The memory budget, partitioned so that a large tensor cannot evict the tables.
pub struct MemoryCaches {
    /// Call tables and parsed graphs.
    pub(crate) tables: MemoryCache,
    /// The contents of tensor files.
    pub(crate) tensors: MemoryCache,
    /// Computed results.
    pub(crate) results: MemoryCache,
    /// The rest of the budget, for running tasks.
    pub working_memory_bytes: u64,
}

impl MemoryCaches {
    pub(crate) fn new(budget_bytes: u64) -> Self {
        let create_cache = |percent: u64| MemoryCache::new(budget_bytes / 100 * percent);
        Self {
            tables: create_cache(45),
            tensors: create_cache(20),
            results: create_cache(15),
            working_memory_bytes: budget_bytes / 100 * 20,
        }
    }

    /// Returns the result of type `T` that is cached under `key`, or computes and caches it.
    ///
    /// `key` must cover every input of `compute`, for example through the version of a step. The
    /// result is not kept if a transient I/O error occurred meanwhile, which `compute` may have
    /// reported as an unreadable file.
    pub fn get_or_compute<T: MemorySize, E>(
        &self,
        key: impl Hash,
        compute: impl FnOnce() -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        self.results.get_or_build_reliably(compute_hash(key), &TRANSIENT_FAILURE_COUNT, compute)
    }

    /// Returns the total size of all entries.
    pub fn get_used_bytes(&self) -> u64 {
        self.tables.used_bytes() + self.tensors.used_bytes() + self.results.used_bytes()
    }
}

type Key = (TypeId, u64);

#[derive(Clone)]
struct MemoryWeighter;

impl Weighter<Key, Arc<dyn MemorySize>> for MemoryWeighter {
    fn weight(&self, _: &Key, value: &Arc<dyn MemorySize>) -> u64 {
        value.memory_bytes() as u64 + ENTRY_OVERHEAD_BYTES
    }
}

/// Retains the values that are in use. Evicting one would free no memory, and the next request for
/// it would build a second copy.
#[derive(Clone, Default)]
struct PinSharedValues;

impl Lifecycle<Key, Arc<dyn MemorySize>> for PinSharedValues {
    /// The evicted values, which are dropped after the cache's lock is released.
    type RequestState = Vec<Arc<dyn MemorySize>>;

    fn on_evict(&self, evicted: &mut Self::RequestState, _: Key, value: Arc<dyn MemorySize>) {
        evicted.push(value);
    }

    fn is_pinned(&self, _: &Key, value: &Arc<dyn MemorySize>) -> bool {
        Arc::strong_count(value) > 1
    }
}

/// Values of any type, evicted when their total size exceeds the capacity.
///
/// A key covers every input of its value, so entries need no invalidation.
pub(crate) struct MemoryCache(
    sync::Cache<Key, Arc<dyn MemorySize>, MemoryWeighter, DefaultHashBuilder, PinSharedValues>,
);

impl MemoryCache {
    fn new(capacity_bytes: u64) -> Self {
        // With one shard, a single value can use the whole capacity.
        let mut options = OptionsBuilder::new();
        let options =
            options.estimated_items_capacity(1024).weight_capacity(capacity_bytes).shards(1);
        let options = options.build().expect("both capacities are set");
        Self(sync::Cache::with_options(
            options,
            MemoryWeighter,
            Default::default(),
            Default::default(),
        ))
    }

    pub fn capacity_bytes(&self) -> u64 {
        self.0.capacity()
    }

    fn used_bytes(&self) -> u64 {
        self.0.weight()
    }

    pub fn insert<T: MemorySize>(&self, key: u64, value: Arc<T>) {
        self.0.insert((TypeId::of::<T>(), key), value);
    }

    pub fn remove<T: MemorySize>(&self, key: u64) {
        self.0.remove(&(TypeId::of::<T>(), key));
    }

    /// Returns the value under `key`, or builds and inserts it. Concurrent callers with the same
    /// key wait for the first one.
    pub fn get_or_build<T: MemorySize, E>(
        &self,
        key: u64,
        build: impl FnOnce() -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        if rayon::current_thread_index().is_none() {
            let build = || build().map(|value| Arc::new(value) as Arc<dyn MemorySize>);
            return self.0.get_or_insert_with(&(TypeId::of::<T>(), key), build).map(downcast);
        }
        // A rayon worker must not wait. Inside `build` it can steal a job that requests the same
        // key, which would deadlock.
        if let Some(value) = self.get(key) {
            return Ok(value);
        }
        let value = Arc::new(build()?);
        self.insert(key, value.clone());
        Ok(value)
    }

    /// Like [`get_or_build`](Self::get_or_build), but does not keep a value during whose
    /// construction `failure_count` changed.
    fn get_or_build_reliably<T: MemorySize, E>(
        &self,
        key: u64,
        failure_count: &AtomicU64,
        build: impl FnOnce() -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        let mut had_failure = false;
        let value = self.get_or_build(key, || {
            let initial_count = failure_count.load(Relaxed);
            let result = build();
            had_failure = failure_count.load(Relaxed) != initial_count;
            result
        });
        if had_failure {
            self.remove::<T>(key);
        }
        value
    }

    pub fn get<T: MemorySize>(&self, key: u64) -> Option<Arc<T>> {
        self.0.get(&(TypeId::of::<T>(), key)).map(downcast)
    }
}

fn downcast<T: MemorySize>(value: Arc<dyn MemorySize>) -> Arc<T> {
    (value as Arc<dyn Any + Send + Sync>).downcast().expect("the key contains the value's TypeId")
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Barrier;
    use std::sync::atomic::AtomicUsize;

    #[test]
    fn concurrent_requests_for_one_key_build_the_value_once() {
        let cache = MemoryCache::new(1 << 20);
        let build_count = AtomicUsize::new(0);
        let barrier = Barrier::new(8);
        let build = || {
            build_count.fetch_add(1, Relaxed);
            std::thread::sleep(std::time::Duration::from_millis(20));
            Ok::<_, ()>(vec![7u8])
        };
        let request_value = || {
            barrier.wait();
            assert_eq!(*cache.get_or_build(1, build).unwrap(), [7]);
        };
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(request_value);
            }
        });
        assert_eq!(build_count.into_inner(), 1);
    }

    #[test]
    fn a_value_that_was_built_during_an_io_failure_is_not_cached() {
        let (cache, failure_count) = (MemoryCache::new(1 << 20), AtomicU64::new(0));
        let request_value = |value: u8, new_failure_count: u64| {
            let build = || {
                failure_count.fetch_add(new_failure_count, Relaxed);
                Ok::<_, ()>(vec![value])
            };
            cache.get_or_build_reliably(1, &failure_count, build).unwrap()[0]
        };
        assert_eq!([request_value(1, 1), request_value(2, 0), request_value(3, 0)], [1, 2, 2]);
    }

    #[test]
    fn a_value_beyond_the_capacity_is_retained_only_while_it_is_in_use() {
        let cache = MemoryCache::new(1 << 10);
        let request_value = |key| cache.get_or_build(key, || Ok::<_, ()>(vec![0u8; 1 << 12]));
        let first = request_value(1).unwrap();
        request_value(2).unwrap();
        assert!(Arc::ptr_eq(&first, &request_value(1).unwrap()));
        drop(first);
        request_value(3).unwrap();
        assert_eq!([1, 2].map(|key| cache.get::<Vec<u8>>(key)), [None, None]);
    }

    #[test]
    fn a_failed_build_is_not_cached() {
        let cache = MemoryCache::new(1 << 20);
        assert!(cache.get_or_build::<Vec<u8>, _>(1, || Err("cancelled")).is_err());
        assert_eq!(*cache.get_or_build(1, || Ok::<_, ()>(vec![7u8])).unwrap(), [7]);
    }
}
