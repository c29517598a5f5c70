//! A virtualised table over a paged endpoint. Only the rows near the viewport are loaded and
//! rendered.

mod column;
mod column_widths;
mod grid;
mod header;
mod paged_table;
mod rows;
mod source;
mod viewport;

pub use column::{SortState, TableColumn};
pub use paged_table::PagedTable;
pub use source::TableSource;
