//! The third tier of the index: the statistics of every tensor across all steps of a run.
//!
//! The steps are stored in immutable [`block`]s, each ordered by statistic and then by tensor, so
//! the series of one tensor takes a few small reads. Blocks are added as a run grows.

mod block;
mod block_builder;
mod block_files;
mod block_selection;
mod catalog;
mod encoding;
mod grid;
mod series_builder;
mod series_loader;
mod statistics_series;

pub use catalog::{CatalogEntry, SeriesTensor, TensorCatalog};
pub use grid::{Plane, StatisticsGrid};
pub use series_loader::SeriesLoader;
pub use statistics_series::StatisticsSeries;
