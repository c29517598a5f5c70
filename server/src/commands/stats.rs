//! `dumpscope stats`.

use super::indexing::{open_reference, open_volume};
use crate::options::{GlobalOptions, RowFormat};
use crate::render::parameters::{print_flagged_weights, print_parameter_table};
use crate::render::statistics::{StepTitles, print_row_chunk};
use crate::terminal::output::{print_file_errors, print_json, print_to_stderr};
use anyhow::{Result, bail, ensure};
use dump_api::TableQuery;
use dump_engine::export::csv;
use dump_engine::{
    Assessed, Engine, IndexedVolume, ParameterRecord, RowExportFormat, Status, StepParameters,
    TaskContext,
};
use std::io::{self, IsTerminal};
use std::path::PathBuf;

/// Print a row of statistics for each tensor
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  dumpscope stats /data/dumps/run/rank_0/Net/0/2\n  \
                        dumpscope stats /data/dumps/run --name 'attn softmax' --non-finite\n  \
                        dumpscope stats /data/dumps/run --format csv > stats.csv\n  \
                        dumpscope stats /data/dumps/run --parameters --reference /data/dumps/good")]
pub struct StatsCommand {
    /// A volume of runs, a run, any directory inside one, or a file
    path: PathBuf,
    /// Only operators whose name, module path or type has all these words, case-insensitively; or those of a line, as in train.py:44
    #[arg(long, value_name = "WORDS", conflicts_with = "parameters")]
    name: Option<String>,
    /// Only tensors with a NaN, an Inf or an overflow record
    #[arg(long, conflicts_with = "parameters")]
    non_finite: bool,
    /// A row for each weight instead: its norm, its gradient's norm and its update ratio
    #[arg(long)]
    parameters: bool,
    /// A run whose weights to show beside these
    #[arg(long, value_name = "PATH", requires = "parameters")]
    reference: Option<PathBuf>,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: StatsFormat,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum StatsFormat {
    #[default]
    Table,
    /// One object on each line
    Json,
    Csv,
    /// For DuckDB and Polars
    Parquet,
}

impl StatsCommand {
    pub fn run(self, options: &GlobalOptions) -> Result<Status> {
        if self.format == StatsFormat::Parquet && io::stdout().is_terminal() {
            bail!("--format parquet is binary; redirect stdout, as in `> stats.parquet`");
        }
        let engine = options.create_engine()?;
        let volume = open_volume(&engine, &self.path)?;
        if self.parameters {
            self.print_parameters(&engine, &volume)
        } else {
            self.print_tensors(&engine, &volume)
        }
    }

    fn print_tensors(&self, engine: &Engine, volume: &IndexedVolume) -> Result<Status> {
        let filter = self.build_filter();
        let is_filtered = filter.is_some();
        let query = engine.query_tensors(volume, filter)?;
        let task = TaskContext::default();
        let export = |format| query.export(format, io::stdout(), &task);
        let Assessed { report: match_count, status } = match self.format {
            StatsFormat::Json => export(RowExportFormat::JsonLines)?,
            StatsFormat::Csv => export(RowExportFormat::Csv)?,
            StatsFormat::Parquet => export(RowExportFormat::Parquet)?,
            StatsFormat::Table => {
                let mut titles = StepTitles::default();
                query.for_each_chunk(&task, |chunk| -> Result<()> {
                    if chunk.is_first_of_step {
                        titles.print_title(chunk.run_name(), chunk.step_id())?;
                    }
                    // Paths are too long for a table of every tensor.
                    Ok(print_row_chunk(&chunk, is_filtered)?)
                })?
            }
        };
        if is_filtered && match_count == 0 {
            print_to_stderr("no tensor matches the filter of --name and --non-finite");
        }
        print_file_errors(&volume.list_errors());
        Ok(status)
    }

    fn build_filter(&self) -> Option<TableQuery> {
        if self.name.is_none() && !self.non_finite {
            return None;
        }
        let name = self.name.clone().unwrap_or_default();
        Some(TableQuery { name, non_finite: self.non_finite, ..TableQuery::default() })
    }

    fn print_parameters(&self, engine: &Engine, volume: &IndexedVolume) -> Result<Status> {
        let format = match self.format {
            StatsFormat::Table => RowFormat::Table,
            StatsFormat::Json => RowFormat::Json,
            StatsFormat::Csv => RowFormat::Csv,
            StatsFormat::Parquet => {
                bail!("with --parameters, --format must be table, json or csv, got parquet")
            }
        };
        let reference = open_reference(engine, self.reference.as_deref())?;
        let mut titles = StepTitles::default();
        let mut is_header_printed = false;
        let print_step = |step: StepParameters<'_>| -> Result<()> {
            match format {
                RowFormat::Table => {
                    titles.print_title(step.run_name, step.step_id)?;
                    print_parameter_table(step.rows, reference.is_some())?;
                }
                RowFormat::Json => {
                    step.iter_records().try_for_each(|record| print_json(&record))?
                }
                RowFormat::Csv => {
                    if !is_header_printed {
                        csv::write_header::<ParameterRecord<'_>>(&mut io::stdout())?;
                        is_header_printed = true;
                    }
                    csv::write_records(&mut io::stdout(), step.iter_records())?;
                }
            }
            Ok(())
        };
        let task = TaskContext::default();
        let Assessed { report, status } =
            engine.query_parameters(volume, reference.as_ref(), &task, print_step)?;
        if format == RowFormat::Table {
            print_flagged_weights(&report.flagged_weights)?;
        }
        print_file_errors(&report.errors);
        ensure!(
            report.step_count > 0,
            "no weights found in {}; dump the optimizer's inputs, or msprobe's level L0 or mix",
            self.path.display()
        );
        Ok(status)
    }
}
