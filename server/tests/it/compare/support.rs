//! Runs `dumpscope compare`.

use crate::support::{Cli, Output};
use dump_testkit::{Dump, script};
use std::collections::HashMap;
use std::path::Path;

pub fn run_compare(target: &Path, reference: &Path, arguments: &[&str]) -> Output {
    Cli::default().run("compare", target, &[&[reference.to_str().unwrap()], arguments].concat())
}

/// Returns the rows of the CSV output.
pub fn list_pairs(target: &Path, reference: &Path) -> Vec<HashMap<String, String>> {
    parse_csv(&run_compare(target, reference, &["--format", "csv"]).stdout)
}

pub fn parse_csv(text: &str) -> Vec<HashMap<String, String>> {
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

pub struct RunPair {
    pub target: Dump,
    pub reference: Dump,
}

impl RunPair {
    pub fn from_script(text: &str) -> Self {
        let runs = Self { target: Dump::default(), reference: Dump::default() };
        script::write_script(&runs.target, text, true);
        script::write_script(&runs.reference, text, false);
        runs
    }

    pub fn run_compare(&self, arguments: &[&str]) -> Output {
        run_compare(self.target.path(), self.reference.path(), arguments)
    }
}
