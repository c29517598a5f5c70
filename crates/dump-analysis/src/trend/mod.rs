//! Queries on how tensors change over the iterations of a run.
//!
//! | Query | Result |
//! |---|---|
//! | [`series()`] | One statistic of one tensor, with a line for each rank and its anomalies |
//! | [`map()`] | One statistic of many tensors, as a heat map |
//! | [`histograms()`] | The distributions of one tensor |
//! | [`tensor_change()`] | The difference of one tensor from the previous iteration |
//! | [`parameters()`] | The norms and anomalies of every weight in one step |
//! | [`query_training_curves()`] | The loss and the global gradient norm |

mod events;
mod heat_map;
mod heat_map_row;
mod histogram_stack;
mod lines;
mod messages;
mod parameter_anomalies;
mod parameter_grid;
mod parameter_norms;
mod parameter_table;
mod parameter_window;
mod previous_iteration;
mod selection;
mod tensor_track;
mod tensor_trend;
mod training_curves;

pub use heat_map::{TrendMap, query_heat_map};
pub use histogram_stack::query_histograms;
pub use parameter_table::{query_parameters, scan_parameters};
pub use previous_iteration::query_tensor_change;
pub use tensor_trend::query_tensor_trend;
pub use training_curves::query_training_curves;
