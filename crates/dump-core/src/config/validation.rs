//! Validates a whole config.

use super::diagnostic::ConfigDiagnostic;
use super::report::Report;
use super::settings::DumpConfig;
use super::target::Target;
use super::{common, e2e, json, json_parser, lint};
use crate::message;

/// The result of validating a config. Diagnostics are sorted by line.
#[derive(Clone, Debug)]
pub struct CheckedConfig {
    /// The effective settings, or `None` if there are errors.
    pub config: Option<DumpConfig>,
    /// Conditions under which MindSpore refuses to start.
    pub errors: Vec<ConfigDiagnostic>,
    /// Settings that MindSpore accepts, but that dump nothing or are probably unintended.
    pub warnings: Vec<ConfigDiagnostic>,
}

/// Parses and validates a config as MindSpore does.
///
/// ```
/// use dump_core::config::{Device, validate_dump_config};
/// let checked = validate_dump_config(br#"{"common_dump_settings": {"iteration": "0, 2"}}"#, Device::Cpu.into());
/// assert!(checked.errors.iter().any(|error| error.key == "iteration"));
/// ```
pub fn validate_dump_config(bytes: &[u8], target: Target<'_>) -> CheckedConfig {
    let mut report = Report::default();
    let config = read_config(bytes, target, &mut report);
    let Report { mut errors, mut warnings } = report;
    errors.sort_by_key(|diagnostic| diagnostic.line);
    warnings.sort_by_key(|diagnostic| diagnostic.line);
    CheckedConfig { config: if errors.is_empty() { config } else { None }, errors, warnings }
}

fn read_config(bytes: &[u8], target: Target<'_>, report: &mut Report) -> Option<DumpConfig> {
    let root = json_parser::parse_json(bytes, report)?;
    if root.get("task").is_some() && root.get(common::BLOCK).is_none() {
        let message = message!(
            "config.msprobe_format",
            "This is a config for msprobe, which reads it itself. MindSpore's own has a \"common_dump_settings\" block."
        );
        report.errors.push(ConfigDiagnostic::new(common::BLOCK, root.line, message));
        return None;
    }
    lint::check_keys(&root, report);
    let e2e = e2e::read_settings(&root, target, report);
    let Some(block) = root.get(common::BLOCK) else {
        let message = match root.get("DumpSettings") {
            Some(_) => message!(
                "config.legacy_format",
                "This is a config for MindSpore 0.x. Rename \"DumpSettings\" to \"common_dump_settings\", and move \"enable\" and \"trans_flag\" into \"e2e_dump_settings\"."
            ),
            None => message!(
                "config.common_block_missing",
                "The block is required. Add \"common_dump_settings\": { … }."
            ),
        };
        report.errors.push(ConfigDiagnostic::new(common::BLOCK, root.line, message));
        return None;
    };
    if !matches!(block.value, json::Value::Object(_)) {
        report.add_error(
            block,
            message!(
                "config.expected_object",
                "Expected a block in braces, found %{found}.",
                found = block
            ),
        );
        return None;
    }
    Some(common::read_settings(block, &e2e, target, report))
}
