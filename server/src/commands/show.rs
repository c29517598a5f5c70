//! `dumpscope show`.

use crate::options::{GlobalOptions, ReportFormat};
use crate::render::tensor::{print_distribution, print_slice};
use crate::terminal::output::print_json;
use crate::terminal::progress::run_with_progress;
use anyhow::Result;
use dump_engine::{SliceRequest, Status};
use std::path::PathBuf;

/// The size of the default slice in the table format, which fits in a terminal.
const TABLE_CORNER_ELEMENTS: u64 = 144;

/// Print one tensor: its values, statistics and histogram
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  dumpscope show weights.npy --slice '0,:,2:5'\n  \
                        dumpscope show /data/dumps/run/rank_0/Net/0/2/Exp.*.output.0.*")]
pub struct ShowCommand {
    /// The tensor's file. A pattern must match only one
    file: PathBuf,
    /// Which values to print, in NumPy's syntax [default: a corner of 144 elements, or of 10,000
    /// in JSON]
    #[arg(long, allow_hyphen_values = true)]
    slice: Option<String>,
    /// Which tensor of a file with several: its name, or a container's slot such as input.1
    /// [default: the only tensor, or a container's first output]
    #[arg(long, value_name = "NAME")]
    tensor: Option<String>,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
}

impl ShowCommand {
    pub fn run(self, options: &GlobalOptions) -> Result<Status> {
        let request = match (&self.slice, self.format) {
            (Some(expression), _) => SliceRequest::Expression(expression),
            (None, ReportFormat::Json) => SliceRequest::default(),
            (None, ReportFormat::Table) => {
                SliceRequest::Corner { max_elements: TABLE_CORNER_ELEMENTS }
            }
        };
        let engine = options.create_engine()?;
        let (values, slice) = engine.read_slice(&self.file, self.tensor.as_deref(), request)?;
        // The slice is printed first, because the distribution reads the whole tensor.
        if self.format == ReportFormat::Table {
            print_slice(&values, &slice)?;
        }
        let distribution = run_with_progress("Reading", |task| values.compute_distribution(task))?;
        match self.format {
            ReportFormat::Table => print_distribution(&distribution)?,
            ReportFormat::Json => print_json(&values.build_report(slice, distribution))?,
        }
        Ok(Status::Success)
    }
}
