//! Loads the step that a page's URL names while the browser starts the dashboard.

use crate::http::extractors::StepPath;
use crate::http::state::AppState;
use dump_api::{CompareQuery, ModelColoring};

#[derive(Debug, PartialEq)]
enum Preload {
    Table,
    Model,
}

/// Fills the caches for the page at `page_path`. An error is left to the page's own requests.
pub async fn preload_page(state: AppState, page_path: String) {
    let Some((preload, path)) = parse_page_path(&page_path) else { return };
    _ = match preload {
        Preload::Table => {
            state.run_blocking(move |catalog, task| path.open_step(catalog, task).map(drop)).await
        }
        // Every coloring has the same tree.
        Preload::Model => {
            let (coloring, comparison) = (ModelColoring::default(), CompareQuery::default());
            let result = state.run_blocking_limited(move |catalog, task| {
                catalog.open_model(&path.run, path.step, coloring, &comparison, task).map(drop)
            });
            result.await
        }
    };
}

fn parse_page_path(page_path: &str) -> Option<(Preload, StepPath)> {
    let segments: Vec<&str> = page_path.strip_prefix("/runs/")?.split('/').collect();
    let (preload, run, step) = match segments[..] {
        [run, "model", step, ..] => (Preload::Model, run, step),
        [run, step, ..] => (Preload::Table, run, step),
        _ => return None,
    };
    Some((preload, StepPath { run: run.to_owned(), step: step.parse().ok()? }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_page_of_one_step_is_preloaded() {
        for (page_path, expected) in [
            ("/runs/a/r1-i2", Some(Preload::Table)),
            ("/runs/a/r1-i2/00ff-o0", Some(Preload::Table)),
            ("/runs/a/model/r1-i2/00ff-o0", Some(Preload::Model)),
            ("/runs/a/model", None),
            ("/runs/a/trend", None),
            ("/config", None),
        ] {
            let actual = parse_page_path(page_path).map(|(preload, path)| {
                assert_eq!([path.run, path.step.to_string()], ["a", "r1-i2"]);
                preload
            });
            assert_eq!(actual, expected, "{page_path}");
        }
    }
}
