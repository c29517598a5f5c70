//! Indexes dumps, and runs the analyses on them.

use dump_analysis::rules::{CheckLimits, Rules, check_rules};
use dump_analysis::series::SeriesRuns;
use dump_analysis::trend::scan_parameters;
use dump_api::{CheckReport, ParameterRow, RuleViolation};
use dump_store::{Store, TaskContext, Volume};
use std::path::Path;
use std::sync::Arc;
use tempfile::TempDir;

pub const NO_HITS: [&str; 0] = [];
const CACHE_BYTES: u64 = 256 << 20;

/// An indexed dump, and optionally a reference.
pub struct Session {
    store: Arc<Store>,
    task: TaskContext,
    volume: Volume,
    reference: Option<Volume>,
    /// Deleted when the session ends.
    temporary_index: Option<TempDir>,
}

impl Session {
    pub fn open(path: &Path) -> Self {
        let index_directory = tempfile::tempdir().unwrap();
        let mut session = Self::open_with_index(path, index_directory.path());
        session.temporary_index = Some(index_directory);
        session
    }

    /// Starts with empty caches, and with the index files that are in `index_directory`.
    pub fn open_with_index(path: &Path, index_directory: &Path) -> Self {
        let store = Store::new(index_directory, CACHE_BYTES).unwrap();
        let volume = index_volume(&store, path);
        Self { store, task: TaskContext::default(), volume, reference: None, temporary_index: None }
    }

    pub fn with_reference(mut self, path: &Path) -> Self {
        self.reference = Some(index_volume(&self.store, path));
        self
    }

    pub fn get_runs(&self) -> SeriesRuns<'_> {
        let [run] = self.volume.runs() else { panic!("expected exactly one run") };
        let reference = self.reference.as_ref().map(|volume| &volume.runs()[0]);
        SeriesRuns { store: &self.store, run, reference, task: &self.task }
    }

    /// The report's `problems` include those from indexing, as on the command line.
    pub fn check(&self, rules: &Rules) -> CheckReport {
        let mut report = check_rules(self.get_runs(), rules, CheckLimits::UNLIMITED).unwrap();
        report.file_errors.extend(self.volume.list_all_errors());
        report
    }

    /// Returns the rows of the parameter table of each step, with the step's iteration.
    pub fn list_parameters(&self) -> Vec<(Option<u32>, ParameterRow)> {
        let mut rows = Vec::new();
        scan_parameters(self.get_runs(), |step_id, step_rows| {
            rows.extend(step_rows.into_iter().map(|row| (step_id.iteration, row)));
            Ok::<_, dump_store::Error>(())
        })
        .unwrap();
        rows
    }
}

fn index_volume(store: &Store, path: &Path) -> Volume {
    let volume = Volume::scan(path).unwrap();
    store.indexer.index_runs(volume.runs(), &TaskContext::default()).unwrap();
    volume
}

pub fn select_rules(names: &[&str]) -> Rules {
    Rules::default().select_rules(names).unwrap()
}

pub fn check_defaults(path: &Path) -> CheckReport {
    Session::open(path).check(&Rules::default())
}

pub fn check_only(path: &Path, names: &[&str]) -> CheckReport {
    Session::open(path).check(&select_rules(names))
}

/// Checks only the rules that the TOML `text` names.
pub fn check_rule_file(path: &Path, text: &str) -> CheckReport {
    Session::open(path).check(&Rules::parse(&format!("defaults = false\n{text}")).unwrap())
}

/// Formats each hit as `rule iteration tensor`.
pub fn format_hits(report: &CheckReport) -> Vec<String> {
    let format_hit = |hit: &RuleViolation| {
        format!("{} {} {}", hit.rule, hit.location.iteration.unwrap(), hit.tensor.name)
    };
    report.violations.iter().map(format_hit).collect()
}

pub fn list_skip_reasons(report: &CheckReport) -> Vec<&str> {
    report.skipped_rules.iter().map(|skipped| skipped.reason.as_str()).collect()
}
