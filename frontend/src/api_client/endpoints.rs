//! One function for each route of the API. No other module builds an API URL.
//!
//! A route that the browser opens by itself, such as a download, has a `build_*_url` function.

use super::endpoint::{Endpoint, TileEndpoint};
use super::paging::PagedEndpoint;
use super::paths::{StepPath, TensorPath};
use super::request::Request;
use crate::i18n::get_locale;
use dump_api::{
    CallDetail, CallVerification, CheckReport, CompareQuery, Comparison, ComparisonProgress,
    ConfigSelection, ConfigTrial, Diagnosis, Distribution, DistributionSample, ErrorPoint,
    HealthMap, HistogramStack, MapQuery, ModelDiagram, ModelQuery, ModelSearchHit,
    ModelSearchQuery, Page, PairDetail, PairQuery, PairRow, ParameterRow, ParametersQuery, Profile,
    ReferenceQuery, RunDetail, RunList, RunsQuery, ScopeQuery, SearchHit, SearchQuery, Session,
    SliceQuery, SliceValues, SourceListing, SpanQuery, StatQuery, StepSummary, StepsQuery,
    StoredConfig, Structure, TablePage, TableQuery, TensorChange, TensorDetail, TileQuery,
    TrainingCurves, Trend, TrendAxes, TrendMapQuery, Verdict, Verification, VerifyQuery,
};
use dump_core::FileError;

fn build_run_request(run_id: &str, suffix: &str) -> Request {
    Request::new(format!("runs/{run_id}{suffix}"))
}

fn build_step_request(StepPath { run_id, step }: &StepPath, suffix: &str) -> Request {
    build_run_request(run_id, &format!("/steps/{step}{suffix}"))
}

fn build_tensor_request(TensorPath { run_id, step, tensor }: &TensorPath, suffix: &str) -> Request {
    build_run_request(run_id, &format!("/steps/{step}/tensors/{tensor}{suffix}"))
}

fn build_pair_request(TensorPath { run_id, step, tensor }: &TensorPath, suffix: &str) -> Request {
    build_run_request(run_id, &format!("/steps/{step}/pairs/{tensor}{suffix}"))
}

pub fn get_session() -> Endpoint<Session> {
    Request::new("session".to_owned()).into()
}

// Runs

pub(super) fn build_events_url() -> String {
    Request::new("events".to_owned()).with_query(&[("heartbeat", true)]).to_url()
}

pub fn list_runs(query: &RunsQuery) -> PagedEndpoint<RunList> {
    Request::new("runs".to_owned()).with_query(query).into()
}

pub fn get_run(run_id: &str) -> Endpoint<RunDetail> {
    build_run_request(run_id, "").into()
}

pub fn list_steps(run_id: &str, query: &StepsQuery) -> PagedEndpoint<Page<StepSummary>> {
    build_run_request(run_id, "/steps").with_query(query).into()
}

pub fn list_file_errors(run_id: &str) -> PagedEndpoint<Page<FileError>> {
    build_run_request(run_id, "/problems").into()
}

pub fn search_operators(run_id: &str, query: &SearchQuery) -> PagedEndpoint<Page<SearchHit>> {
    build_run_request(run_id, "/search").with_query(query).into()
}

// Steps

pub fn list_tensors(path: &StepPath, query: &TableQuery) -> PagedEndpoint<TablePage> {
    build_step_request(path, "/tensors").with_query(query).into()
}

pub fn build_tensors_csv_url(path: &StepPath, query: &TableQuery) -> String {
    build_step_request(path, "/tensors.csv").with_query(query).to_url()
}

pub fn get_profile(path: &StepPath, query: &TableQuery) -> Endpoint<Profile> {
    build_step_request(path, "/profile").with_query(query).into()
}

pub fn get_structure(path: &StepPath, query: &ScopeQuery) -> Endpoint<Structure> {
    build_step_request(path, "/structure").with_query(query).into()
}

pub fn get_model(
    path: &StepPath,
    query: &ModelQuery,
    comparison: Option<&CompareQuery>,
) -> Endpoint<ModelDiagram> {
    let request = build_step_request(path, "/model").with_query(query);
    comparison.into_iter().fold(request, Request::with_query).into()
}

pub fn search_model(
    path: &StepPath,
    query: &ModelSearchQuery,
) -> PagedEndpoint<Page<ModelSearchHit>> {
    build_step_request(path, "/model/search").with_query(query).into()
}

