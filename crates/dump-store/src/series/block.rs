//! One file of a series: the statistics of some steps.
//!
//! The file consists of the header length, the header, and chunks. A chunk has one plane of a few
//! tensors in all of the block's steps. It is compressed and checksummed, so it can be read alone.

use super::catalog::TensorCatalog;
use super::encoding::{
    decode_with_checksum, encode_with_checksum, prepend_checksum, verify_checksum,
};
use super::grid::{Cell, PLANE_COUNT, Plane, StatisticsGrid};
use crate::hash::compute_stable_hash;
use crate::index::{CacheDirectory, CacheFile};
use dump_core::model::StepId;
use serde::{Deserialize, Serialize};

const VALUES_PER_CHUNK: usize = 4096;
const VALUE_BYTES: usize = size_of::<f64>();
const LENGTH_PREFIX_BYTES: u64 = size_of::<u64>() as u64;

/// The id and the content hash of a step.
pub(super) type StepVersion = (StepId, u64);

/// A tensor or a step: its index in a block, and its row or column in a grid.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct IndexMapping {
    pub block_index: usize,
    pub grid_index: usize,
}

/// The serialized field names are part of the index format.
#[derive(Serialize, Deserialize)]
pub(super) struct BlockHeader {
    pub steps: Vec<StepVersion>,
    #[serde(rename = "catalogue")]
    pub catalog_id: u64,
    /// The indices of the steps that the catalog describes. It is valid while they are unchanged.
    pub catalog_steps: Vec<u32>,
    #[serde(rename = "tensors")]
    tensor_count: usize,
    /// The end offset of each chunk, by plane and then by tensor. In an empty chunk, all values
    /// are unknown.
    #[serde(rename = "ends")]
    chunk_ends: Vec<u64>,
}

enum BlockStorage {
    File {
        cache: CacheDirectory,
        file_name: String,
    },
    /// The block is new, or could not be saved.
    Memory(Vec<u8>),
}

pub(super) struct Block {
    pub header: BlockHeader,
    storage: BlockStorage,
    first_chunk_offset: u64,
}

