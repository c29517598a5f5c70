//! The HTML report of each analysis, as a download.

use crate::http::download::start_download;
use crate::http::error::ApiError;
use crate::http::extractors::{Path, Query, RunPath};
use crate::http::state::AppState;
use crate::report::Language;
use crate::report::diagnosis::build_document;
use crate::report::pages::{
    render_check_page, render_comparison_page, render_diagnosis_page, render_verification_page,
};
use axum::extract::State;
use axum::response::Response;
use dump_api::{CompareQuery, VerifyQuery, message};
use dump_engine::RunDiagnosis;
use dump_engine::export::FileExport;
use std::path::PathBuf;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

#[derive(Default, serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
struct LanguageQuery {
    #[param(inline)]
    language: Language,
}

pub fn build_router() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(routes!(download_diagnosis))
        .routes(routes!(download_comparison))
        .routes(routes!(download_verification))
        .routes(routes!(download_check))
}

/// The report of `diagnose`, as one self-contained file.
#[utoipa::path(
    get,
    path = "/runs/{run}/diagnosis.html",
    operation_id = "diagnosis_html",
    tag = "diagnosis",
    params(RunPath, LanguageQuery),
    responses((status = OK, body = String, content_type = "text/html"))
)]
async fn download_diagnosis(
    State(state): State<AppState>,
    Path(path): Path<RunPath>,
    Query(LanguageQuery { language }): Query<LanguageQuery>,
) -> Result<Response, ApiError> {
    start_download(&state, move |catalog, task| {
        let run = catalog.get_run(&path.run)?;
        let (run_name, diagnosis) = (run.name().to_owned(), run.get_diagnosis(task)?);
        // The API reveals no path outside a run.
        let no_path = PathBuf::new();
        let runs = [RunDiagnosis {
            run_name,
            run_root: no_path.clone(),
            covers_whole_run: true,
            diagnosis,
        }];
        let document = build_document(&no_path, &no_path, &runs);
        let curves = run.open_trends(None).get_training_curves(task)?;
        let html =
            render_diagnosis_page(run.name(), document, &runs[0].diagnosis, &curves, language);
        Ok(FileExport::from_html(format!("{}-diagnosis", run.name()), html))
    })
    .await
}

/// The report of `compare`, as one self-contained file.
#[utoipa::path(
    get,
    path = "/runs/{run}/comparison.html",
    operation_id = "comparison_html",
    tag = "comparison",
    params(RunPath, CompareQuery, LanguageQuery),
    responses((status = OK, body = String, content_type = "text/html"))
)]
async fn download_comparison(
    State(state): State<AppState>,
    Path(path): Path<RunPath>,
    Query(query): Query<CompareQuery>,
    Query(LanguageQuery { language }): Query<LanguageQuery>,
) -> Result<Response, ApiError> {
    start_download(&state, move |catalog, task| {
        let run = catalog.get_run(&path.run)?;
        let comparison = catalog.open_comparison(&path.run, &query)?.compare_all_steps(task)?;
        let mut errors = Vec::new();
        if let Some(divergence) = &comparison.first_divergence {
            let step = divergence.pair.location.step_id;
            errors = catalog
                .open_comparison(&path.run, &query)?
                .compare_step(step, task)?
                .get_error_profile();
        }
        let reference = catalog.get_run(&query.reference)?;
        let html = render_comparison_page(
            [run.name(), reference.name()],
            &comparison,
            false,
            &errors,
            language,
        );
        Ok(FileExport::from_html(format!("{}-comparison", run.name()), html))
    })
    .await
}

/// The report of `verify`, as one self-contained file.
#[utoipa::path(
    get,
    path = "/runs/{run}/verification.html",
    operation_id = "verification_html",
    tag = "verify",
    params(RunPath, VerifyQuery, LanguageQuery),
    responses((status = OK, body = String, content_type = "text/html"))
)]
async fn download_verification(
    State(state): State<AppState>,
    Path(path): Path<RunPath>,
    Query(query): Query<VerifyQuery>,
    Query(LanguageQuery { language }): Query<LanguageQuery>,
) -> Result<Response, ApiError> {
    start_download(&state, move |catalog, task| {
        let run = catalog.get_run(&path.run)?;
        let html =
            render_verification_page(&[run.name()], &run.get_verification(&query, task)?, language);
        Ok(FileExport::from_html(format!("{}-verification", run.name()), html))
    })
    .await
}

/// The report of `check`, as one self-contained file.
#[utoipa::path(
    get,
    path = "/runs/{run}/check.html",
    operation_id = "check_html",
    tag = "trends",
    params(RunPath, LanguageQuery),
    responses((status = OK, body = String, content_type = "text/html"))
)]
async fn download_check(
    State(state): State<AppState>,
    Path(path): Path<RunPath>,
    Query(LanguageQuery { language }): Query<LanguageQuery>,
) -> Result<Response, ApiError> {
    let rules = state.rules.clone();
    start_download(&state, move |catalog, task| {
        let run = catalog.get_run(&path.run)?;
        let trends = run.open_trends(None);
        let mut report = trends.check_rules(&rules, task)?;
        if report.pending_steps > 0 || !report.file_errors.is_empty() {
            let gap = message!(
                "report.check.partly_read",
                "Some data is not indexed yet, or could not be read."
            );
            report.missing_data.push(gap.into());
        }
        report.file_errors.extend(run.list_errors());
        let html =
            render_check_page(&[run.name()], &report, &trends.get_training_curves(task)?, language);
        Ok(FileExport::from_html(format!("{}-check", run.name()), html))
    })
    .await
}
