//! A step as a diagram of nested scopes.

use crate::http::error::JsonResult;
use crate::http::extractors::{Path, Query, StepPath};
use crate::http::state::AppState;
use axum::Json;
use axum::extract::State;
use dump_api::{
    CompareQuery, ModelColoring, ModelDiagram, ModelQuery, ModelSearchHit, ModelSearchQuery, Page,
    PageQuery,
};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub fn build_router() -> OpenApiRouter<AppState> {
    OpenApiRouter::new().routes(routes!(get_model)).routes(routes!(search_model))
}

/// The open scopes of a step, laid out as nodes and edges.
#[utoipa::path(
    get,
    path = "/runs/{run}/steps/{step}/model",
    operation_id = "model",
    tag = "steps",
    params(StepPath, ModelQuery, CompareQuery),
    responses((status = OK, body = ModelDiagram))
)]
async fn get_model(
    State(state): State<AppState>,
    Path(path): Path<StepPath>,
    Query(query): Query<ModelQuery>,
    Query(comparison): Query<CompareQuery>,
) -> JsonResult<ModelDiagram> {
    state
        .run_blocking_limited(move |catalog, task| {
            let model = catalog.open_model(&path.run, path.step, query.color, &comparison, task)?;
            Ok(model.build_diagram(&query))
        })
        .await
        .map(Json)
}

/// A page of the calls that match a text, under the names that the diagram gives them.
#[utoipa::path(
    get,
    path = "/runs/{run}/steps/{step}/model/search",
    operation_id = "model_search",
    tag = "steps",
    params(StepPath, ModelSearchQuery, PageQuery),
    responses((status = OK, body = Page<ModelSearchHit>))
)]
async fn search_model(
    State(state): State<AppState>,
    Path(path): Path<StepPath>,
    Query(query): Query<ModelSearchQuery>,
    Query(page): Query<PageQuery>,
) -> JsonResult<Page<ModelSearchHit>> {
    state
        .run_blocking_limited(move |catalog, task| {
            let (coloring, comparison) = (ModelColoring::default(), CompareQuery::default());
            let model = catalog.open_model(&path.run, path.step, coloring, &comparison, task)?;
            model.search_calls(&query.q, page)
        })
        .await
        .map(Json)
}
