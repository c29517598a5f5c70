//! Validates a dump config as MindSpore does.

use super::selection::count_selection;
use crate::status::{Assessed, Status};
use dump_api::{ConfigMessage, ConfigReport};
use dump_core::config::{self, Device, DumpConfig, Target};
use dump_store::{Result, Store, TaskContext, Volume};

/// A dump config, with the environment of the job that would use it.
#[derive(Clone, Copy)]
pub struct ConfigCheck<'a> {
    pub text: &'a [u8],
    /// The default is the device of the dump that the config is checked against, or else Ascend.
    pub device: Option<Device>,
    /// The value of `MS_DIAGNOSTIC_DATA_PATH`.
    pub diagnostic_path: Option<&'a str>,
}

impl ConfigCheck<'_> {
    /// Validates the config without a dump. An invalid config is a finding.
    pub fn validate(self) -> Assessed<ConfigReport> {
        let (report, _) = self.parse(self.device.unwrap_or_default());
        assess_report(report)
    }

    pub(crate) fn validate_against(
        self,
        store: &Store,
        volume: &Volume,
        task: &TaskContext,
    ) -> Result<Assessed<ConfigReport>> {
        let device = self.device.or_else(|| volume.runs().first()?.read_stored_config().device);
        let (mut report, config) = self.parse(device.unwrap_or_default());
        if let Some(config) = config {
            let mut selection = count_selection(store, volume.runs(), &config, task)?;
            selection.file_errors.extend_from_slice(volume.errors());
            for (key, message) in &selection.excluding_keys {
                let message = message.to_string();
                report.warnings.push(ConfigMessage { key: key.clone(), line: None, message });
            }
            report.selection = Some(selection);
        }
        Ok(assess_report(report))
    }

    fn parse(self, device: Device) -> (ConfigReport, Option<DumpConfig>) {
        let target = Target::Job { device, diagnostic_path: self.diagnostic_path };
        let checked = config::validate_dump_config(self.text, target);
        let report = ConfigReport {
            valid: checked.config.is_some(),
            device,
            errors: checked.errors.iter().map(ConfigMessage::from).collect(),
            warnings: checked.warnings.iter().map(ConfigMessage::from).collect(),
            selection: None,
        };
        (report, checked.config)
    }
}

fn assess_report(report: ConfigReport) -> Assessed<ConfigReport> {
    let selection = report.selection.as_ref();
    let is_complete = selection.is_none_or(|selection| selection.file_errors.is_empty());
    Assessed { status: Status::new(!report.valid, is_complete), report }
}
