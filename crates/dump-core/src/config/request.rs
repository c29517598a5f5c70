//! Generates a config.

use super::iterations::Iterations;
use super::settings::{DEVICES_PER_HOST, SavedData};
use itertools::Itertools;
use serde_json::Value;

/// The parameters of a generated config. The default dumps every tensor of every iteration.
#[derive(Clone, Debug)]
pub struct ConfigRequest {
    pub path: String,
    pub net_name: String,
    pub iterations: Iterations,
    /// Empty for all ranks. A config lists device ids, so the same devices of other hosts also
    /// dump.
    pub ranks: Vec<u32>,
    /// Full names, types or `name-regex(…)` entries; empty for all.
    pub kernels: Vec<String>,
    pub saved_data: SavedData,
}

impl Default for ConfigRequest {
    fn default() -> Self {
        Self {
            path: "/tmp/dump".into(),
            net_name: "Net".into(),
            iterations: Iterations::default(),
            ranks: Vec::new(),
            kernels: Vec::new(),
            saved_data: SavedData::Tensor,
        }
    }
}

impl ConfigRequest {
    /// Renders the file for `MINDSPORE_DUMP_CONFIG`. It saves both inputs and outputs.
    pub fn to_json(&self) -> String {
        let quote = |text: &str| Value::from(text).to_string();
        let (path, net_name) = (quote(&self.path), quote(&self.net_name));
        let (iterations, saved_data) =
            (&self.iterations, SavedData::NAMES[self.saved_data as usize].0);
        let dump_mode = u8::from(!self.kernels.is_empty());
        let kernels = match &*self.kernels {
            [] => String::new(),
            entries => format!(
                "\n      {}\n    ",
                entries.iter().map(|name| quote(name)).unique().join(",\n      ")
            ),
        };
        let is_requested = |id: &u32| {
            self.ranks.is_empty() || self.ranks.iter().any(|rank| rank % DEVICES_PER_HOST == *id)
        };
        let devices = (0..DEVICES_PER_HOST).filter(is_requested).join(", ");
        format!(
            r#"{{
  "common_dump_settings": {{
    "op_debug_mode": 0,
    "dump_mode": {dump_mode},
    "path": {path},
    "net_name": {net_name},
    "iteration": "{iterations}",
    "saved_data": "{saved_data}",
    "input_output": 0,
    "kernels": [{kernels}],
    "support_device": [{devices}]
  }},
  "e2e_dump_settings": {{
    "enable": true,
    "trans_flag": true
  }}
}}
"#
        )
    }
}
