//! A long-running engine answers as a new one does, whatever its cache state, the order of the
//! requests, the number of threads and the history of the dump.

use crate::support::{
    Fixture, WatchedVolume, backdate_files, copy_files, overwrite_last_element, wait_until_none,
};
use dump_api::{CompareQuery, PageQuery, ParametersQuery, StepId, TableQuery};
use dump_engine::{CompareRequest, Result, RuleSet, RunHandle, TaskContext};
use dump_testkit::{Dump, encode_f32, encode_npy, list_files, unpack_demo_dumps};
use itertools::{Itertools, iproduct};
use serde_json::{Value, json};
use std::fs;
use std::path::{Path, PathBuf};

const SEED: u64 = 14;
const TARGETS: [&str; 2] = ["nan", "perturbed"];
const REFERENCE: &str = "healthy";
/// The first keeps every result, and the second evicts almost every one.
const MEMORY_BUDGETS: [u64; 2] = [256 << 20, 64 << 10];

#[derive(Clone, Copy, Debug)]
enum Query {
    Diagnosis,
    Check,
    Comparison,
    Table,
    CallDetail,
    Parameters,
    HeatMap,
    Trend,
}

const QUERIES: [Query; 8] = {
    use Query::*;
    [Diagnosis, Check, Comparison, Table, CallDetail, Parameters, HeatMap, Trend]
};

/// The id of a run, and a query on it.
type Request = (&'static str, Query);

/// `compare` compares the run of `request` with the reference.
fn run_request(
    runs: Vec<RunHandle>,
    (run_id, query): Request,
    compare: impl FnOnce() -> Result<dump_api::Comparison>,
) -> Result<Value> {
    let (task, page) = (&TaskContext::default(), PageQuery::default());
    let find_run = |name: &str| runs.iter().find(|run| run.name() == name).unwrap().clone();
    let (run, step_id) = (find_run(run_id), "r0-i1".parse::<StepId>().unwrap());
    let open_trends = || run.open_trends(Some(find_run(REFERENCE)));
    let query_table = |op_type: Option<&str>| {
        let query = TableQuery { op_type: op_type.map(str::to_owned), ..TableQuery::default() };
        run.open_indexed_step(step_id, task)?.query_tensors(&query, page)
    };
    let find_tensor =
        || query_table(Some("Add")).map(|table| table.rows.items[0].tensor.location.tensor_id);
    Ok(match query {
        Query::Diagnosis => json!(run.get_diagnosis(task)?),
        Query::Check => json!(open_trends().check_rules(&RuleSet::default(), task)?),
        // The server's paths are relative to the volume, and the command's to the run.
        Query::Comparison => {
            let mut text = serde_json::to_string(&compare()?).unwrap();
            for name in [run_id, REFERENCE] {
                text = text.replace(&format!("{name}/rank_"), "rank_");
            }
            serde_json::from_str(&text).unwrap()
        }
        Query::Table => json!(query_table(None)?),
        Query::CallDetail => {
            json!(
                run.open_indexed_step(step_id, task)?
                    .open_tensor(find_tensor()?)?
                    .get_call_detail(task)?
            )
        }
        Query::Parameters => {
            json!(open_trends().query_parameters(
                step_id,
                &ParametersQuery::default(),
                page,
                task
            )?)
        }
        Query::HeatMap => {
            let (query, span, stat) = Default::default();
            json!(open_trends().get_map_axes(step_id, &query, span, stat, task)?)
        }
        Query::Trend => {
            let (span, stat) = Default::default();
            json!(open_trends().get_series(step_id, find_tensor()?, span, stat, task)?)
        }
    })
}

/// Answers `requests` as the commands do, with an empty index and on one thread.
fn compute_expected(root: &Path, requests: &[Request]) -> Vec<Value> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    pool.install(|| {
        let fixture = Fixture::new();
        let runs = fixture.engine.list_runs(&fixture.open_volume(root));
        let answer = |&request: &Request| {
            let compare = || {
                let (target, reference) = (root.join(request.0), root.join(REFERENCE));
                let request = CompareRequest { target, reference, ..CompareRequest::default() };
                Ok(Fixture::new().engine.compare_runs(&request, &fixture.task)?.report.comparison)
            };
            run_request(runs.clone(), request, compare).unwrap()
        };
        requests.iter().map(answer).collect()
    })
}

fn query_server(server: &WatchedVolume, request: Request) -> Value {
    let compare = || {
        let query = CompareQuery { reference: REFERENCE.to_owned(), ..CompareQuery::default() };
        server
            .catalog
            .open_comparison(request.0, &query)?
            .compare_all_steps(&TaskContext::default())
    };
    run_request(server.catalog.list_runs(), request, compare)
        .unwrap_or_else(|error| json!(error.to_string()))
}

