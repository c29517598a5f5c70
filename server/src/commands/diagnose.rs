//! `dumpscope diagnose`.

use super::indexing::open_volume;
use super::report_output::{print_gaps, print_html_report, print_table_report};
use crate::options::{AnalysisFormat, GlobalOptions, LanguageOption};
use crate::report::analyses::DiagnosisReport;
use crate::terminal::output::{ignore_broken_pipe, print_json, print_to_stderr};
use crate::terminal::progress::run_with_progress;
use anyhow::Result;
use dump_engine::{Assessed, FollowPolicy, Status, TaskContext};
use std::path::PathBuf;

/// Find where a NaN or an Inf originated
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  dumpscope diagnose /data/dumps/run-7\n  \
                        dumpscope diagnose /data/dumps --format json\n  \
                        dumpscope diagnose /data/dumps/run-7 --format html > report.html\n  \
                        dumpscope diagnose /data/dumps/run-7 --follow; [ $? = 1 ] && kill $TRAINING_PID")]
pub struct DiagnoseCommand {
    /// A volume of runs, a run, any directory inside one, or a file
    path: PathBuf,
    /// Keep reading a dump that is being written, and exit at the first finding
    #[arg(long)]
    follow: bool,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: AnalysisFormat,
    #[command(flatten)]
    language: LanguageOption,
}

impl DiagnoseCommand {
    pub fn run(self, options: &GlobalOptions) -> Result<Status> {
        let engine = options.create_engine()?;
        let volume = if self.follow {
            print_to_stderr(format_args!("Following {}. Stop with Ctrl-C.", self.path.display()));
            engine.follow_volume(&self.path, FollowPolicy::default(), &TaskContext::default())?
        } else {
            open_volume(&engine, &self.path)?
        };
        let Assessed { report: result, status } =
            run_with_progress("Diagnosing", |task| engine.diagnose_runs(&volume, task))?;
        let (report, language) =
            (DiagnosisReport { volume: volume.into(), result }, self.language.language);
        ignore_broken_pipe(match self.format {
            AnalysisFormat::Table => print_table_report(&report, language),
            AnalysisFormat::Json => print_json(&report.result.merged),
            AnalysisFormat::Html => print_html_report(&report, &engine, language),
        })?;
        print_gaps(&report);
        Ok(status)
    }
}
