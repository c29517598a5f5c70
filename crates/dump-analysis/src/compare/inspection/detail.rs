//! The worst elements and the histograms of one pair.

use crate::compare::measurement::{accumulate_difference, open_tensors};
use crate::compare::pair_table::PairTable;
use crate::compare::sides::Sides;
use crate::distribution::compute_distribution;
use crate::tensor_rows::find_source_line;
use dump_api::{Float, PairDetail, PairRow, Value, WorstElement};
use dump_core::values::{
    Deviation, Difference, Histogram, HistogramBuilder, READ_BLOCK_ELEMENTS, Tolerance,
    split_into_blocks, unravel_index,
};
use dump_graph::StepStructure;
use dump_store::{Result, Store, TaskContext, TensorReader};

const WORST_ELEMENT_COUNT: usize = 10;
/// The number of elements that are binned between two checks for cancellation.
const BINNING_CHUNK_ELEMENTS: u64 = 32 * READ_BLOCK_ELEMENTS;

pub fn read_pair_detail(
    table: &PairTable,
    row: usize,
    store: &Store,
    task: &TaskContext,
) -> Result<PairDetail> {
    let histograms = match open_pair(table, row, store)? {
        Some(readers) => compute_histograms(&readers, store, task)?,
        None => Vec::new(),
    };
    let structure = StepStructure::load(store, table.get_step(row));
    Ok(PairDetail {
        pair: read_row_with_worst_elements(table, row, store, task),
        source: find_source_line(&structure, table.get_call(row)),
        call: table.get_call_rows(row).map(|row| table.build_row(row)).collect(),
        histograms,
        shards: Vec::new(),
    })
}

/// If the tensors cannot be read again, the row has only the one element that measurement kept.
pub fn read_row_with_worst_elements(
    table: &PairTable,
    row: usize,
    store: &Store,
    task: &TaskContext,
) -> PairRow {
    let mut pair_row = table.build_row(row);
    if table.get_pair(row).difference.is_unequal
        && let Ok(Some(readers)) = open_pair(table, row, store)
        && let Ok(worst) = store.readers.run_in_pool(task, || find_worst_elements(&readers, task))
    {
        pair_row.metrics.worst_elements = worst;
    }
    pair_row
}

/// Returns `None` unless the tensors were compared element-wise and still have the same size.
pub(super) fn open_pair(
    table: &PairTable,
    row: usize,
    store: &Store,
) -> Result<Option<Sides<TensorReader>>> {
    let difference = &table.get_pair(row).difference;
    if !difference.is_by_values() || difference.has_shape_mismatch() {
        return Ok(None);
    }
    let (Some(graphs), Some(tensors)) = (table.create_graphs(store), table.find_both_tensors(row))
    else {
        return Ok(None);
    };
    let mut readers = open_tensors(graphs.as_ref(), tensors)?;
    if let Some(order) = &difference.reference_axes {
        order.apply(&mut readers);
    }
    let is_unchanged = readers
        .iter()
        .all(|reader| reader.layout.element_count() == difference.get_element_count());
    Ok(if is_unchanged { Some(readers) } else { None })
}

fn find_worst_elements(
    readers: &Sides<TensorReader>,
    task: &TaskContext,
) -> Result<Vec<WorstElement>> {
    let initial = Difference::new(Tolerance::default(), WORST_ELEMENT_COUNT);
    let totals = accumulate_difference(readers, initial, task)?;
    let build_element = |deviation: Deviation| {
        Ok(WorstElement {
            index: unravel_index(deviation.position, &readers.target.layout.shape),
            value: read_exact_value(&readers.target, deviation.position)?,
            reference: read_exact_value(&readers.reference, deviation.position)?,
            abs_error: Float(deviation.abs_error()),
        })
    };
    totals.largest_deviations.into_iter().map(build_element).collect()
}

/// Reads one element in its own dtype, since an f64 cannot hold every integer or a complex number.
fn read_exact_value(reader: &TensorReader, position: u64) -> Result<Value> {
    let scalars = reader
        .create_cursor()
        .read_scalars(position..position + 1)
        .map_err(|error| reader.create_error(error))?;
    Ok(Value::from(scalars[0]))
}

/// Returns the histograms of both tensors over the same bins, or none if no value is finite.
fn compute_histograms(
    readers: &Sides<TensorReader>,
    store: &Store,
    task: &TaskContext,
) -> Result<Vec<Histogram>> {
    let mut extremes = Vec::new();
    for reader in readers.iter() {
        let stats = &compute_distribution(store, reader, task)?.stats;
        extremes.extend([stats.min, stats.max].into_iter().flatten().map(|Float(value)| value));
    }
    let extremes = extremes.into_iter();
    let (Some(min), Some(max)) = (extremes.clone().reduce(f64::min), extremes.reduce(f64::max))
    else {
        return Ok(Vec::new());
    };
    let (target, reference) = rayon::join(
        || compute_histogram(&readers.target, min, max, task),
        || compute_histogram(&readers.reference, min, max, task),
    );
    Ok(vec![target?, reference?])
}

fn compute_histogram(
    reader: &TensorReader,
    min: f64,
    max: f64,
    task: &TaskContext,
) -> Result<Histogram> {
    let (mut binner, mut cursor) = (HistogramBuilder::new(min, max), reader.create_cursor());
    for chunk in split_into_blocks(0..reader.layout.element_count(), BINNING_CHUNK_ELEMENTS) {
        task.check_cancelled()?;
        cursor
            .scan_blocks(chunk, |_, values| binner.add(values, 1))
            .map_err(|error| reader.create_error(error))?;
    }
    Ok(binner.finish().linear)
}
