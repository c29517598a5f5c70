//! The state that all panels of the Model screen share, and the changes to it.

use crate::api_client::{ApiResource, StepPath, endpoints, use_current_run, use_resource};
use crate::query_string::encode_non_default_query;
use crate::router::{QueryState, Route, Screen, use_query_state, use_route};
use dump_api::{CompareQuery, ModelColoring, ModelDiagram, ModelNode, ModelQuery};
use dump_core::model::TensorKey;
use itertools::Itertools;
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

/// The parameters that change no request for the diagram.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct ViewState {
    /// The id of the selected node.
    pub node: String,
    /// The position and zoom, once the user has changed them.
    pub view: String,
    /// The text of the search.
    pub q: String,
}

/// The parameters of [`ModelQuery`] and [`ViewState`] that opening a scope changes. They share one
/// update of the history, because each update delays the browser's next frame.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct ScopeState {
    open: String,
    closed: String,
    node: String,
}

#[derive(Clone, Copy)]
pub(super) struct ModelContext {
    pub route: Memo<Route>,
    /// Its `focus` is unused, because the route's tensor is the focus.
    pub query: QueryState<ModelQuery>,
    pub comparison: QueryState<CompareQuery>,
    pub view: QueryState<ViewState>,
    scopes: QueryState<ScopeState>,
    /// The step in the URL, or else the run's first.
    pub step_path: Memo<Option<StepPath>>,
    pub diagram: ApiResource<ModelDiagram>,
    /// The node in the URL, or else the one with the focus.
    pub selected: Memo<Option<ModelNode>>,
}

impl ModelContext {
    pub fn new() -> Self {
        let (route, run) = (use_route(), use_current_run());
        let (query, comparison) =
            (use_query_state::<ModelQuery>(), use_query_state::<CompareQuery>());
        let (view, scopes) = (use_query_state::<ViewState>(), use_query_state::<ScopeState>());
        let step_path = Memo::new(move |_| {
            let Route { run_id, step, .. } = route.get();
            Some(StepPath { run_id, step: step.or_else(|| run.get()?.first_step)? })
        });
        let diagram = use_resource(move || {
            let query = ModelQuery { focus: route.read().tensor, ..query.get() };
            let comparison = match query.color {
                ModelColoring::Error if comparison.get().reference.is_empty() => return None,
                ModelColoring::Error => Some(comparison.get()),
                _ => None,
            };
            Some(endpoints::get_model(&step_path.get()?, &query, comparison.as_ref()))
        });
        let selected_id = view.select(|view| view.node);
        let selected = Memo::new(move |_| {
            let diagram = diagram.get()?;
            let find_node = |id: &String| diagram.nodes.iter().find(|node| node.id == *id);
            find_node(&selected_id.get()).or_else(|| find_node(diagram.focus.as_ref()?)).cloned()
        });
        Self { route, query, comparison, view, scopes, step_path, diagram, selected }
    }

    pub fn lacks_reference(self) -> bool {
        self.query.get().color == ModelColoring::Error && self.comparison.get().reference.is_empty()
    }

    pub fn select_node(self, id: &str) {
        self.view.replace(|view| id.clone_into(&mut view.node));
    }

    /// Opens or closes the scope `id`, and selects it.
    pub fn set_open(self, id: &str, is_open: bool) {
        self.scopes.push(|scopes| {
            id.clone_into(&mut scopes.node);
            scopes.closed = remove_entry(&scopes.closed, id);
            if !is_open {
                scopes.closed = append_entry(&scopes.closed, id);
            } else if remove_entry(&scopes.open, id) == scopes.open {
                scopes.open = append_entry(&scopes.open, id);
            }
        });
    }

    /// Opens the repeat `id` at its member `index`, and selects it.
    pub fn show_member(self, id: &str, index: u32) {
        self.scopes.push(|scopes| {
            id.clone_into(&mut scopes.node);
            scopes.closed = remove_entry(&scopes.closed, id);
            scopes.open = append_entry(&remove_entry(&scopes.open, id), &format!("{id}:{index}"));
        });
    }

    /// Returns the current URL with the focus on `tensor`, and without what would hide its call.
    pub fn build_focus_url(self, tensor: TensorKey) -> String {
        let query = self.query.get();
        let open = query.open.split(',').map(get_entry_id).join(",");
        let parts = [
            encode_non_default_query(&ModelQuery { open, closed: String::new(), ..query }),
            encode_non_default_query(&self.comparison.get()),
            encode_non_default_query(&ViewState { q: self.view.get().q, ..ViewState::default() }),
        ];
        let query = parts.iter().filter(|part| !part.is_empty()).join("&");
        let step = self.step_path.get().map(|path| path.step);
        Route { step, tensor: Some(tensor), query, ..self.route.get() }.to_url()
    }

    pub fn build_tensor_url(self, tensor: TensorKey) -> Option<String> {
        let StepPath { run_id, step } = self.step_path.get()?;
        let route = Route::new(Screen::Tensor, &run_id);
        Some(Route { step: Some(step), tensor: Some(tensor), ..route }.to_url())
    }

    /// Returns the tensor that `node` opens: the focus if that is one of its call's.
    pub fn find_tensor(self, node: &ModelNode) -> Option<TensorKey> {
        let tensor = node.tensor?;
        match self.route.read().tensor {
            Some(focus) if focus.call == tensor.call => Some(focus),
            _ => Some(tensor),
        }
    }
}

/// Returns the id in an entry of [`ModelQuery::open`], which may also name a member.
fn get_entry_id(entry: &str) -> &str {
    entry.split_once(':').map_or(entry, |(id, _)| id)
}

fn remove_entry(list: &str, id: &str) -> String {
    list.split(',').filter(|entry| get_entry_id(entry) != id).join(",")
}

fn append_entry(list: &str, entry: &str) -> String {
    if list.is_empty() { entry.to_owned() } else { format!("{list},{entry}") }
}
