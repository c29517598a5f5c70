//! The block and catalog files of one run.

use super::block::Block;
use super::catalog::TensorCatalog;
use super::encoding::{decode_with_checksum, encode_with_checksum};
use crate::index::CacheDirectory;
use foldhash::{HashMap, HashSet};
use std::collections::hash_map::Entry;

const BLOCK_SUFFIX: &str = ".block";
const CATALOG_SUFFIX: &str = ".names";

pub(super) struct BlockFiles<'a> {
    cache: &'a CacheDirectory,
    /// The catalogs of all loaded and saved blocks, by id.
    pub catalogs: HashMap<u64, TensorCatalog>,
}

impl<'a> BlockFiles<'a> {
    pub fn new(cache: &'a CacheDirectory) -> Self {
        Self { cache, catalogs: HashMap::default() }
    }

    /// Opens all blocks. A block is removed if its header or its catalog cannot be loaded.
    pub fn load_blocks(&mut self) -> Vec<Block> {
        let mut blocks = Vec::new();
        for file_name in self.cache.list_file_names(BLOCK_SUFFIX) {
            if let Some(block) = Block::open(self.cache, &file_name)
                && self.load_catalog(block.header.catalog_id).is_some()
            {
                blocks.push(block);
            } else {
                self.cache.remove_file(&file_name);
            }
        }
        blocks
    }

    fn load_catalog(&mut self, catalog_id: u64) -> Option<()> {
        if let Entry::Vacant(entry) = self.catalogs.entry(catalog_id) {
            let bytes = self.cache.read_file(&format_file_name(catalog_id, CATALOG_SUFFIX))?;
            entry.insert(decode_with_checksum(&bytes)?);
        }
        Some(())
    }

    /// Saves `block`, and `catalog` unless another block has the same one.
    pub fn save_block(&mut self, block: &mut Block, catalog: TensorCatalog) {
        let catalog_id = block.header.catalog_id;
        if let Entry::Vacant(entry) = self.catalogs.entry(catalog_id) {
            let file_name = format_file_name(catalog_id, CATALOG_SUFFIX);
            self.cache.write_file(&file_name, &encode_with_checksum(&catalog));
            entry.insert(catalog);
        }
        block.save(self.cache, format_file_name(block.compute_id(), BLOCK_SUFFIX));
    }

    /// Removes the `outdated` blocks, and their catalogs unless a `current` block uses them.
    pub fn remove_outdated(&self, outdated: &[Block], current: &[Block]) {
        // A block that was rebuilt with the same steps has the same file name.
        let block_ids: HashSet<u64> = current.iter().map(Block::compute_id).collect();
        let catalog_ids: HashSet<u64> =
            current.iter().map(|block| block.header.catalog_id).collect();
        for block in outdated {
            if !block_ids.contains(&block.compute_id()) {
                block.remove_file();
            }
            if !catalog_ids.contains(&block.header.catalog_id) {
                self.cache.remove_file(&format_file_name(block.header.catalog_id, CATALOG_SUFFIX));
            }
        }
    }
}

fn format_file_name(id: u64, suffix: &str) -> String {
    format!("{id:016x}{suffix}")
}
