//! How a heat map displays non-finite values.

use dump_core::NonFinite;
use dump_core::values::Tile;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum NonFiniteStyle {
    Nan,
    PositiveInf,
    NegativeInf,
}

impl NonFiniteStyle {
    /// In order of precedence, for a cell that contains several kinds.
    pub const ALL: [Self; 3] = [Self::Nan, Self::PositiveInf, Self::NegativeInf];

    /// Returns the style of the cell at `cell_index`, unless all its elements are finite.
    pub fn from_cell(tile: &Tile, cell_index: usize) -> Option<Self> {
        let non_finite = tile.get_non_finite(cell_index);
        Self::ALL.into_iter().find(|style| style.is_present(non_finite))
    }

    pub fn is_present(self, non_finite: NonFinite) -> bool {
        match self {
            Self::Nan => non_finite.nan,
            Self::PositiveInf => non_finite.pos_inf,
            Self::NegativeInf => non_finite.neg_inf,
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Nan => "NaN",
            Self::PositiveInf => "+Inf",
            Self::NegativeInf => "-Inf",
        }
    }

    /// The same shape as the marker in a chart.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Nan => "×",
            Self::PositiveInf => "▲",
            Self::NegativeInf => "▼",
        }
    }

    /// A colour that occurs in no colour map.
    pub fn rgb(self) -> u32 {
        match self {
            Self::Nan => 0xff2fd0,
            Self::PositiveInf => 0xff3b30,
            Self::NegativeInf => 0xb7a4f2,
        }
    }

    /// Whether a cell is on one of this style's diagonal, horizontal or vertical stripes.
    pub fn is_on_stripe(self, row: usize, column: usize) -> bool {
        let offset = match self {
            Self::Nan => row + column,
            Self::PositiveInf => row,
            Self::NegativeInf => column,
        };
        offset % 4 == 3
    }
}
