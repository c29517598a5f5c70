//! The statistics and histograms of one tensor.

use crate::values::{check_cancelled, convert_result};
use dump_api::{Distribution, DistributionSample, FirstElementIndices, MAX_TWO_PASS_ELEMENTS};
use dump_core::values::{
    Cursor, FileRegion, HistogramBuilder, Histograms, Moments, READ_BLOCK_ELEMENTS,
    StreamingHistogram, split_into_blocks, unravel_index,
};
use dump_core::{ReadError, Stat, Stats};
use dump_store::{CHUNK_ELEMENT_COUNT, MemorySize, Result, Store, TaskContext, TensorReader};
use rayon::prelude::*;
use std::f64::consts::GOLDEN_RATIO;
use std::ops::Range;

/// At 5 ms for a seek, a sample of this many blocks takes less than a second.
const SAMPLE_BLOCK_COUNT: u64 = 128;
/// An upper bound on the bins of the linear and the logarithmic histogram together.
const FIXED_BIN_COUNT: usize = 256;
/// A bin has an edge and a count.
const BIN_BYTES: usize = 16;

struct CachedDistribution(Distribution);

impl MemorySize for CachedDistribution {
    fn memory_bytes(&self) -> usize {
        let bin_count = self.0.histograms.exponent.counts.len() + FIXED_BIN_COUNT;
        size_of::<Self>() + bin_count * BIN_BYTES
    }
}

/// Consecutive elements of a region, with their statistics.
struct Chunk<'a> {
    region: &'a FileRegion<1>,
    range: Range<u64>,
    stats: Stats,
}

impl Chunk<'_> {
    fn create_cursor<'a>(&'a self, reader: &'a TensorReader) -> Cursor<'a> {
        reader.create_region_cursor(&self.region.layouts[0])
    }
}

/// Computes statistics, histograms and first indices.
pub fn compute_distribution(
    store: &Store,
    reader: &TensorReader,
    task: &TaskContext,
) -> Result<Distribution> {
    let cached = store.caches.get_or_compute(reader.version, || {
        let is_one_pass = reader.layout.element_count() > MAX_TWO_PASS_ELEMENTS;
        convert_result(scan_distribution(reader, is_one_pass, task), reader, task)
            .map(CachedDistribution)
    })?;
    Ok(cached.0.clone())
}

/// Exactly equal bins need the extremes first, and therefore a second pass.
fn scan_distribution(
    reader: &TensorReader,
    is_one_pass: bool,
    task: &TaskContext,
) -> Result<Distribution, ReadError> {
    let regions = FileRegion::split([&reader.layout]);
    let ranges: Vec<(&FileRegion<1>, Range<u64>)> = regions
        .iter()
        .flat_map(|region| {
            let ranges = split_into_blocks(0..region.element_count(), CHUNK_ELEMENT_COUNT);
            ranges.map(move |range| (region, range))
        })
        .collect();
    let (mut chunk_moments, mut streamed) = (Vec::new(), None);
    if is_one_pass {
        let (moments, histogram) = stream_chunks(reader, &ranges, task)?;
        (chunk_moments, streamed) = (moments, Some(histogram));
    } else {
        for region in &regions {
            chunk_moments.extend(reader.compute_chunk_moments(region, task)?);
        }
    }
    let stats = chunk_moments.iter().copied().fold(Moments::default(), Moments::merge).to_stats();
    let chunks: Vec<Chunk<'_>> = (ranges.into_iter().zip(chunk_moments))
        .map(|((region, range), moments)| Chunk { region, range, stats: moments.to_stats() })
        .collect();
    let histograms = match streamed {
        Some(histogram) => histogram.finish(),
        None => bin_finite_values(reader, &chunks, &stats, task)?,
    };
    let find_first = |stat, value| find_first_index(reader, &chunks, stat, value);
    Ok(Distribution {
        stats: (&stats).into(),
        histograms,
        first_indices: FirstElementIndices {
            nan: find_first(Stat::Nan, Some(f64::NAN))?,
            pos_inf: find_first(Stat::PosInf, Some(f64::INFINITY))?,
            neg_inf: find_first(Stat::NegInf, Some(f64::NEG_INFINITY))?,
            min: find_first(Stat::Min, stats.get(Stat::Min))?,
            max: find_first(Stat::Max, stats.get(Stat::Max))?,
        },
    })
}

