//! Statistics that were read from a series.

use crate::hash::compute_stable_hash;
use dump_core::model::Tensor;
use dump_core::{NonFinite, Stat};

pub(super) const PLANE_COUNT: usize = Stat::ALL.len() + 2;

/// One of the values that a series stores for each tensor in each step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plane {
    Stat(Stat),
    /// A hash of the checksum that the dump records.
    Checksum,
    /// Whether the step has the tensor, and which non-finite values the tensor contains.
    State,
}

impl Plane {
    pub(super) fn index(self) -> usize {
        match self {
            Self::Stat(stat) => stat as usize,
            Self::Checksum => PLANE_COUNT - 2,
            Self::State => PLANE_COUNT - 1,
        }
    }
}

/// The value in each plane for one tensor in one step. NaN means unknown.
pub(super) type Cell = [f64; PLANE_COUNT];

/// The cell of a tensor that the step does not have.
pub(super) const ABSENT_CELL: Cell = [f64::NAN; PLANE_COUNT];

pub(super) fn encode_cell(tensor: Tensor<'_>) -> Cell {
    let stats = &tensor.stats;
    let NonFinite { nan, pos_inf, neg_inf } = stats.infer_non_finite();
    let state = f64::from(u8::from(nan) | u8::from(pos_inf) << 1 | u8::from(neg_inf) << 2);
    std::array::from_fn(|plane_index| match Stat::ALL.get(plane_index) {
        Some(&stat) => stats.get(stat).unwrap_or(f64::NAN),
        None if plane_index == Plane::State.index() => state,
        // A float represents any u32 exactly.
        None => {
            tensor.checksum().map_or(f64::NAN, |text| (compute_stable_hash(text) as u32).into())
        }
    })
}

/// A matrix for each requested plane, with one row per tensor and one column per step.
///
/// NaN denotes an unknown statistic. [`get_state`](Self::get_state) reports the NaNs in a tensor's values.
/// Accessing a plane that was not requested panics.
pub struct StatisticsGrid {
    column_count: usize,
    planes: [Vec<f64>; PLANE_COUNT],
}

impl StatisticsGrid {
    /// Creates a grid in which every value of `planes` is unknown.
    pub(super) fn new(planes: &[Plane], row_count: usize, column_count: usize) -> Self {
        let mut grid = Self { column_count, planes: Default::default() };
        for plane in planes {
            grid.planes[plane.index()] = vec![f64::NAN; row_count * column_count];
        }
        grid
    }

    pub(super) fn get_row_mut(&mut self, plane: Plane, row: usize) -> &mut [f64] {
        &mut self.planes[plane.index()][row * self.column_count..][..self.column_count]
    }

    /// Returns the values of `stat` for one tensor.
    #[inline]
    pub fn get_row(&self, stat: Stat, row: usize) -> &[f64] {
        &self.planes[stat as usize][row * self.column_count..][..self.column_count]
    }

    /// Returns one value of `stat`, or NaN if it is unknown.
    #[inline]
    pub fn get(&self, stat: Stat, row: usize, column: usize) -> f64 {
        self.planes[stat as usize][row * self.column_count + column]
    }

    /// Returns a hash of the tensor's checksum, if the dump records one.
    pub fn get_checksum(&self, row: usize, column: usize) -> Option<u64> {
        let hash = self.planes[Plane::Checksum.index()][row * self.column_count + column];
        if hash.is_nan() { None } else { Some(hash as u64) }
    }

    /// Returns the tensor's non-finite values, or `None` if the step does not have the tensor.
    #[inline]
    pub fn get_state(&self, row: usize, column: usize) -> Option<NonFinite> {
        let flags = self.planes[PLANE_COUNT - 1][row * self.column_count + column];
        if flags.is_nan() {
            return None;
        }
        let has_bit = |bit: u8| flags as u8 >> bit & 1 == 1;
        Some(NonFinite { nan: has_bit(0), pos_inf: has_bit(1), neg_inf: has_bit(2) })
    }
}
