//! `dumpscope verify`.

use super::indexing::open_volume;
use super::report_output::{print_gaps, print_html_report, print_table_report};
use crate::options::{AnalysisFormat, GlobalOptions, LanguageOption};
use crate::report::analyses::VerificationReport;
use crate::terminal::output::{ignore_broken_pipe, print_json, print_to_stderr};
use crate::terminal::progress::run_with_progress;
use anyhow::Result;
use dump_api::VerifyQuery;
use dump_engine::{Assessed, Status};
use std::path::PathBuf;

/// Recompute each call from its inputs, to find a kernel or a device that computes a wrong result
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  dumpscope verify /data/dumps/run-7\n  \
                        dumpscope verify /data/dumps/run-7 --only MatMul --full\n  \
                        dumpscope verify /data/dumps --format json")]
pub struct VerifyCommand {
    /// A volume of runs, a run, or any directory inside one
    path: PathBuf,
    /// Only calls whose name or type matches; a regular expression, or text with *. Repeatable
    #[arg(long, value_name = "PATTERN")]
    only: Vec<String>,
    /// Exclude calls whose name or type matches. Repeatable
    #[arg(long, value_name = "PATTERN")]
    ignore: Vec<String>,
    /// Recompute every element of large products and attention, instead of screening or sampling
    #[arg(long)]
    full: bool,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: AnalysisFormat,
    #[command(flatten)]
    language: LanguageOption,
}

impl VerifyCommand {
    pub fn run(self, options: &GlobalOptions) -> Result<Status> {
        let query = VerifyQuery {
            only: self.only.join("|"),
            ignore: self.ignore.join("|"),
            full: self.full,
        };
        let engine = options.create_engine()?;
        let volume = open_volume(&engine, &self.path)?;
        let Assessed { report: result, status } =
            run_with_progress("Verifying", |task| engine.verify_runs(&volume, &query, task))?;
        let report = VerificationReport { volume: volume.into(), result };
        let language = self.language.language;
        ignore_broken_pipe(match self.format {
            AnalysisFormat::Table => print_table_report(&report, language),
            AnalysisFormat::Json => print_json(&report.result),
            AnalysisFormat::Html => print_html_report(&report, &engine, language),
        })?;
        if status == Status::Incomplete && self.format != AnalysisFormat::Table {
            print_to_stderr(&report.result.summary[0].text);
        }
        print_gaps(&report);
        Ok(status)
    }
}
