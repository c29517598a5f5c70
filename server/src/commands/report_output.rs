//! Prints the report of an analysis.

use crate::report::analyses::AnalysisReport;
use crate::report::{Language, write_document};
use crate::terminal::output::{print_file_errors, print_html, print_to_stderr};
use crate::terminal::progress::run_with_progress;
use dump_engine::Engine;
use std::io;

pub fn print_table_report(report: &impl AnalysisReport, language: Language) -> io::Result<()> {
    write_document(&mut io::stdout(), &report.build_document(), language)
}

pub fn print_html_report(
    report: &impl AnalysisReport,
    engine: &Engine,
    language: Language,
) -> io::Result<()> {
    print_html(&run_with_progress("Charting", |task| report.render_html(engine, language, task)))
}

/// Prints what the dump lacks, and the files that could not be read, to stderr.
pub fn print_gaps(report: &impl AnalysisReport) {
    let (gaps, errors) = report.list_gaps();
    for gap in gaps {
        print_to_stderr(format_args!("missing: {}", gap.text));
    }
    print_file_errors(errors);
}
