//! Selects the cells of the health map that have a tick.

use crate::components::{Domain, Scale, Tick};

const MAX_TICK_COUNT: usize = 12;

/// `ranges` has the first and last number of each cell along the axis. The ticks are round numbers
/// if the dump contains them, and otherwise evenly spaced cells.
pub(super) fn compute_range_ticks(ranges: &[(u32, u32)]) -> Vec<Tick> {
    let stride = ranges.len().div_ceil(MAX_TICK_COUNT).max(1);
    let cells = find_round_cells(ranges, stride).unwrap_or_else(|| {
        ranges.iter().map(|&(first, _)| first).enumerate().step_by(stride).collect()
    });
    let create_tick = |(cell_index, number): (usize, u32)| Tick {
        value: (cell_index as f64 + 0.5) / ranges.len() as f64,
        label: number.to_string(),
    };
    cells.into_iter().map(create_tick).collect()
}

/// Returns round numbers with the indices of their cells. Returns `None` if every cell can have a
/// tick, if no cell contains one of the numbers, or if two are within half of `stride`.
fn find_round_cells(ranges: &[(u32, u32)], stride: usize) -> Option<Vec<(usize, u32)>> {
    if stride == 1 {
        return None;
    }
    let bounds = ranges.iter().flat_map(|&(first, last)| [first, last].map(f64::from));
    let mut cells = Vec::new();
    for number in Domain::from_values(Scale::Linear, bounds).compute_ticks(MAX_TICK_COUNT) {
        let cell_index = ranges.partition_point(|&(_, last)| f64::from(last) < number);
        let &(first, _) = ranges.get(cell_index)?;
        let is_too_close = cells
            .last()
            .is_some_and(|(previous_index, _)| cell_index - previous_index <= stride / 2);
        if f64::from(first) > number || is_too_close {
            return None;
        }
        cells.push((cell_index, number as u32));
    }
    Some(cells)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compute_labels(ranges: impl IntoIterator<Item = (u32, u32)>) -> Vec<u32> {
        let ticks = compute_range_ticks(&Vec::from_iter(ranges));
        ticks.into_iter().map(|tick| tick.label.parse().unwrap()).collect()
    }

    #[test]
    fn ticks_are_round_numbers_if_the_dump_contains_them() {
        assert_eq!(
            compute_labels((0..125).map(|index| (index, index))),
            [0, 20, 40, 60, 80, 100, 120]
        );
        assert_eq!(
            compute_labels((0..100).map(|index| (index * 7, index * 7 + 6)))[..3],
            [0, 100, 200]
        );
    }

    #[test]
    fn ticks_are_evenly_spaced_cells_otherwise() {
        assert_eq!(
            compute_labels((0..24).map(|index| (index * 10 + 3, index * 10 + 3)))[..3],
            [3, 23, 43]
        );
        assert_eq!(compute_labels([(5, 5), (9, 9)]), [5, 9]);
    }
}
