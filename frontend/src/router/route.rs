//! Parsing and printing of screen URLs, which are relative to the document's base and have the
//! form `[runs/RUN/][SCREEN/][STEP[/TENSOR]][?QUERY]`. A long query is written `#?QUERY`.

use super::screen::Screen;
use crate::api_client::{StepPath, TensorPath};
use crate::query_string::join_path_and_query;
use dump_api::StepId;
use dump_core::model::TensorKey;
use itertools::Itertools;
use std::str::FromStr;

/// A longer query is stored in the fragment, which browsers do not send. Nginx limits response
/// headers to 4 KiB, and the redirect to the login page can triple a query by encoding it again.
const MAX_SENT_QUERY_BYTES: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Route {
    pub screen: Screen,
    /// Empty outside a run.
    pub run_id: String,
    pub step: Option<StepId>,
    pub tensor: Option<TensorKey>,
    /// The query string, without `?`.
    pub query: String,
}

impl Route {
    /// Returns the route of `screen` in a run, with no step, tensor or query.
    pub fn new(screen: Screen, run_id: &str) -> Self {
        Self { screen, run_id: run_id.to_owned(), ..Self::default() }
    }

    pub(super) fn parse(url: &str) -> Self {
        let (url, fragment) = url.split_once('#').unwrap_or((url, ""));
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let query = fragment.strip_prefix('?').unwrap_or(query);
        let segments =
            path.split('/').filter(|segment| !matches!(*segment, "" | ".")).collect_vec();
        let route = match segments.as_slice() {
            [] | ["runs"] => Self::new(Screen::Runs, ""),
            ["runs", run_id, rest @ ..] => Self::parse_run_segments(run_id, rest),
            [segment] if Screen::Config.path_segment() == Some(segment) => {
                Self::new(Screen::Config, "")
            }
            _ => Self::new(Screen::NotFound, ""),
        };
        Self { query: query.to_owned(), ..route }
    }

    /// Parses the `segments` that follow `runs/RUN`, from the last to the first.
    fn parse_run_segments(run_id: &str, mut segments: &[&str]) -> Self {
        let mut route = Self::new(Screen::NotFound, run_id);
        if segments.len() > 1 {
            route.tensor = pop_parsed_segment(&mut segments);
        }
        route.step = pop_parsed_segment(&mut segments);
        route.screen = match segments {
            [] if route.tensor.is_some() => Screen::Tensor,
            [] if route.step.is_some() => Screen::Iteration,
            [] => Screen::Run,
            [segment] => Screen::ANALYSES
                .into_iter()
                .find(|screen| screen.path_segment() == Some(segment))
                .unwrap_or(Screen::NotFound),
            _ => Screen::NotFound,
        };
        route
    }

    pub fn to_url(&self) -> String {
        let mut segments = Vec::new();
        if self.has_run() {
            segments.push(format!("runs/{}", self.run_id));
        }
        segments.extend(self.screen.path_segment().map(str::to_owned));
        segments.extend(self.step.map(|step| step.to_string()));
        segments.extend(self.tensor.map(|tensor| tensor.to_string()));
        let path = if segments.is_empty() { "./".to_owned() } else { segments.join("/") };
        if self.query.len() > MAX_SENT_QUERY_BYTES {
            return format!("{path}#?{}", self.query);
        }
        join_path_and_query(&path, &self.query)
    }

    pub fn has_run(&self) -> bool {
        !self.run_id.is_empty()
    }

    /// The API's path parameters for the route's step.
    pub fn step_path(&self) -> Option<StepPath> {
        Some(StepPath { run_id: self.run_id.clone(), step: self.step? })
    }

    /// The API's path parameters for the route's tensor.
    pub fn tensor_path(&self) -> Option<TensorPath> {
        Some(self.step_path()?.with_tensor(self.tensor?))
    }
}

/// Removes the last of `segments` if it parses as a `T`.
fn pop_parsed_segment<T: FromStr>(segments: &mut &[&str]) -> Option<T> {
    let (last, rest) = segments.split_last()?;
    let value = last.parse().ok()?;
    *segments = rest;
    Some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn url_selects_its_screen_and_round_trips() {
        let cases = [
            ("./", Screen::Runs),
            ("./?name=a", Screen::Runs),
            ("config?device=gpu", Screen::Config),
            ("runs/a", Screen::Run),
            ("runs/r0-i2", Screen::Run),
            ("runs/a/r0-i2?non_finite=true", Screen::Iteration),
            ("runs/a/r1-constants/00000000000000ff-o0", Screen::Tensor),
            ("runs/a/model/r0-i2/00000000000000ff-o0", Screen::Model),
            ("runs/a/source/r0-i2?file=train.py&line=44", Screen::Source),
            ("runs/a/diagnosis", Screen::Diagnosis),
            ("runs/a/verify", Screen::Verify),
            ("runs/a/compare?reference=b", Screen::Compare),
            ("runs/a/trend/r0-i2/00000000000000ff-i1", Screen::Trend),
        ];
        for (url, expected_screen) in cases {
            let route = Route::parse(url);
            assert_eq!((route.screen, route.to_url().as_str()), (expected_screen, url));
        }
    }

    #[test]
    fn long_query_is_printed_in_the_fragment_and_parsed_from_either_part() {
        let query = format!("text={}", "x".repeat(MAX_SENT_QUERY_BYTES));
        let route = Route::parse(&format!("config?{query}#top"));
        assert_eq!(route.to_url(), format!("config#?{query}"));
        assert_eq!(Route::parse(&route.to_url()), route);
    }

    #[test]
    fn unknown_path_selects_not_found() {
        for url in [
            "nowhere",
            "trend",
            "runs/a/config",
            "runs/a/r0-i2/nonsense",
            "runs/a/00000000000000ff-o0",
        ] {
            assert_eq!(Route::parse(url).screen, Screen::NotFound, "{url}");
        }
    }
}
