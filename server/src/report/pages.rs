//! The HTML report of each analysis: its document, its charts, and what the dump lacks.

use super::charts::{
    build_error_figures, build_mismatch_figure, build_path_figure, build_training_figures,
};
use super::document::{Document, row};
use super::html::render_page;
use super::language::Language;
use super::phrases::describe_omitted_rows;
use super::{check, comparison, verification};
use dump_api::{
    CheckReport, Comparison, Diagnosis, ErrorPoint, RenderedMessage, TrainingCurves, Verification,
    message,
};
use dump_chart::training_charts::Findings;
use dump_core::FileError;

/// Keeps the file small if a whole volume is unreadable.
const MAX_FILE_ERRORS: usize = 50;

/// `document` is that of the runs that `diagnosis` merges, and `curves` are of the origin's run.
pub fn render_diagnosis_page(
    subject: &str,
    mut document: Document,
    diagnosis: &Diagnosis,
    curves: &TrainingCurves,
    language: Language,
) -> String {
    add_gaps(&mut document, &diagnosis.missing_data, &diagnosis.file_errors);
    let findings = Findings { origin: diagnosis.verdict.origin.as_ref(), ..Findings::default() };
    let mut figures = build_training_figures(curves, findings, language);
    figures.extend(build_path_figure(diagnosis, language));
    let title = message!("report.title.diagnosis", "Diagnosis of %{run}", run = subject);
    render_page(&title, &document, &figures, language)
}

/// `names` are those of the target and the reference, and `errors` are those of the step of the
/// first divergence.
pub fn render_comparison_page(
    [run, reference]: [&str; 2],
    report: &Comparison,
    has_several_runs: bool,
    errors: &[ErrorPoint],
    language: Language,
) -> String {
    let mut document = comparison::build_document(report, has_several_runs);
    add_gaps(&mut document, &[], &report.file_errors);
    let title = message!(
        "report.title.comparison",
        "Comparison of %{run} with %{reference}",
        run = run,
        reference = reference
    );
    render_page(&title, &document, &build_error_figures(report, errors, language), language)
}

pub fn render_verification_page(
    run_names: &[&str],
    report: &Verification,
    language: Language,
) -> String {
    let mut document = verification::build_document(report, run_names.len() > 1);
    add_gaps(&mut document, &report.missing, &report.file_errors);
    let figure =
        report.mismatches.first().map(|mismatch| build_mismatch_figure(mismatch, language));
    let title = message!(
        "report.title.verification",
        "Verification of %{run}",
        run = format_run_names(run_names)
    );
    render_page(&title, &document, figure.as_slice(), language)
}

/// `curves` are those of the run, if there is only one.
pub fn render_check_page(
    run_names: &[&str],
    report: &CheckReport,
    curves: &TrainingCurves,
    language: Language,
) -> String {
    let mut document = check::build_document(report, run_names);
    add_gaps(&mut document, &report.missing_data, &report.file_errors);
    let findings = Findings { violations: &report.violations, ..Findings::default() };
    let title =
        message!("report.title.check", "Rule check of %{run}", run = format_run_names(run_names));
    render_page(&title, &document, &build_training_figures(curves, findings, language), language)
}

/// Lists the first few of `run_names`, for a title.
pub fn format_run_names(run_names: &[&str]) -> String {
    match run_names {
        [first, second, _, _, ..] => format!("{first}, {second}, …"),
        _ => run_names.join(", "),
    }
}

/// Adds what a command prints to stderr.
pub(super) fn add_gaps(document: &mut Document, gaps: &[RenderedMessage], errors: &[FileError]) {
    let rows = gaps.iter().map(|gap| row![&gap.message]).collect();
    document.add_table_section(message!("report.missing_data", "Missing from the dump"), rows);
    let rows = errors.iter().take(MAX_FILE_ERRORS).map(|error| row![error.to_message()]);
    document.add_table_section(
        message!("report.file_errors", "Files that could not be read"),
        rows.collect(),
    );
    if errors.len() > MAX_FILE_ERRORS {
        document.add_line(describe_omitted_rows((errors.len() - MAX_FILE_ERRORS) as u64, "json"));
    }
}