pub fn get_source_listing(path: &StepPath) -> Endpoint<SourceListing> {
    build_step_request(path, "/source").into()
}

// Tensors

pub fn get_tensor(path: &TensorPath) -> Endpoint<TensorDetail> {
    build_tensor_request(path, "").into()
}

pub fn get_distribution(path: &TensorPath) -> Endpoint<Distribution> {
    build_tensor_request(path, "/distribution").into()
}

pub fn get_distribution_sample(path: &TensorPath) -> Endpoint<DistributionSample> {
    build_tensor_request(path, "/distribution-sample").into()
}

pub fn get_tensor_tile(path: &TensorPath, query: &TileQuery) -> TileEndpoint {
    build_tensor_request(path, "/tile").with_query(query).into()
}

pub fn get_slice_values(path: &TensorPath, query: &SliceQuery) -> Endpoint<SliceValues> {
    build_tensor_request(path, "/values").with_query(query).into()
}

pub fn build_tensor_npy_url(path: &TensorPath) -> String {
    build_tensor_request(path, "/npy").to_url()
}

pub fn get_call(path: &TensorPath) -> Endpoint<CallDetail> {
    build_tensor_request(path, "/call").into()
}

pub fn build_call_npz_url(path: &TensorPath) -> String {
    build_tensor_request(path, "/call.npz").to_url()
}

// Diagnosis

pub fn get_verdict(run_id: &str) -> Endpoint<Verdict> {
    build_run_request(run_id, "/verdict").into()
}

pub fn get_diagnosis(run_id: &str) -> Endpoint<Diagnosis> {
    build_run_request(run_id, "/diagnosis").into()
}

pub fn get_health_map(run_id: &str, query: &MapQuery) -> Endpoint<HealthMap> {
    build_run_request(run_id, "/map").with_query(query).into()
}

// Comparison

pub fn get_comparison(run_id: &str, query: &CompareQuery) -> Endpoint<Comparison> {
    build_run_request(run_id, "/comparison").with_query(query).into()
}

pub fn get_comparison_progress(
    run_id: &str,
    query: &CompareQuery,
) -> Endpoint<Option<ComparisonProgress>> {
    build_run_request(run_id, "/comparison/progress").with_query(query).into()
}

pub fn list_pairs(
    path: &StepPath,
    query: &CompareQuery,
    filter: &PairQuery,
) -> PagedEndpoint<Page<PairRow>> {
    build_step_request(path, "/pairs").with_query(query).with_query(filter).into()
}

pub fn build_pairs_csv_url(path: &StepPath, query: &CompareQuery, filter: &PairQuery) -> String {
    build_step_request(path, "/pairs.csv").with_query(query).with_query(filter).to_url()
}

pub fn list_pair_errors(path: &StepPath, query: &CompareQuery) -> Endpoint<Vec<ErrorPoint>> {
    build_step_request(path, "/errors").with_query(query).into()
}

pub fn get_pair(path: &TensorPath, query: &CompareQuery) -> Endpoint<PairDetail> {
    build_pair_request(path, "").with_query(query).into()
}

pub fn get_pair_tile(path: &TensorPath, query: &CompareQuery, tile: &TileQuery) -> TileEndpoint {
    build_pair_request(path, "/tile").with_query(query).with_query(tile).into()
}

// Dump config

pub fn get_stored_config(run_id: &str) -> Endpoint<StoredConfig> {
    build_run_request(run_id, "/config").into()
}

pub fn evaluate_config(run_id: &str, body: &ConfigTrial) -> Endpoint<ConfigSelection> {
    build_run_request(run_id, "/config/selection").with_json_body(body).into()
}

// Rules and trends

pub fn check_rules(run_id: &str) -> Endpoint<CheckReport> {
    build_run_request(run_id, "/check").into()
}

pub fn get_training_curves(run_id: &str) -> Endpoint<TrainingCurves> {
    build_run_request(run_id, "/training").into()
}

pub fn list_change_points(run_id: &str, reference: &ReferenceQuery) -> Endpoint<CheckReport> {
    build_run_request(run_id, "/onsets").with_query(reference).into()
}

pub fn get_trend_map(
    path: &StepPath,
    query: &TrendMapQuery,
    span: SpanQuery,
    stat: StatQuery,
) -> TileEndpoint {
    let request = build_step_request(path, "/trend-map");
    request.with_query(query).with_query(&span).with_query(&stat).into()
}

