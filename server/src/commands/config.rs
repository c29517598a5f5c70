//! `dumpscope config`.

use crate::input_files::read_config;
use crate::options::{GlobalOptions, ReportFormat};
use crate::render::config::print_config_report;
use crate::terminal::output::{ignore_broken_pipe, print_file_errors, print_json, print_line};
use crate::terminal::progress::run_with_progress;
use anyhow::{Result, ensure};
use dump_core::config::{ConfigRequest, Device};
use dump_engine::{Assessed, ConfigCheck, Status};
use std::path::{Path, PathBuf};

/// Validate a dump config as MindSpore would, and count what it selects
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  dumpscope config --starter > dump.json\n  \
                        dumpscope config dump.json --device gpu\n  \
                        dumpscope config dump.json --against /data/dumps/run")]
pub struct ConfigCommand {
    /// The file for MINDSPORE_DUMP_CONFIG
    #[arg(required_unless_present = "starter")]
    file: Option<PathBuf>,
    /// Print a config that dumps everything, as a template
    #[arg(long, conflicts_with_all = ["file", "against", "device"])]
    starter: bool,
    /// The device to validate for [default: that of the run given with --against, or else ascend]
    #[arg(long, value_name = "ascend|gpu|cpu")]
    device: Option<Device>,
    /// Count what the config selects in this dump
    #[arg(long, value_name = "PATH")]
    against: Option<PathBuf>,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
}

impl ConfigCommand {
    pub fn run(self, options: &GlobalOptions) -> Result<Status> {
        match &self.file {
            Some(file) if !self.starter => self.check_file(file, options),
            _ => {
                ConfigRequest::default().to_json().lines().try_for_each(print_line)?;
                Ok(Status::Success)
            }
        }
    }

    fn check_file(&self, file: &Path, options: &GlobalOptions) -> Result<Status> {
        ensure!(
            !file.is_dir(),
            "FILE must be a config file, got the directory {}; pass a dump with --against",
            file.display()
        );
        let text = read_config(file)?;
        let diagnostic_path = std::env::var("MS_DIAGNOSTIC_DATA_PATH").ok();
        let check = ConfigCheck {
            text: &text,
            device: self.device,
            diagnostic_path: diagnostic_path.as_deref(),
        };
        let Assessed { report, status } = match &self.against {
            Some(path) => {
                let engine = options.create_engine()?;
                run_with_progress("Counting", |task| engine.check_config(check, path, task))?
            }
            None => check.validate(),
        };
        ignore_broken_pipe(match self.format {
            ReportFormat::Table => print_config_report(file, &report),
            ReportFormat::Json => print_json(&report),
        })?;
        if let Some(selection) = &report.selection {
            print_file_errors(&selection.file_errors);
        }
        Ok(status)
    }
}
