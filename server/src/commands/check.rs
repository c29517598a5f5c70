//! `dumpscope check`.

use super::indexing::{open_reference, open_volume};
use super::report_output::{print_gaps, print_html_report, print_table_report};
use crate::input_files::read_rules;
use crate::options::{GlobalOptions, LanguageOption, RowAnalysisFormat};
use crate::report::analyses::RuleReport;
use crate::terminal::output::{ignore_broken_pipe, print_json, print_to_stderr};
use crate::terminal::progress::run_with_progress;
use anyhow::Result;
use dump_api::RuleViolation;
use dump_engine::export::csv;
use dump_engine::{Assessed, Status};
use std::io;
use std::path::PathBuf;

/// Check rules: vanishing gradients, dead weights, spikes and so on
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  dumpscope check /data/dumps/run\n  \
                        dumpscope check /data/dumps/run --rules rules.toml --format json\n  \
                        dumpscope check /data/dumps/run --reference /data/dumps/good --only drift")]
pub struct CheckCommand {
    /// A volume of runs, a run, any directory inside one, or a file
    path: PathBuf,
    /// A TOML file that changes the built-in rules or adds to them
    #[arg(long, value_name = "FILE", env = "DUMPSCOPE_RULES")]
    rules: Option<PathBuf>,
    /// Check only these rules, separated by commas, even if they are disabled
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    only: Vec<String>,
    /// A good run, as the baseline of the drift rule
    #[arg(long, value_name = "PATH")]
    reference: Option<PathBuf>,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: RowAnalysisFormat,
    #[command(flatten)]
    language: LanguageOption,
}

impl CheckCommand {
    pub fn run(self, options: &GlobalOptions) -> Result<Status> {
        let mut rules = read_rules(self.rules.as_deref())?;
        if !self.only.is_empty() {
            rules = rules.select(&self.only)?;
        }
        let engine = options.create_engine()?;
        let volume = open_volume(&engine, &self.path)?;
        let reference = open_reference(&engine, self.reference.as_deref())?;
        let Assessed { report: result, status } = run_with_progress("Checking", |task| {
            engine.check_rules(&volume, &rules, reference.as_ref(), task)
        })?;
        let is_drift_skipped = result.skipped_rules.iter().any(|skipped| skipped.rule == "drift");
        let (report, language) =
            (RuleReport { volume: volume.into(), result }, self.language.language);
        ignore_broken_pipe(match self.format {
            RowAnalysisFormat::Table => print_table_report(&report, language),
            RowAnalysisFormat::Json => print_json(&report.result),
            RowAnalysisFormat::Csv => print_csv(&report.result.violations),
            RowAnalysisFormat::Html => print_html_report(&report, &engine, language),
        })?;
        if is_drift_skipped && reference.is_none() && !self.only.is_empty() {
            print_to_stderr("The rule drift requires a good run as --reference.");
        }
        print_gaps(&report);
        Ok(status)
    }
}

fn print_csv(violations: &[RuleViolation]) -> io::Result<()> {
    csv::write_header::<RuleViolation>(&mut io::stdout())?;
    csv::write_records(&mut io::stdout(), violations)
}