/// Returns the moments of each of `ranges`, and the histogram of all.
fn stream_chunks(
    reader: &TensorReader,
    ranges: &[(&FileRegion<1>, Range<u64>)],
    task: &TaskContext,
) -> Result<(Vec<Moments>, StreamingHistogram), ReadError> {
    type Totals = (Vec<Moments>, StreamingHistogram);
    let add_chunk = |(mut moments, mut histogram): Totals,
                     (region, range): &(&FileRegion<1>, Range<u64>)| {
        check_cancelled(task)?;
        task.progress
            .byte_count
            .add((range.end - range.start) * reader.layout.dtype.bit_width() / 8);
        let mut cursor = reader.create_region_cursor(&region.layouts[0]);
        moments.push(stream_values(&mut cursor, range.clone(), &mut histogram)?);
        Ok((moments, histogram))
    };
    let merge =
        |left: Totals, right: Totals| Ok(([left.0, right.0].concat(), left.1.merge(right.1)));
    ranges.par_iter().try_fold(Totals::default, add_chunk).try_reduce(Totals::default, merge)
}

/// Adds the values in `range` to `histogram`, and returns their moments.
fn stream_values(
    cursor: &mut Cursor<'_>,
    range: Range<u64>,
    histogram: &mut StreamingHistogram,
) -> Result<Moments, ReadError> {
    let mut moments = Moments::default();
    cursor.scan_blocks(range, |_, values: &[f64]| {
        moments.add(values);
        if let Some(extremes) = get_finite_range(&moments.to_stats()) {
            histogram.add(values, extremes);
        }
    })?;
    Ok(moments)
}

fn bin_finite_values(
    reader: &TensorReader,
    chunks: &[Chunk<'_>],
    stats: &Stats,
    task: &TaskContext,
) -> Result<Histograms, ReadError> {
    let Some((min, max)) = get_finite_range(stats) else { return Ok(Histograms::default()) };
    let add_chunk = |mut binner: HistogramBuilder, chunk: &Chunk<'_>| {
        check_cancelled(task)?;
        let Some((chunk_min, chunk_max)) = get_finite_range(&chunk.stats) else {
            return Ok(binner);
        };
        if chunk_min == chunk_max {
            // The statistics determine the bin of every finite value, so the chunk is not read.
            let finite_counts = [Stat::Zero, Stat::Negative, Stat::Positive].into_iter();
            binner.add(
                &[chunk_min],
                finite_counts.filter_map(|stat| chunk.stats.get_count(stat)).sum(),
            );
        } else {
            chunk
                .create_cursor(reader)
                .scan_blocks(chunk.range.clone(), |_, values| binner.add(values, 1))?;
        }
        Ok::<_, ReadError>(binner)
    };
    let binners = chunks.par_iter().try_fold(|| HistogramBuilder::new(min, max), add_chunk);
    let binner = binners.try_reduce_with(|left, right| Ok(left.merge(right))).transpose()?;
    Ok(binner.map(HistogramBuilder::finish).unwrap_or_default())
}

fn get_finite_range(stats: &Stats) -> Option<(f64, f64)> {
    stats.get(Stat::Min).zip(stats.get(Stat::Max))
}

/// Returns the index of the first element that equals `target`. `stat` identifies the chunks to
/// read: it equals a finite `target`, and counts a non-finite one.
fn find_first_index(
    reader: &TensorReader,
    chunks: &[Chunk<'_>],
    stat: Stat,
    target: Option<f64>,
) -> Result<Option<Vec<u64>>, ReadError> {
    let Some(target) = target else { return Ok(None) };
    let contains_target = |chunk: &&Chunk<'_>| {
        let Some(value) = chunk.stats.get(stat) else { return false };
        if target.is_finite() { value == target } else { value > 0.0 }
    };
    let is_target = |&value: &f64| value == target || (value.is_nan() && target.is_nan());
    let mut flat_index = None;
    for chunk @ Chunk { region, range, .. } in chunks.iter().filter(contains_target) {
        let (mut cursor, mut buffer) = (chunk.create_cursor(reader), Vec::new());
        for block in split_into_blocks(range.clone(), READ_BLOCK_ELEMENTS) {
            let limit = flat_index.unwrap_or(u64::MAX);
            if region.get_min_host_position(block.clone()) < limit {
                let values = cursor.read_values(block.clone(), &mut buffer)?;
                flat_index =
                    region.find_first(block.start, values, limit, is_target).or(flat_index);
            }
        }
    }
    Ok(flat_index.map(|index| unravel_index(index, &reader.layout.shape)))
}

