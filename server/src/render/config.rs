//! The report of `config`.

use super::cells::format_optional;
use crate::terminal::output::{print_line, print_table};
use bytesize::ByteSize;
use dump_api::{ConfigMessage, ConfigReport, ConfigSelection};
use dump_core::config::Iterations;
use std::io;
use std::path::Path;

pub fn print_config_report(path: &Path, report: &ConfigReport) -> io::Result<()> {
    for (severity, messages) in [("error", &report.errors), ("warning", &report.warnings)] {
        for message in messages {
            print_line(format_config_message(path, severity, message))?;
        }
    }
    let verdict = if report.valid { "accepts" } else { "refuses" };
    print_line(format_args!("MindSpore {verdict} this config on {}.", report.device))?;
    if let Some(selection) = &report.selection {
        print_selection(selection)?;
    }
    Ok(())
}

/// Returns `PATH:LINE: SEVERITY: KEY: MESSAGE`, which editors parse as a location.
pub fn format_config_message(path: &Path, severity: &str, message: &ConfigMessage) -> String {
    let ConfigMessage { key, line, message } = message;
    let mut location = path.display().to_string();
    if let Some(line) = line {
        location += &format!(":{line}");
    }
    if key.is_empty() {
        format!("{location}: {severity}: {message}")
    } else {
        format!("{location}: {severity}: {key}: {message}")
    }
}

pub fn format_unused_kernel(entry: &str) -> String {
    format!("The kernels entry \"{entry}\" matches nothing.")
}

fn print_selection(selection: &ConfigSelection) -> io::Result<()> {
    let counts = &selection.selected;
    print_line("It selects:")?;
    print_table([
        ["  operators", &counts.operators.to_string()],
        ["  parameters", &counts.parameters.to_string()],
        ["  tensors", &counts.tensors.to_string()],
        ["  size", &ByteSize(counts.bytes).to_string()],
        ["  ranks", &format_ranges(&counts.ranks)],
        ["  iterations", &format_ranges(&counts.iterations)],
    ])?;
    for entry in &selection.unused_kernels {
        print_line(format_unused_kernel(entry))?;
    }
    Ok(())
}

fn format_ranges(numbers: &[u32]) -> String {
    if numbers.is_empty() {
        return format_optional(None::<u32>);
    }
    Iterations::from_iter(numbers.iter().copied()).to_string()
}
