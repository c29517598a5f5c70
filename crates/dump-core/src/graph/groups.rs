//! Index lists in compressed sparse row (CSR) form.

/// A list of items for each key from 0 up.
#[derive(Clone, Debug, Default)]
pub struct IndexGroups {
    starts: Vec<u32>,
    items: Vec<u32>,
}

impl IndexGroups {
    /// Sorts `(key, item)` pairs by key in linear time. Items keep their order within a key.
    pub fn new(key_count: usize, pairs: impl Iterator<Item = (usize, usize)> + Clone) -> Self {
        // Counting sort. Counts are stored at `key + 2`, so that after the prefix sum `key + 1`
        // serves as the write cursor of `key`, and ends as the start of the next key.
        let mut starts = vec![0u32; key_count + 2];
        pairs.clone().for_each(|(key, _)| starts[key + 2] += 1);
        for key in 2..starts.len() {
            starts[key] += starts[key - 1];
        }
        let mut items = vec![0; starts[key_count + 1] as usize];
        for (key, item) in pairs {
            items[starts[key + 1] as usize] = item as u32;
            starts[key + 1] += 1;
        }
        Self { starts, items }
    }

    pub fn get(&self, key: usize) -> &[u32] {
        &self.items[self.starts[key] as usize..self.starts[key + 1] as usize]
    }

    pub fn memory_bytes(&self) -> usize {
        (self.starts.len() + self.items.len()) * size_of::<u32>()
    }
}