/// Computes histograms of one block from each of [`SAMPLE_BLOCK_COUNT`] equal parts of the file.
pub fn sample_distribution(
    reader: &TensorReader,
    task: &TaskContext,
) -> Result<DistributionSample> {
    convert_result(read_sample(reader, task), reader, task)
}

fn read_sample(reader: &TensorReader, task: &TaskContext) -> Result<DistributionSample, ReadError> {
    let (mut histogram, mut sampled_elements) = (StreamingHistogram::default(), 0);
    let blocks = select_sample_blocks(reader.layout.element_count());
    let mut region_start = 0;
    for region in FileRegion::split([&reader.layout]) {
        let region_end = region_start + region.element_count();
        let mut cursor = reader.create_region_cursor(&region.layouts[0]);
        for block in &blocks {
            let (start, end) = (block.start.max(region_start), block.end.min(region_end));
            if start < end {
                check_cancelled(task)?;
                stream_values(
                    &mut cursor,
                    start - region_start..end - region_start,
                    &mut histogram,
                )?;
                sampled_elements += end - start;
            }
        }
        region_start = region_end;
    }
    Ok(DistributionSample { sampled_elements, histograms: histogram.finish() })
}

fn select_sample_blocks(element_count: u64) -> Vec<Range<u64>> {
    let part_length = element_count.div_ceil(SAMPLE_BLOCK_COUNT).max(READ_BLOCK_ELEMENTS);
    let select_block = |(index, part): (usize, Range<u64>)| {
        let slack = (part.end - part.start).saturating_sub(READ_BLOCK_ELEMENTS);
        // With a constant offset, every block could have the same rows of different planes.
        let start = part.start + ((index as f64 * GOLDEN_RATIO).fract() * slack as f64) as u64;
        start..part.end.min(start + READ_BLOCK_ELEMENTS)
    };
    split_into_blocks(0..element_count, part_length).enumerate().map(select_block).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use dump_store::Volume;
    use dump_testkit::Dump;

    fn open_tensor(values: &[f32], query: impl FnOnce(&TensorReader, &TaskContext)) {
        let (dump, index_directory) = (Dump::default(), tempfile::tempdir().unwrap());
        dump.write_tensor("Add.Default_Add-op0", "output.0", &[values.len() as u64], values);
        let (store, task) =
            (Store::new(index_directory.path(), 1 << 20).unwrap(), TaskContext::default());
        let run = Volume::scan(dump.path()).unwrap().runs()[0].clone();
        let step = store.steps.load_partial_step(&run, run.get_steps()[0].id, &task).unwrap();
        query(&store.tensors.open_tensor(&step, step.table.get_tensor_by_index(0)).unwrap(), &task);
    }

    #[test]
    fn one_pass_equals_two_if_the_edges_are_those_of_cells() {
        let mut values: Vec<f32> = (0..1_100_000).map(|index| (index as f32).sin() * 7.0).collect();
        (values[5], values[1_090_000], values[1_090_001]) = (-8.0, 56.0, f32::NAN);
        open_tensor(&values, |reader, task| {
            let [one_pass, two_passes] = [true, false]
                .map(|is_one_pass| scan_distribution(reader, is_one_pass, task).unwrap());
            assert_eq!(one_pass, two_passes);
            assert_eq!(one_pass.first_indices.nan, Some(vec![1_090_001]));
        });
    }

    #[test]
    fn a_sample_has_all_values_of_a_small_tensor() {
        open_tensor(&[0.0, 1.5, 64.0, f32::NAN], |reader, task| {
            let sample = sample_distribution(reader, task).unwrap();
            assert_eq!(sample.sampled_elements, 4);
            assert_eq!(
                sample.histograms,
                scan_distribution(reader, false, task).unwrap().histograms
            );
        });
    }

    #[test]
    fn a_sample_of_a_large_tensor_covers_its_planes_and_their_rows() {
        let plane_length = 1 << 20;
        let blocks = select_sample_blocks(2560 * plane_length);
        assert_eq!(blocks.iter().map(|block| block.end - block.start).sum::<u64>(), 1 << 22);
        assert!(blocks.iter().map(|block| block.start / plane_length / 20).eq(0..128));
        for eighth in 0..8 {
            assert!(
                blocks.iter().any(|block| block.start % plane_length * 8 / plane_length == eighth)
            );
        }
    }
}