impl Block {
    /// Encodes a block in memory. `get_cell` takes a tensor index and a step index.
    pub fn encode<'a>(
        steps: Vec<StepVersion>,
        catalog: &TensorCatalog,
        get_cell: impl Fn(usize, usize) -> &'a Cell,
    ) -> Self {
        let tensor_count = catalog.iter().len();
        let mut planes: [PlaneEncoder; PLANE_COUNT] = Default::default();
        let mut cells = Vec::<Cell>::new();
        let mut buffer = Vec::new();
        let tensors_per_chunk = get_tensors_per_chunk(steps.len());
        for first_tensor in (0..tensor_count).step_by(tensors_per_chunk) {
            // The cells are scattered in memory. A loop that only copies overlaps the cache misses.
            cells.clear();
            for tensor_index in first_tensor..tensor_count.min(first_tensor + tensors_per_chunk) {
                cells
                    .extend((0..steps.len()).map(|step_index| *get_cell(tensor_index, step_index)));
            }
            for (plane_index, plane) in planes.iter_mut().enumerate() {
                plane.append_chunk(cells.iter().map(|cell| cell[plane_index]), &mut buffer);
            }
        }

        let mut chunk_ends = Vec::new();
        let mut plane_offset = 0;
        for plane in &planes {
            chunk_ends.extend(plane.chunk_ends.iter().map(|end| (plane_offset + end) as u64));
            plane_offset += plane.bytes.len();
        }
        let header = BlockHeader {
            steps,
            catalog_id: catalog.compute_id(),
            catalog_steps: catalog.list_source_steps(),
            tensor_count,
            chunk_ends,
        };
        let header_bytes = encode_with_checksum(&header);
        let mut bytes = [&(header_bytes.len() as u64).to_le_bytes(), &header_bytes[..]].concat();
        let first_chunk_offset = bytes.len() as u64;
        for plane in planes {
            bytes.extend(plane.bytes);
        }
        Self { header, storage: BlockStorage::Memory(bytes), first_chunk_offset }
    }

    /// Reads the header of a block file. Returns `None` if it is corrupt or the file size is wrong.
    /// Chunks are verified when they are read.
    pub fn open(cache: &CacheDirectory, file_name: &str) -> Option<Self> {
        let file = cache.open_file(file_name)?;
        let mut length_prefix = [0; LENGTH_PREFIX_BYTES as usize];
        file.read_at(0, &mut length_prefix)?;
        let header_length = u64::from_le_bytes(length_prefix);
        let file_size = file.read_size()?;
        if header_length >= file_size {
            return None;
        }
        let mut header_bytes = vec![0; header_length as usize];
        file.read_at(LENGTH_PREFIX_BYTES, &mut header_bytes)?;
        let header: BlockHeader = decode_with_checksum(&header_bytes)?;
        let first_chunk_offset = LENGTH_PREFIX_BYTES + header_length;
        if first_chunk_offset + header.chunk_ends.last()? != file_size {
            return None;
        }
        let storage = BlockStorage::File { cache: cache.clone(), file_name: file_name.to_owned() };
        Some(Self { header, storage, first_chunk_offset })
    }

    /// Moves an in-memory block to a file. If the write fails, the block stays in memory.
    pub fn save(&mut self, cache: &CacheDirectory, file_name: String) {
        if let BlockStorage::Memory(bytes) = &self.storage
            && cache.write_file(&file_name, bytes)
        {
            self.storage = BlockStorage::File { cache: cache.clone(), file_name };
        }
    }

    pub fn remove_file(&self) {
        if let BlockStorage::File { cache, file_name } = &self.storage {
            cache.remove_file(file_name);
        }
    }

    /// Copies the values of `tensors` in `steps` into `grid`. `tensors` must be sorted. Returns
    /// `None` if the file is missing or corrupt.
    pub fn read_values(
        &self,
        planes: &[Plane],
        tensors: &[IndexMapping],
        steps: &[IndexMapping],
        grid: &mut StatisticsGrid,
    ) -> Option<()> {
        let chunk_ends = &self.header.chunk_ends;
        let chunks_per_plane = chunk_ends.len() / PLANE_COUNT;
        let step_count = self.header.steps.len();
        let tensors_per_chunk = get_tensors_per_chunk(step_count);
        let get_chunk_index = |tensor: &IndexMapping| tensor.block_index / tensors_per_chunk;
        let mut file = None;
        let mut compressed = Vec::new();
        let mut decompressed = vec![0; tensors_per_chunk * step_count * VALUE_BYTES];
        for &plane in planes {
            for group in tensors.chunk_by(|a, b| get_chunk_index(a) == get_chunk_index(b)) {
                let chunk_index = plane.index() * chunks_per_plane + get_chunk_index(&group[0]);
                let start = if chunk_index == 0 { 0 } else { chunk_ends[chunk_index - 1] };
                compressed.resize((chunk_ends[chunk_index] - start) as usize, 0);
                if compressed.is_empty() {
                    continue;
                }
                self.read_bytes(&mut file, self.first_chunk_offset + start, &mut compressed)?;
                lz4_flex::block::decompress_into(verify_checksum(&compressed)?, &mut decompressed)
                    .ok()?;
                let (values, _) = decompressed.as_chunks::<VALUE_BYTES>();
                for tensor in group {
                    let first_value = tensor.block_index % tensors_per_chunk * step_count;
                    let source = &values[first_value..][..step_count];
                    let destination = grid.get_row_mut(plane, tensor.grid_index);
                    for step in steps {
                        destination[step.grid_index] = f64::from_le_bytes(source[step.block_index]);
                    }
                }
            }
        }
        Some(())
    }

    /// Fills `buffer` with the bytes at `offset`. `file` keeps the file open between calls.
    fn read_bytes(
        &self,
        file: &mut Option<CacheFile>,
        offset: u64,
        buffer: &mut [u8],
    ) -> Option<()> {
        match &self.storage {
            BlockStorage::Memory(bytes) => {
                buffer.copy_from_slice(&bytes[offset as usize..][..buffer.len()]);
                Some(())
            }
            BlockStorage::File { cache, file_name } => {
                if file.is_none() {
                    *file = cache.open_file(file_name);
                }
                file.as_ref()?.read_at(offset, buffer)
            }
        }
    }

    /// Returns an id that is equal for blocks of the same step versions.
    pub fn compute_id(&self) -> u64 {
        compute_stable_hash(self.header.steps.as_slice())
    }

    pub fn count_cells(&self) -> usize {
        self.header.tensor_count * self.header.steps.len()
    }

    pub fn memory_bytes(&self) -> usize {
        let content_bytes = match &self.storage {
            BlockStorage::Memory(bytes) => bytes.len(),
            BlockStorage::File { .. } => 0,
        };
        content_bytes
            + size_of_val(&self.header.chunk_ends[..])
            + size_of_val(&self.header.steps[..])
    }
}

/// The encoded chunks of one plane.
#[derive(Default)]
struct PlaneEncoder {
    bytes: Vec<u8>,
    chunk_ends: Vec<usize>,
}

impl PlaneEncoder {
    /// `buffer` is scratch space that the caller reuses.
    fn append_chunk(
        &mut self,
        values: impl Iterator<Item = f64> + Clone,
        buffer: &mut Vec<[u8; VALUE_BYTES]>,
    ) {
        if !values.clone().all(f64::is_nan) {
            buffer.clear();
            buffer.extend(values.map(f64::to_le_bytes));
            self.bytes.extend(prepend_checksum(&lz4_flex::block::compress(buffer.as_flattened())));
        }
        self.chunk_ends.push(self.bytes.len());
    }
}

fn get_tensors_per_chunk(step_count: usize) -> usize {
    (VALUES_PER_CHUNK / step_count.max(1)).max(1)
}
