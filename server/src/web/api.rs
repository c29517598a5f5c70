//! Mounts the API's routes and their OpenAPI document.

use crate::auth::policy::AccessPolicy;
use crate::http::error::ApiError;
use crate::http::state::AppState;
use crate::routes;
use axum::extract::OriginalUri;
use axum::routing::{any, get};
use axum::{Json, Router};
use dump_api::{ErrorBody, ErrorCode, message};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, Info, OpenApi, Paths, Ref, ResponseBuilder, Server};
use utoipa::{PartialSchema, ToSchema};
use utoipa_axum::router::OpenApiRouter;

pub fn build_api_router(policy: &AccessPolicy) -> Router<AppState> {
    let info = Info::new("dumpscope", env!("CARGO_PKG_VERSION"));
    let (router, mut document) = OpenApiRouter::with_openapi(OpenApi::new(info, Paths::new()))
        .nest("/api/v1", routes::build_router())
        .split_for_parts();
    add_error_responses(&mut document);
    if !policy.base_path.is_empty() {
        document.servers = Some(vec![Server::new(&policy.base_path)]);
    }
    if !policy.trusts_server_user {
        let scheme = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
        document.components.get_or_insert_default().add_security_scheme("token", scheme);
        document.security = Some(vec![SecurityRequirement::new("token", [""; 0])]);
    }
    router
        .route("/api/openapi.json", get(move || async move { Json(document) }))
        .route("/api/{*rest}", any(reject_unknown_route))
}

async fn reject_unknown_route(OriginalUri(uri): OriginalUri) -> ApiError {
    let message = message!(
        "server.route_not_found",
        "no route matches %{path}; /api/openapi.json lists the routes",
        path = uri.path()
    );
    ApiError::new(ErrorCode::NotFound, message)
}

/// Declares [`ErrorBody`] as the default response of every operation.
fn add_error_responses(document: &mut OpenApi) {
    let schemas = &mut document.components.get_or_insert_default().schemas;
    schemas.insert(ErrorBody::name().into(), ErrorBody::schema());
    schemas.insert(ErrorCode::name().into(), ErrorCode::schema());
    let response = ResponseBuilder::new()
        .description("A failure")
        .content("application/json", Content::new(Some(Ref::from_schema_name(ErrorBody::name()))))
        .build();
    for path in document.paths.paths.values_mut() {
        for operation in [&mut path.get, &mut path.post, &mut path.delete].into_iter().flatten() {
            operation.responses.responses.insert("default".to_owned(), response.clone().into());
        }
    }
}
