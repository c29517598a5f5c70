//! Runs a comparison in process, and returns its result in the wire format.

use dump_analysis::compare::{CompareOptions, Comparer, RunSelection};
use dump_store::{Result, Store, TaskContext, Volume};
use dump_testkit::{Dump, script};
use serde_json::{Value, json};
use std::path::Path;

#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    pub only: &'a str,
    pub ignore: &'a str,
    pub map: &'a str,
    pub rtol: Option<f64>,
    pub atol: Option<f64>,
    pub rerun: Option<&'a Path>,
    pub memory_bytes: u64,
}

pub const DEFAULT: Options<'static> = Options {
    only: "",
    ignore: "",
    map: "",
    rtol: None,
    atol: None,
    rerun: None,
    memory_bytes: 256 << 20,
};
pub const EXACT: Options<'static> = Options { rtol: Some(0.0), ..DEFAULT };

fn select_subject(path: &Path) -> Result<RunSelection> {
    Ok(RunSelection { is_file: path.is_file(), ..RunSelection::from_volume(&Volume::scan(path)?) })
}

/// Returns the report, and the rows of all steps.
pub fn try_compare(
    target: &Path,
    reference: &Path,
    options: Options<'_>,
) -> Result<(Value, Vec<Value>)> {
    let Options { only, ignore, map, rtol, atol, rerun, memory_bytes } = options;
    let index_directory = tempfile::tempdir().unwrap();
    let (store, task) = (Store::new(index_directory.path(), memory_bytes)?, TaskContext::default());
    let subjects = [select_subject(target)?, select_subject(reference)?];
    let rerun = rerun.map(select_subject).transpose()?;
    let options = CompareOptions::new(only, ignore, map, rtol, atol)?;
    let mut rows = Vec::new();
    let comparison = Comparer::new(&store, subjects.into(), rerun, options, &task)?.compare_all(
        &Default::default(),
        |step| {
            rows.extend((0..step.get_row_count()).map(|row| json!(step.build_row(row))));
            Result::<()>::Ok(())
        },
    )?;
    Ok((json!(comparison), rows))
}

pub fn compare(target: &Path, reference: &Path, options: Options<'_>) -> Value {
    try_compare(target, reference, options).unwrap().0
}

/// Returns the first divergence as `op_name category`, or else the outcome.
pub fn format_verdict(report: &Value) -> String {
    let (first, outcome) = (&report["first_divergence"], report["outcome"].as_str().unwrap());
    assert_eq!(first.is_null(), outcome != "diverged", "{report}");
    match first["op_name"].as_str() {
        Some(name) => format!("{name} {}", first["blame"].as_str().unwrap()),
        None => outcome.to_owned(),
    }
}

pub struct RunPair {
    pub target: Dump,
    pub reference: Dump,
}

impl RunPair {
    /// The second argument of `write` is true for the target.
    pub fn new(write: impl Fn(&Dump, bool)) -> Self {
        let runs = Self { target: Dump::default(), reference: Dump::default() };
        write(&runs.target, true);
        write(&runs.reference, false);
        runs
    }

    pub fn from_script(text: &str) -> Self {
        Self::new(|dump, is_target| script::write_script(dump, text, is_target))
    }

    /// Returns the paths of the target and of the reference.
    pub fn get_paths(&self) -> (&Path, &Path) {
        (self.target.path(), self.reference.path())
    }

    pub fn compare(&self, options: Options<'_>) -> Value {
        compare(self.target.path(), self.reference.path(), options)
    }

    pub fn get_verdict(&self, options: Options<'_>) -> String {
        format_verdict(&self.compare(options))
    }

    pub fn get_cause(&self) -> String {
        self.compare(DEFAULT)["first_divergence"]["cause"]
            .as_str()
            .unwrap_or("no divergence")
            .to_owned()
    }

    pub fn list_rows(&self, options: Options<'_>) -> Vec<Value> {
        try_compare(self.target.path(), self.reference.path(), options).unwrap().1
    }
}

/// Each case is a script and its expected verdict.
pub fn check_verdicts(options: Options<'_>, cases: &[(&str, &str)]) {
    for (script, expected) in cases {
        assert_eq!(RunPair::from_script(script).get_verdict(options), *expected, "{script}");
    }
}
