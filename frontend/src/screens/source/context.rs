//! The step, file and line that the Source screen displays.

use crate::api_client::{ApiResource, StepPath, endpoints, use_current_run, use_resource};
use crate::router::{SourceQuery, use_query_state, use_route};
use dump_api::{SourceFile, SourceListing, Verdict};
use dump_core::model::StackFrame;
use leptos::prelude::*;

/// What the screen displays, after the defaults for what the URL omits.
#[derive(Clone, Copy)]
pub(super) struct SourceContext {
    pub path: Memo<Option<StepPath>>,
    pub listing: ApiResource<SourceListing>,
    pub file: Memo<Option<SourceFile>>,
    /// The selected line of `file`.
    pub line: Memo<Option<u32>>,
    /// The reliable line of the diagnosis's origin, if that is in the displayed step.
    pub origin: Memo<Option<StackFrame>>,
}

impl SourceContext {
    /// Without a step in the URL, the screen opens at the origin, or else at the first step.
    pub fn new() -> Self {
        let (route, run) = (use_route(), use_current_run());
        let query = use_query_state::<SourceQuery>();
        let verdict = use_resource(move || Some(endpoints::get_verdict(&route.read().run_id)));
        let path = Memo::new(move |_| {
            let route = route.get();
            let step = route.step.or_else(|| {
                if verdict.get().is_none() && verdict.loader().error().is_none() {
                    return None;
                }
                let origin_step = verdict
                    .get()
                    .and_then(|verdict| Some(verdict.origin.as_ref()?.location.step_id));
                origin_step.or(run.get()?.first_step)
            })?;
            Some(StepPath { run_id: route.run_id, step })
        });
        let listing = use_resource(move || Some(endpoints::get_source_listing(&path.get()?)));
        let origin = Memo::new(move |_| find_origin_frame(&*verdict.get()?, &path.get()?));
        let selection = Memo::new(move |_| match (query.get(), origin.get()) {
            (SourceQuery { file, line: None }, Some(origin)) if file.is_empty() => {
                SourceQuery::from_frame(&origin)
            }
            (query, _) => query,
        });
        let requested_file =
            Memo::new(move |_| find_file(&listing.get()?.files, &selection.read().file).cloned());
        let file = Memo::new(move |_| {
            requested_file.get().or_else(|| listing.get()?.files.first().cloned())
        });
        // A line of a file that this step lacks says nothing about the file that replaces it.
        let line = Memo::new(move |_| {
            let SourceQuery { file, line } = selection.get();
            if file.is_empty() || requested_file.read().is_some() { line } else { None }
        });
        Self { path, listing, file, line, origin }
    }
}

fn find_origin_frame(verdict: &Verdict, path: &StepPath) -> Option<StackFrame> {
    let origin = verdict.origin.as_ref()?;
    let source = origin.source.as_ref()?;
    if source.is_reliable && origin.location.step_id == path.step {
        Some(source.frame.clone())
    } else {
        None
    }
}

/// `path` is the path of a file, or its last components.
fn find_file<'a>(files: &'a [SourceFile], path: &str) -> Option<&'a SourceFile> {
    let is_suffix = |file: &&SourceFile| {
        StackFrame { file: file.path.clone(), line: 0, code: String::new() }.is_in_file(path)
    };
    files.iter().find(|file| file.path == path).or_else(|| files.iter().find(is_suffix))
}
