//! `dumpscope compare`.

use super::report_output::{print_gaps, print_html_report, print_table_report};
use crate::input_files::read_name_map;
use crate::options::{GlobalOptions, LanguageOption, RowAnalysisFormat};
use crate::report::analyses::ComparisonReport;
use crate::terminal::output::{ignore_broken_pipe, is_broken_pipe, print_json, print_to_stderr};
use crate::terminal::progress::run_with_progress;
use anyhow::Result;
use dump_api::ComparisonOutcome;
use dump_engine::{Assessed, CompareRequest, Status};
use std::io;
use std::path::PathBuf;

/// Find where a run first diverges from a reference
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  dumpscope compare /data/dumps/new /data/dumps/good\n  \
    dumpscope compare /data/dumps/run/rank_1 /data/dumps/run/rank_0 --only optimizer\n  \
    dumpscope compare /data/dumps/new /data/dumps/good --format csv > pairs.csv")]
pub struct CompareCommand {
    /// A run, a rank, an iteration or a file
    path: PathBuf,
    /// The dump with the expected values, in any format
    reference: PathBuf,
    /// Only calls whose name or type matches; a regular expression, or text with *. Repeatable
    #[arg(long, value_name = "PATTERN")]
    only: Vec<String>,
    /// Exclude calls whose name or type matches. Repeatable
    #[arg(long, value_name = "PATTERN")]
    ignore: Vec<String>,
    /// A TOML file of renamed scopes, with lines such as "layers.*.attention" = "blocks.*.attn"
    #[arg(long, value_name = "FILE")]
    map: Option<PathBuf>,
    /// A second run of the reference, which sets the expected difference of each tensor
    #[arg(long, value_name = "RERUN", conflicts_with_all = ["rtol", "atol", "exact"])]
    noise: Option<PathBuf>,
    /// Instead of rounding error, allow |value - reference| <= ATOL + RTOL * |reference|
    #[arg(long, allow_negative_numbers = true)]
    rtol: Option<f64>,
    /// The absolute part of that tolerance. Whichever of the two is not given is 0
    #[arg(long, allow_negative_numbers = true)]
    atol: Option<f64>,
    /// Allow no difference at all
    #[arg(long, conflicts_with_all = ["rtol", "atol"])]
    exact: bool,
    /// The output format. CSV has a row for each pair, and for each tensor without a counterpart
    #[arg(long, value_enum, default_value_t)]
    format: RowAnalysisFormat,
    #[command(flatten)]
    language: LanguageOption,
}

impl CompareCommand {
    pub fn run(self, options: &GlobalOptions) -> Result<Status> {
        let (format, language) = (self.format, self.language.language);
        let request = self.into_request()?;
        let engine = options.create_engine()?;
        let result = run_with_progress("Comparing", |task| -> Result<_> {
            if format == RowAnalysisFormat::Csv {
                Ok(engine.export_comparison(&request, &mut io::stdout(), task)?)
            } else {
                Ok(engine.compare_runs(&request, task)?)
            }
        });
        let Assessed { report: result, status } = match result {
            // The reader of the CSV rows exited before the comparison had a verdict.
            Err(error) if is_broken_pipe(&error) => return Ok(Status::Incomplete),
            result => result?,
        };
        let report = ComparisonReport { request, result };
        let comparison = &report.result.comparison;
        ignore_broken_pipe(match format {
            RowAnalysisFormat::Table => print_table_report(&report, language),
            RowAnalysisFormat::Json => print_json(comparison),
            RowAnalysisFormat::Csv => Ok(()),
            RowAnalysisFormat::Html => print_html_report(&report, &engine, language),
        })?;
        print_gaps(&report);
        if comparison.outcome == ComparisonOutcome::Incomplete && format != RowAnalysisFormat::Table
        {
            comparison.summary.iter().for_each(print_to_stderr);
        }
        Ok(status)
    }

    fn into_request(self) -> Result<CompareRequest> {
        let name_map = read_name_map(self.map.as_deref())?;
        Ok(CompareRequest {
            target: self.path,
            reference: self.reference,
            noise: self.noise,
            only: self.only,
            ignore: self.ignore,
            name_map,
            rtol: if self.exact { Some(0.0) } else { self.rtol },
            atol: self.atol,
        })
    }
}
