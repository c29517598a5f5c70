//! Queries on the rows of a compared step.

mod detail;
mod profile;
mod selection;
mod tile;

pub use detail::{read_pair_detail, read_row_with_worst_elements};
pub use profile::build_error_profile;
pub use selection::select_rows;
pub use tile::read_difference_tile;
