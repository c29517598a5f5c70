//! Computes the statistics of the tensors that a reader found in a file.

use crate::task::TaskContext;
use crate::tensor_reader::{CHUNK_ELEMENT_COUNT, compute_chunk_moments};
use dump_core::model::{CallKind, TensorRecord};
use dump_core::values::{
    ByteSource, Cursor, FileRegion, Moments, RoundingDetector, TensorLayout, ZipMember,
    split_into_blocks,
};
use dump_core::{DType, ReadError};
use dump_formats::MemberReader;
use std::io::{self, Read};

/// The sample for [`RoundingDetector`] is this many evenly spaced blocks of this many elements.
const SAMPLE_BLOCK_COUNT: u64 = 8;
const SAMPLE_BLOCK_ELEMENTS: u64 = 512;

/// A tensor whose values are in a file.
pub(super) struct FoundTensor {
    pub record: TensorRecord,
    pub layout: TensorLayout,
    /// Set if the values have been read already, together with another tensor's.
    pub moments: Option<Moments>,
}

/// Sets the statistics of the tensor's record from the values in `file`.
pub(super) fn compute_statistics(
    FoundTensor { record, layout, moments }: &mut FoundTensor,
    file: &dyn ByteSource,
    task: &TaskContext,
) -> Result<(), ReadError> {
    // The writer of an operator's tensor records the dtype in which it was computed.
    let is_standalone = record.kind == CallKind::Standalone;
    let detector = if is_standalone { Some(RoundingDetector::default()) } else { None };
    let mut totals = Totals { moments: moments.unwrap_or_default(), detector };
    if moments.is_some() {
        totals.sample_rounding(file, layout)?;
    } else if let Some(member) = layout.deflated_member {
        totals.add_deflated(file, member, layout, task)?;
    } else {
        for FileRegion { layouts: [region], .. } in FileRegion::split([layout]) {
            totals.add_region(file, &region, task)?;
        }
    }
    record.stats = totals.moments.to_stats();
    record.rounded_dtype = totals.get_rounded_dtype(layout.dtype);
    Ok(())
}

struct Totals {
    moments: Moments,
    /// `None` once the values are known to have the precision of their dtype.
    detector: Option<RoundingDetector>,
}

impl Totals {
    fn add_region(
        &mut self,
        source: &dyn ByteSource,
        region: &TensorLayout,
        task: &TaskContext,
    ) -> Result<(), ReadError> {
        let chunks = compute_chunk_moments(source, region, task)?;
        self.moments = chunks.into_iter().fold(self.moments, Moments::merge);
        self.sample_rounding(source, region)
    }

    /// `self.moments` must include `region`.
    fn sample_rounding(
        &mut self,
        source: &dyn ByteSource,
        region: &TensorLayout,
    ) -> Result<(), ReadError> {
        let Some(detector) = &mut self.detector else { return Ok(()) };
        if !RoundingDetector::may_be_rounded(region.dtype, &self.moments.to_stats()) {
            self.detector = None;
            return Ok(());
        }
        let (mut cursor, mut buffer) = (Cursor::new(source, region), Vec::new());
        let element_count = region.element_count();
        let part_elements = element_count.div_ceil(SAMPLE_BLOCK_COUNT).max(SAMPLE_BLOCK_ELEMENTS);
        for part in split_into_blocks(0..element_count, part_elements) {
            let block = part.start..part.end.min(part.start + SAMPLE_BLOCK_ELEMENTS);
            detector.add(cursor.read_values(block, &mut buffer)?);
        }
        Ok(())
    }

    /// Inflates one chunk at a time. The chunks are those of a stored tensor, so that the
    /// statistics are equal to the last bit.
    fn add_deflated(
        &mut self,
        file: &dyn ByteSource,
        member: ZipMember,
        layout: &TensorLayout,
        task: &TaskContext,
    ) -> Result<(), ReadError> {
        let mut reader = MemberReader::new(file, member)?;
        io::copy(&mut reader.by_ref().take(layout.start_byte), &mut io::sink())?;
        let mut bytes = Vec::new();
        for chunk in split_into_blocks(0..layout.element_count(), CHUNK_ELEMENT_COUNT) {
            let mut region =
                TensorLayout::row_major(0, layout.dtype, vec![chunk.end - chunk.start])?;
            region.is_big_endian = layout.is_big_endian;
            bytes.resize(region.byte_count() as usize, 0);
            reader.read_exact(&mut bytes)?;
            self.add_region(&bytes, &region, task)?;
        }
        Ok(())
    }

    fn get_rounded_dtype(&self, stored_dtype: DType) -> Option<DType> {
        self.detector?.get_rounded_dtype(stored_dtype)
    }
}
