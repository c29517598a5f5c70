//! Opens a dump and diagnoses it in process.

use dump_analysis::diagnosis::diagnose_run;
use dump_api::MapQuery;
use dump_store::{Run, Step, Store, TaskContext, Volume};
use dump_testkit::script::create_scripted_dump;
use serde_json::{Value, json};
use std::path::Path;
use std::sync::Arc;
use tempfile::TempDir;

const CACHE_BYTES: u64 = 256 << 20;

pub struct IndexedRun {
    store: Arc<Store>,
    run: Arc<Run>,
    task: TaskContext,
    _index_directory: TempDir,
}

impl IndexedRun {
    /// `path` must hold exactly one run.
    pub fn open(path: &Path) -> Self {
        let index_directory = tempfile::tempdir().unwrap();
        let store = Store::new(index_directory.path(), CACHE_BYTES).unwrap();
        let (volume, task) = (Volume::scan(path).unwrap(), TaskContext::default());
        store.indexer.index_runs(volume.runs(), &task).unwrap();
        let [run] = volume.runs() else { panic!("expected one run in {}", path.display()) };
        Self { store, run: run.clone(), task, _index_directory: index_directory }
    }

    pub fn diagnose(&self) -> Value {
        let report = json!(diagnose_run(&self.store, &self.run, &self.task).unwrap().diagnosis);
        assert_eq!(report["verdict"] == "harmed", !report["origin"].is_null(), "{report}");
        report
    }

    pub fn build_health_map(&self, columns: Option<u32>) -> Value {
        let examination = diagnose_run(&self.store, &self.run, &self.task).unwrap();
        json!(examination.build_health_map(&self.run, &MapQuery { execution: None, columns }))
    }

    pub fn count_file_errors(&self) -> usize {
        self.run.list_errors().len()
    }

    pub fn load_steps(&self) -> Vec<Step> {
        let load_step = |id| self.store.steps.load_step(&self.run, id, &self.task).unwrap();
        self.run.get_steps().iter().map(|step| load_step(step.id)).collect()
    }
}

pub fn diagnose_path(path: &Path) -> Value {
    IndexedRun::open(path).diagnose()
}

/// Diagnoses a dump in the notation of [`dump_testkit::script`].
pub fn diagnose_script(script: &str) -> Value {
    diagnose_path(create_scripted_dump(script).path())
}
