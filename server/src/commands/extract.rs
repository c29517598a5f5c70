//! `dumpscope extract`.

use crate::input_files::read_config;
use crate::options::{GlobalOptions, ReportFormat};
use crate::render::config::{format_config_message, format_unused_kernel};
use crate::terminal::output::{print_file_errors, print_json, print_line, print_to_stderr};
use crate::terminal::progress::run_with_progress;
use anyhow::{Result, bail};
use bytesize::ByteSize;
use dump_core::config::{self, Target};
use dump_engine::{Assessed, ExtractionConfig, Status, TaskContext};
use rustix::process::Signal;
use std::io;
use std::path::{Path, PathBuf};
use tokio::signal::unix::{SignalKind, signal};

/// Write a smaller or converted dump, in MindSpore's layout
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  dumpscope extract /data/dumps/run --out small --config cut.json\n  \
                        dumpscope extract /data/dumps/run/rank_0/Net/0/2 --out as-npy"
)]
pub struct ExtractCommand {
    /// A volume of runs, a run, any directory inside one, or a file
    path: PathBuf,
    /// The output directory. It must not contain a dump, or be inside one
    #[arg(long = "out", value_name = "DIR")]
    output_directory: PathBuf,
    /// A dump config that selects what to keep [default: everything]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
}

impl ExtractCommand {
    pub fn run(self, options: &GlobalOptions) -> Result<Status> {
        let config = self.config.as_deref().map(load_config).transpose()?;
        let plan = options.create_engine()?.plan_extraction(&self.path, config)?;
        let Assessed { report, status } = run_with_progress("Extracting", |task| -> Result<_> {
            cancel_on_signals(task)?;
            Ok(plan.write_to(&self.output_directory, task)?)
        })?;
        for entry in &report.unused_kernels {
            print_to_stderr(format_args!("warning: {}", format_unused_kernel(entry)));
        }
        if report.tensors == 0 && report.file_errors.is_empty() {
            print_to_stderr(
                "warning: no tensor is selected; check iteration, support_device and kernels in \
                 the config",
            );
        }
        match self.format {
            ReportFormat::Json => print_json(&report)?,
            ReportFormat::Table => print_line(format_args!(
                "Wrote {} tensors to {}: {} files, {}.",
                report.tensors,
                self.output_directory.display(),
                report.files,
                ByteSize(report.bytes)
            ))?,
        }
        print_file_errors(&report.file_errors);
        Ok(status)
    }
}

/// Reads and parses a config, and prints its errors and warnings to stderr.
fn load_config(path: &Path) -> Result<ExtractionConfig> {
    let text = read_config(path)?;
    let checked = config::validate_dump_config(&text, Target::Extract);
    for (severity, diagnostics) in [("error", &checked.errors), ("warning", &checked.warnings)] {
        for diagnostic in diagnostics {
            print_to_stderr(format_config_message(path, severity, &diagnostic.into()));
        }
    }
    let Some(config) = checked.config else {
        bail!("--config {} is invalid; nothing was written", path.display());
    };
    Ok(ExtractionConfig { config, text })
}

/// Makes the terminating signals cancel `task` instead, so that it removes its partial files.
fn cancel_on_signals(task: &TaskContext) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    for number in [Signal::INT, Signal::TERM, Signal::XFSZ].map(Signal::as_raw) {
        let _runtime_context = runtime.enter();
        let mut signals = signal(SignalKind::from_raw(number))?;
        let task = task.clone();
        runtime.spawn(async move {
            if signals.recv().await.is_some() {
                task.cancel();
            }
        });
    }
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    Ok(())
}
