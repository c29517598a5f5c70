//! The statistics of a rank's weights and gradients in consecutive steps.

use crate::series::{RunSeries, StatisticsCell, StatisticsRow, Weight};
use dump_store::{Result, StatisticsGrid};
use foldhash::HashMap;
use itertools::Itertools;
use std::ops::Range;

pub struct ParameterGrid<'a> {
    /// The weights of the rank, in natural order of their names.
    pub weights: Vec<&'a Weight>,
    /// The steps of the columns, which are in one timeline.
    pub steps: Range<usize>,
    row_by_tensor: HashMap<usize, usize>,
    grid: StatisticsGrid,
}

impl<'a> ParameterGrid<'a> {
    pub fn read(series: &'a RunSeries<'a>, steps: Range<usize>) -> Result<Self> {
        let rank = series.get_step_id(steps.start).rank;
        let weights = series.roles.get_weights().iter().filter(|weight| !weight.is_duplicate);
        let mut weights = weights.filter(|weight| weight.is_on_rank(rank)).collect_vec();
        weights.sort_by_cached_key(|weight| build_natural_sort_key(&weight.name));
        let tensors = weights.iter().flat_map(|weight| [weight.value, weight.gradient]);
        let tensors = tensors.flatten().unique().collect_vec();
        let columns = steps.clone().collect_vec();
        let grid = series.statistics.read_grid(&StatisticsCell::PLANES, &tensors, &columns)?;
        Ok(Self { weights, steps, row_by_tensor: tensors.into_iter().zip(0..).collect(), grid })
    }

    /// Returns the row of `tensor`, in which column 0 is the first of `steps`.
    pub fn get_row(&self, tensor: usize) -> StatisticsRow<'_> {
        StatisticsRow::new(&self.grid, self.row_by_tensor[&tensor])
    }
}

/// Returns a key that sorts `layers.2` before `layers.10`.
fn build_natural_sort_key(name: &str) -> Vec<(Option<u64>, String)> {
    let mut key = Vec::new();
    for (_, characters) in &name.chars().chunk_by(char::is_ascii_digit) {
        let text: String = characters.collect();
        key.push((text.parse().ok(), text));
    }
    key
}
