//! Engines with a temporary index, and changes to the dumps that they read.

use dump_api::{PageQuery, TableQuery};
use dump_engine::{Engine, IndexedVolume, RunCatalog, TaskContext, TensorHandle};
use dump_testkit::list_files;
use parking_lot::Mutex;
use std::fs;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant, SystemTime};
use tempfile::TempDir;

/// Reached only if a test fails.
const TIMEOUT: Duration = Duration::from_secs(60);
/// Longer than a round of polling and the interval of notifications together.
const IDLE_DURATION: Duration = Duration::from_secs(2);

pub struct Fixture {
    pub engine: Engine,
    pub task: TaskContext,
    pub index_directory: TempDir,
}

impl Fixture {
    pub fn new() -> Self {
        let index_directory = tempfile::tempdir().unwrap();
        let engine = Engine::new(index_directory.path(), 256 << 20).unwrap();
        Self { engine, task: TaskContext::default(), index_directory }
    }

    pub fn open_volume(&self, path: &Path) -> IndexedVolume {
        self.engine.open_volume(path, &self.task).unwrap()
    }

    /// Opens the first tensor of an operator of `op_type`, in the first step of the first run.
    pub fn open_tensor(&self, path: &Path, op_type: &str) -> TensorHandle {
        let run = self.engine.list_runs(&self.open_volume(path)).remove(0);
        let step = run.open_step(run.get_detail().first_step.unwrap(), &self.task).unwrap();
        let query = TableQuery { op_type: Some(op_type.to_owned()), ..TableQuery::default() };
        let page = step.query_tensors(&query, PageQuery::default()).unwrap();
        step.open_tensor(page.rows.items[0].tensor.location.tensor_id).unwrap()
    }
}

/// An engine that watches a volume, as a server's does.
pub struct WatchedVolume {
    pub catalog: RunCatalog,
    /// The ids of the changed runs.
    events: Mutex<Receiver<Vec<String>>>,
    _index_directory: TempDir,
}

impl WatchedVolume {
    pub fn start(path: &Path, memory_bytes: u64) -> Self {
        let index_directory = tempfile::tempdir().unwrap();
        let engine = Engine::new(index_directory.path(), memory_bytes).unwrap();
        let (sender, receiver) = mpsc::channel();
        let catalog = engine.watch_volumes(&[path.to_owned()], move |ids| _ = sender.send(ids));
        Self {
            catalog: catalog.unwrap(),
            events: Mutex::new(receiver),
            _index_directory: index_directory,
        }
    }

    /// Waits until every directory is indexed, and discards the events until then.
    pub fn wait_until_idle(&self) {
        wait_until_none(|| {
            let mut summaries = self.catalog.list_runs().into_iter().map(|run| run.get_summary());
            let pending =
                summaries.find(|run| run.indexed_directory_count < run.directory_count)?;
            Some(format!("{} is not indexed", pending.name))
        });
        while self.events.lock().recv_timeout(IDLE_DURATION).is_ok() {}
    }

    /// Waits for an event about `run_id` after which `is_updated` holds.
    pub fn wait_for_event(&self, run_id: &str, is_updated: impl Fn() -> bool) {
        loop {
            let ids =
                self.events.lock().recv_timeout(TIMEOUT).expect("no event announced the change");
            if ids.iter().any(|id| id == run_id) && is_updated() {
                return;
            }
        }
    }
}

impl Drop for WatchedVolume {
    fn drop(&mut self) {
        self.catalog.stop(TIMEOUT);
    }
}

/// Polls `find_failure` until it returns `None`. After the timeout, it panics with the last failure.
pub fn wait_until_none(find_failure: impl Fn() -> Option<String>) {
    let start_time = Instant::now();
    while let Some(failure) = find_failure() {
        assert!(start_time.elapsed() < TIMEOUT, "{failure}");
        std::thread::sleep(Duration::from_millis(200));
    }
}

/// Copies the files below `source` whose relative paths `is_included` accepts.
pub fn copy_files(source: &Path, destination: &Path, is_included: impl Fn(&str) -> bool) {
    for path in list_files(source) {
        let relative_path = path.strip_prefix(source).unwrap();
        if is_included(relative_path.to_str().unwrap()) {
            let copy = destination.join(relative_path);
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::write(copy, fs::read(&path).unwrap()).unwrap();
        }
    }
}

/// Sets the modification time of every file to 24 hours ago, so that no directory counts as live.
pub fn backdate_files(directory: &Path) {
    let yesterday = SystemTime::now() - Duration::from_secs(24 * 3600);
    for file in list_files(directory) {
        fs::File::open(file).unwrap().set_modified(yesterday).unwrap();
    }
}

/// Changes a float32 `.npy` file in place, which changes neither its size nor its directory.
pub fn overwrite_last_element(path: &Path, value: f32) {
    let file = fs::File::options().write(true).open(path).unwrap();
    let offset = file.metadata().unwrap().len() - size_of::<f32>() as u64;
    file.write_all_at(&value.to_le_bytes(), offset).unwrap();
}
