//! Partitions indexing among processes.

/// One of `count` processes that index the same runs. `index` starts at 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

impl Shard {
    /// Returns whether the work item with the number `item` is assigned to this shard.
    pub(crate) fn owns_item(self, item: u64) -> bool {
        item % u64::from(self.count) == u64::from(self.index)
    }
}
