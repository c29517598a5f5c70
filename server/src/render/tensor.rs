//! The report of `show`.

use super::cells::{format_float, format_optional};
use crate::terminal::output::{print_heading, print_line, print_table};
use dump_api::{Distribution, Float, Value};
use dump_core::Stat;
use dump_core::values::Histogram;
use dump_engine::{TensorSlice, TensorValues};
use std::io;

const MAX_HISTOGRAM_LINES: usize = 16;
const MAX_BAR_CHARS: u64 = 40;

pub fn print_slice(values: &TensorValues, slice: &TensorSlice) -> io::Result<()> {
    let mut dtype = values.dtype().to_string();
    if let Some(declared_dtype) = values.declared_dtype() {
        dtype += &format!(" (declared {declared_dtype})");
    }
    print_line(format_args!("{dtype} {:?}", values.shape()))?;
    if values.is_padded() {
        print_line(
            "This is the device's layout, padding included: the file gives no host shape that \
             fits it.",
        )?;
    }
    print_heading(format_args!("values [{}]", slice.contents.slice))?;
    print_values(slice)
}

/// Prints a column for each index of the last axis, and a row for each index of the others.
fn print_values(slice: &TensorSlice) -> io::Result<()> {
    let axes: Vec<_> = slice.selection.0.iter().filter(|axis| axis.is_kept).collect();
    let Some((column_axis, row_axes)) = axes.split_last() else {
        return print_line(slice.contents.values.format_cell(Float::format_brief));
    };
    let mut indexed_lists: Vec<(Vec<u64>, &Value)> = vec![(Vec::new(), &slice.contents.values)];
    for axis in row_axes {
        for (index, list) in std::mem::take(&mut indexed_lists) {
            for (position, item) in (0..).zip(get_items(list)) {
                indexed_lists.push(([&index[..], &[axis.get_index(position)]].concat(), item));
            }
        }
    }
    let mut header = vec![String::new()];
    header.extend(
        (0..column_axis.len).map(|position| format!("[{}]", column_axis.get_index(position))),
    );
    let mut rows = vec![header];
    for (index, list) in indexed_lists {
        let mut row = vec![if index.is_empty() { String::new() } else { format!("{index:?}") }];
        row.extend(get_items(list).iter().map(|value| value.format_cell(Float::format_brief)));
        rows.push(row);
    }
    print_table(rows)
}

fn get_items(value: &Value) -> &[Value] {
    match value {
        Value::List(items) => items,
        _ => &[],
    }
}

pub fn print_distribution(distribution: &Distribution) -> io::Result<()> {
    print_line("")?;
    print_table(Stat::ALL.map(|stat| build_statistic_row(distribution, stat)))?;
    print_histogram(&distribution.histograms.linear)
}

fn build_statistic_row(distribution: &Distribution, stat: Stat) -> [String; 3] {
    let value = distribution.stats.get(stat);
    let value =
        if stat.is_count() { format_optional(value) } else { format_float(value.map(Float)) };
    let first_indices = &distribution.first_indices;
    let first_index = match stat {
        Stat::Nan => first_indices.nan.as_ref(),
        Stat::PosInf => first_indices.pos_inf.as_ref(),
        Stat::NegInf => first_indices.neg_inf.as_ref(),
        Stat::Min => first_indices.min.as_ref(),
        Stat::Max => first_indices.max.as_ref(),
        _ => None,
    };
    let first_index = first_index.map(|index| format!("first at {index:?}")).unwrap_or_default();
    [stat.name().to_owned(), value, first_index]
}

fn print_histogram(Histogram { edges, counts }: &Histogram) -> io::Result<()> {
    let bins_per_line = counts.len().div_ceil(MAX_HISTOGRAM_LINES).max(1);
    let line_counts: Vec<u64> =
        counts.chunks(bins_per_line).map(|bins| bins.iter().sum()).collect();
    let Some(&max_count) = line_counts.iter().max() else { return Ok(()) };
    let format_edge =
        |line: usize| Float(edges[(line * bins_per_line).min(counts.len())]).format_brief();
    print_line("")?;
    print_table(line_counts.iter().enumerate().map(|(line, &count)| {
        let bar = "█".repeat((count * MAX_BAR_CHARS).div_ceil(max_count.max(1)) as usize);
        [format_edge(line), format!("to {}", format_edge(line + 1)), count.to_string(), bar]
    }))
}
