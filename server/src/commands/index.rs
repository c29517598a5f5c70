//! `dumpscope index`.

use super::shard_argument::parse_shard;
use crate::options::{GlobalOptions, ReportFormat};
use crate::terminal::output::{print_file_errors, print_json, print_line};
use crate::terminal::progress::run_with_progress;
use anyhow::Result;
use bytesize::ByteSize;
use dump_engine::{Assessed, Shard, Status};
use std::path::PathBuf;

/// Build the index ahead of time
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  dumpscope index /data/dumps\n  \
                        dumpscope index /data/dumps --shard 3/16 --index-dir /data/index")]
pub struct IndexCommand {
    /// A volume of runs, a run, any directory inside one, or a file
    path: PathBuf,
    /// Index only shard I of N, counting from 0; `auto` reads both from Slurm or Kubernetes
    #[arg(long, value_name = "I/N", value_parser = parse_shard)]
    shard: Option<Shard>,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
}

impl IndexCommand {
    pub fn run(self, options: &GlobalOptions) -> Result<Status> {
        let engine = options.create_engine()?;
        let Assessed { report, status } =
            run_with_progress("Indexing", |task| engine.index_runs(&self.path, self.shard, task))?;
        match self.format {
            ReportFormat::Json => print_json(&report)?,
            ReportFormat::Table if report.tensors == 0 => print_line("Nothing new to read.")?,
            ReportFormat::Table => {
                let size = ByteSize(report.bytes);
                print_line(format_args!("Read {} tensors ({size}).", report.tensors))?;
            }
        }
        print_file_errors(&report.file_errors);
        Ok(status)
    }
}
