//! Formats a request for a dump as the config file of a dump tool.

use dump_core::config::{ConfigRequest, SavedData};
use serde_json::json;

/// A placeholder for the output directory, which the user replaces.
const OUTPUT_DIRECTORY: &str = "/tmp/dump_next";

/// What to dump. An empty list of ranks or operators selects all.
pub struct DumpRequest {
    pub iterations: Vec<u32>,
    pub ranks: Vec<u32>,
    pub operators: Vec<String>,
    /// Whether to save the values of tensors, as opposed to statistics.
    pub saves_values: bool,
}

pub fn format_mindspore_config(request: DumpRequest, net_name: Option<String>) -> String {
    ConfigRequest {
        path: OUTPUT_DIRECTORY.into(),
        net_name: net_name.unwrap_or_else(|| ConfigRequest::default().net_name),
        iterations: request.iterations.into_iter().collect(),
        ranks: request.ranks,
        kernels: request.operators,
        saved_data: if request.saves_values { SavedData::Tensor } else { SavedData::Statistic },
    }
    .to_json()
}

/// The level `mix` requires the job to pass its model to msprobe, as one that `has_modules` does.
pub fn format_msprobe_config(request: &DumpRequest, has_modules: bool) -> String {
    let task = if request.saves_values { "tensor" } else { "statistics" };
    let config = json!({
        "task": task,
        "dump_path": OUTPUT_DIRECTORY,
        "rank": request.ranks,
        "step": request.iterations,
        "level": if has_modules { "mix" } else { "L1" },
        // The default omits casts, views, `cat` and `clamp`.
        "risk_level": "ALL",
        task: {"scope": [], "list": request.operators, "data_mode": ["all"]},
    });
    format!("{config:#}\n")
}