/// Returns the JSON pointer of the first difference, with both values.
fn find_difference(actual: &Value, expected: &Value) -> Option<String> {
    let find_child = |key: String, actual, expected| {
        find_difference(actual, expected).map(|difference| format!("/{key}{difference}"))
    };
    match (actual, expected) {
        _ if actual == expected => None,
        (Value::Object(left), Value::Object(right)) if left.keys().eq(right.keys()) => {
            left.iter().find_map(|(key, value)| find_child(key.clone(), value, &right[key]))
        }
        (Value::Array(left), Value::Array(right)) if left.len() == right.len() => (0..left.len())
            .find_map(|index| find_child(index.to_string(), &left[index], &right[index])),
        _ => Some(format!(": {actual}, expected {expected}")),
    }
}

/// Returns a pseudorandom file of iteration `iteration` of `run` that holds a float32 output.
fn select_output(run: &Path, iteration: u32, random: &mut fastrand::Rng) -> PathBuf {
    let mut files = list_files(&run.join(format!("rank_0/TinyGpt/0/{iteration}")));
    files.retain(|file| {
        let name = file.to_string_lossy();
        name.contains("MatMul.") && name.ends_with(".output.0.DefaultFormat.Float32.npy")
    });
    random.choice(files).unwrap()
}

type Mutation = fn(&Path, &str, &mut fastrand::Rng);

/// Each takes the volume's root and the name of the run to change.
const MUTATIONS: [(&str, Mutation); 6] = [
    ("copy the graph files", |root, run, _| {
        copy_files(&unpack_demo_dumps(), root, |path| {
            path.starts_with(&format!("{run}/rank_0/graphs"))
        });
    }),
    ("add an iteration", |root, run, _| {
        copy_files(&unpack_demo_dumps(), root, |path| {
            path.starts_with(&format!("{run}/rank_0/TinyGpt/0/2"))
        });
    }),
    ("overwrite a tensor with a NaN", |root, run, random| {
        overwrite_last_element(&select_output(&root.join(run), 1, random), f32::NAN);
    }),
    ("replace a tensor with one of another shape", |root, run, random| {
        let bytes = encode_npy("<f4", &[2], &encode_f32(&[1.0, 2.0]));
        fs::write(select_output(&root.join(run), 0, random), bytes).unwrap();
    }),
    ("delete a tensor", |root, run, random| {
        fs::remove_file(select_output(&root.join(run), 1, random)).unwrap();
    }),
    ("damage a graph file", |root, run, _| {
        let directory = root.join(run).join("rank_0/graphs");
        fs::create_dir_all(&directory).unwrap();
        fs::write(directory.join("ms_output_trace_code_graph_0.pb"), [0xff; 3]).unwrap();
    }),
];

#[test]
fn a_watching_engine_answers_as_a_new_one_does() {
    let (volume, mut random) = (Dump::default(), fastrand::Rng::with_seed(SEED));
    copy_files(&unpack_demo_dumps(), volume.path(), |path| {
        let is_early = path.contains("/0/0/") || path.contains("/0/1/");
        (is_early && TARGETS.iter().any(|run| path.starts_with(run))) || path.starts_with(REFERENCE)
    });
    backdate_files(volume.path());
    let servers = MEMORY_BUDGETS.map(|bytes| WatchedVolume::start(volume.path(), bytes));
    let requests: Vec<Request> = iproduct!(TARGETS, QUERIES).collect();

    let mut mutations = iproduct!(TARGETS, MUTATIONS).collect_vec();
    random.shuffle(&mut mutations);
    let mut history = Vec::new();
    for batch in std::iter::once(&[][..]).chain(mutations.chunks(3)) {
        for &(run, (description, mutate)) in batch {
            mutate(volume.path(), run, &mut random);
            history.push(format!("{run}: {description}"));
        }
        let expected = compute_expected(volume.path(), &requests);
        for server in &servers {
            let mut cases = requests.iter().copied().zip(&expected).collect_vec();
            random.shuffle(&mut cases);
            let thread_count = random.choice([1, 4]).unwrap();
            std::thread::scope(|scope| {
                for cases in cases.chunks(cases.len() / thread_count) {
                    scope.spawn(|| {
                        for &(request, expected) in &*cases {
                            // The second answer comes from the cache, if that has kept it.
                            for _ in 0..2 {
                                wait_until_none(|| {
                                    let difference =
                                        find_difference(&query_server(server, request), expected)?;
                                    Some(format!("{request:?} after {history:?}{difference}"))
                                });
                            }
                        }
                    });
                }
            });
        }
    }
}