pub fn get_trend_map_axes(
    path: &StepPath,
    query: &TrendMapQuery,
    span: SpanQuery,
    stat: StatQuery,
) -> Endpoint<TrendAxes> {
    let request = build_step_request(path, "/trend-map/axes");
    request.with_query(query).with_query(&span).with_query(&stat).into()
}

pub fn list_parameters(
    path: &StepPath,
    reference: &ReferenceQuery,
    filter: &ParametersQuery,
) -> PagedEndpoint<Page<ParameterRow>> {
    build_step_request(path, "/parameters").with_query(reference).with_query(filter).into()
}

pub fn get_trend(
    path: &TensorPath,
    span: SpanQuery,
    stat: StatQuery,
    reference: &ReferenceQuery,
) -> Endpoint<Trend> {
    let request = build_tensor_request(path, "/trend");
    request.with_query(&span).with_query(&stat).with_query(reference).into()
}

pub fn get_histogram_stack(path: &TensorPath, span: SpanQuery) -> Endpoint<HistogramStack> {
    build_tensor_request(path, "/histograms").with_query(&span).into()
}

pub fn get_tensor_change(path: &TensorPath) -> Endpoint<Option<TensorChange>> {
    build_tensor_request(path, "/change").into()
}

// Verification

pub fn get_verification(run_id: &str, query: &VerifyQuery) -> Endpoint<Verification> {
    build_run_request(run_id, "/verification").with_query(query).into()
}

pub fn get_call_verification(path: &TensorPath) -> Endpoint<CallVerification> {
    build_tensor_request(path, "/verification").into()
}

// HTML reports

fn build_report_request(run_id: &str, suffix: &str) -> Request {
    build_run_request(run_id, suffix).with_query(&[("language", get_locale())])
}

pub fn build_diagnosis_report_url(run_id: &str) -> String {
    build_report_request(run_id, "/diagnosis.html").to_url()
}

pub fn build_comparison_report_url(run_id: &str, query: &CompareQuery) -> String {
    build_report_request(run_id, "/comparison.html").with_query(query).to_url()
}

pub fn build_verification_report_url(run_id: &str, query: &VerifyQuery) -> String {
    build_report_request(run_id, "/verification.html").with_query(query).to_url()
}

pub fn build_check_report_url(run_id: &str) -> String {
    build_report_request(run_id, "/check.html").to_url()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_tensor_path() -> TensorPath {
        let step = StepPath { run_id: "a".to_owned(), step: "r1-i2".parse().unwrap() };
        step.with_tensor("00000000000000ff-o0".parse().unwrap())
    }

    #[test]
    fn url_contains_the_path_parameters_and_every_non_empty_query() {
        let span = SpanQuery { from: Some(3), to: None };
        let reference = ReferenceQuery { reference: Some("b".to_owned()) };
        let endpoint = get_trend(&create_tensor_path(), span, StatQuery::default(), &reference);
        let expected =
            "api/v1/runs/a/steps/r1-i2/tensors/00000000000000ff-o0/trend?from=3&reference=b";
        assert_eq!(endpoint.request.to_url(), expected);
    }

    #[test]
    fn run_change_invalidates_every_request_that_names_the_run() {
        let query = CompareQuery {
            reference: "b".to_owned(),
            noise: Some("c".to_owned()),
            ..CompareQuery::default()
        };
        let requests = [
            list_runs(&RunsQuery::default()).into_request(),
            get_run("b").request,
            get_tensor_tile(&create_tensor_path(), &TileQuery::default()).request,
            get_comparison("a", &query).request,
        ];
        let find_invalidated = |run_ids: &[&str]| {
            let run_ids: Vec<_> = run_ids.iter().map(|&id| id.to_owned()).collect();
            requests.each_ref().map(|request| request.is_invalidated_by(&run_ids))
        };
        assert_eq!(find_invalidated(&["a"]), [true, false, true, true]);
        assert_eq!(find_invalidated(&["b"]), [true, true, false, true]);
        assert_eq!(find_invalidated(&["c"]), [true, false, false, true]);
        assert_eq!(find_invalidated(&["d"]), [true, false, false, false]);
        assert_eq!(find_invalidated(&[]), [true; 4]);
    }
}
