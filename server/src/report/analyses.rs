//! The result of each analysis on a volume, with the context that its formats need.

use super::document::Document;
use super::language::Language;
use super::pages::{
    add_gaps, format_run_names, render_check_page, render_comparison_page, render_diagnosis_page,
    render_verification_page,
};
use super::terminal::write_document;
use super::{check, comparison, diagnosis, verification};
use crate::terminal::output::print_to_stderr;
use dump_api::{CheckReport, RenderedMessage, TrainingCurves, Verification};
use dump_core::FileError;
use dump_engine::{
    CompareRequest, Engine, Error, IndexedVolume, TaskContext, VolumeComparison, VolumeDiagnosis,
};
use std::sync::Arc;

/// A result that the command line and the Python package render in the same formats.
pub trait AnalysisReport {
    fn build_document(&self) -> Document;

    /// Returns what the dump lacks, and the files that could not be read.
    fn list_gaps(&self) -> (&[RenderedMessage], &[FileError]);

    fn render_json(&self) -> serde_json::Result<String>;

    /// Reads the data of the charts, and renders one self-contained page.
    fn render_html(&self, engine: &Engine, language: Language, task: &TaskContext) -> String;

    /// Renders the `table` format, followed by the gaps that a command prints to stderr.
    fn render_text(&self, language: Language) -> String {
        let (mut document, (gaps, errors)) = (self.build_document(), self.list_gaps());
        add_gaps(&mut document, gaps, errors);
        let mut bytes = Vec::new();
        write_document(&mut bytes, &document, language).expect("a write to a Vec cannot fail");
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

pub struct DiagnosisReport {
    pub volume: Arc<IndexedVolume>,
    pub result: VolumeDiagnosis,
}

impl AnalysisReport for DiagnosisReport {
    fn build_document(&self) -> Document {
        let Self { volume, result } = self;
        diagnosis::build_document(volume.path(), volume.get_base_path(), &result.runs)
    }

    fn list_gaps(&self) -> (&[RenderedMessage], &[FileError]) {
        (&self.result.merged.missing_data, &self.result.merged.file_errors)
    }

    fn render_json(&self) -> serde_json::Result<String> {
        serde_json::to_string(&self.result.merged)
    }

    fn render_html(&self, engine: &Engine, language: Language, task: &TaskContext) -> String {
        let diagnosis = &self.result.merged;
        let run_name = diagnosis.verdict.origin.as_ref().map(|origin| origin.location.run.as_str());
        let curves = read_training_curves(engine, &self.volume, run_name, task);
        let subject = format_run_names(&self.volume.list_run_names());
        render_diagnosis_page(&subject, self.build_document(), diagnosis, &curves, language)
    }
}

pub struct ComparisonReport {
    pub request: CompareRequest,
    pub result: VolumeComparison,
}

impl AnalysisReport for ComparisonReport {
    fn build_document(&self) -> Document {
        comparison::build_document(&self.result.comparison, self.result.target_run_count > 1)
    }

    fn list_gaps(&self) -> (&[RenderedMessage], &[FileError]) {
        (&[], &self.result.comparison.file_errors)
    }

    fn render_json(&self) -> serde_json::Result<String> {
        serde_json::to_string(&self.result.comparison)
    }

    fn render_html(&self, engine: &Engine, language: Language, task: &TaskContext) -> String {
        let Self { request, result: VolumeComparison { comparison, target_run_count } } = self;
        let has_several_runs = *target_run_count > 1;
        let errors = match &comparison.first_divergence {
            Some(divergence) if !has_several_runs => {
                let step_id = divergence.pair.location.step_id;
                unwrap_chart_data(engine.get_error_profile(request, step_id, task))
            }
            _ => Vec::new(),
        };
        let [run, reference] =
            [&request.target, &request.reference].map(|path| path.to_string_lossy());
        render_comparison_page([&run, &reference], comparison, has_several_runs, &errors, language)
    }
}

pub struct VerificationReport {
    pub volume: Arc<IndexedVolume>,
    pub result: Verification,
}

impl AnalysisReport for VerificationReport {
    fn build_document(&self) -> Document {
        verification::build_document(&self.result, self.volume.list_run_names().len() > 1)
    }

    fn list_gaps(&self) -> (&[RenderedMessage], &[FileError]) {
        (&self.result.missing, &self.result.file_errors)
    }

    fn render_json(&self) -> serde_json::Result<String> {
        serde_json::to_string(&self.result)
    }

    fn render_html(&self, _: &Engine, language: Language, _: &TaskContext) -> String {
        render_verification_page(&self.volume.list_run_names(), &self.result, language)
    }
}

pub struct RuleReport {
    pub volume: Arc<IndexedVolume>,
    pub result: CheckReport,
}

impl AnalysisReport for RuleReport {
    fn build_document(&self) -> Document {
        check::build_document(&self.result, &self.volume.list_run_names())
    }

    fn list_gaps(&self) -> (&[RenderedMessage], &[FileError]) {
        (&self.result.missing_data, &self.result.file_errors)
    }

    fn render_json(&self) -> serde_json::Result<String> {
        serde_json::to_string(&self.result)
    }

    fn render_html(&self, engine: &Engine, language: Language, task: &TaskContext) -> String {
        let curves = read_training_curves(engine, &self.volume, None, task);
        render_check_page(&self.volume.list_run_names(), &self.result, &curves, language)
    }
}

/// A failure costs a report only its chart, so that the exit status is the same in every format.
fn unwrap_chart_data<T: Default>(result: dump_engine::Result<T>) -> T {
    result.unwrap_or_else(|error| {
        if !matches!(error, Error::Cancelled) {
            print_to_stderr(format_args!("the report omits a chart: {error}"));
        }
        T::default()
    })
}

/// Returns the curves of the run `run_name` or, without a name, of the only run of `volume`.
fn read_training_curves(
    engine: &Engine,
    volume: &IndexedVolume,
    run_name: Option<&str>,
    task: &TaskContext,
) -> TrainingCurves {
    let mut runs = engine.list_runs(volume);
    runs.retain(|run| run_name.is_none_or(|name| run.name() == name));
    let [run] = &runs[..] else { return TrainingCurves::default() };
    unwrap_chart_data(run.open_trends(None).get_training_curves(task))
}
