//! The state that all panels of one comparison share.

use crate::api_client::{StepPath, TensorPath};
use crate::router::{QueryState, build_tensor_url, use_query_state};
use dump_api::{CompareQuery, Comparison, PairRow, PairVerdict, StepId};
use dump_core::model::TensorKey;
use itertools::Itertools;
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct SelectionParameters {
    step: Option<StepId>,
    pair: Option<TensorKey>,
    /// This field and the next belong to `SliceState`. They are here to be reset with the pair.
    slice: String,
    #[serde(rename = "at")]
    selected_index: String,
}

#[derive(Clone, Copy)]
pub(super) struct CompareContext {
    run_id: StoredValue<String>,
    pub query: StoredValue<CompareQuery>,
    /// The final result, or the partial result while the comparison runs.
    pub comparison: Memo<Option<Comparison>>,
    pub first_divergence: Memo<Option<PairRow>>,
    selection: QueryState<SelectionParameters>,
    /// The step in the URL, or else that of the first divergence, or else the first.
    pub step: Memo<Option<StepId>>,
    /// The pair in the URL, or else the first divergence if it is in `step`. If `step` merges
    /// several ranks, the pair's own step is that of one of its shards.
    pub pair: Memo<Option<(StepId, TensorKey)>>,
}

impl CompareContext {
    pub fn new(
        run_id: StoredValue<String>,
        query: StoredValue<CompareQuery>,
        comparison: Memo<Option<Comparison>>,
    ) -> Self {
        let selection = use_query_state::<SelectionParameters>();
        let first_divergence = Memo::new(move |_| {
            Some(comparison.read().as_ref()?.first_divergence.as_ref()?.pair.clone())
        });
        let find_step = move |id: StepId| comparison.read().as_ref()?.find_compared_step(id);
        let step = Memo::new(move |_| {
            let divergent = first_divergence.read().as_ref().map(|row| row.location.step_id);
            let mut preferred = [selection.get().step, divergent].into_iter().flatten();
            preferred
                .find_map(find_step)
                .or_else(|| Some(comparison.read().as_ref()?.steps.first()?.step))
        });
        let pair = Memo::new(move |_| {
            let selection = selection.get();
            let divergent =
                first_divergence.get().map(|row| (row.location.step_id, row.location.tensor_id));
            let mut preferred =
                [selection.step.zip(selection.pair), divergent].into_iter().flatten();
            preferred.find(|&(id, _)| find_step(id).is_some_and(|id| Some(id) == step.get()))
        });
        Self { run_id, query, comparison, first_divergence, selection, step, pair }
    }

    pub fn step_path(self) -> Option<StepPath> {
        Some(StepPath { run_id: self.run_id.get_value(), step: self.step.get()? })
    }

    pub fn pair_path(self) -> Option<TensorPath> {
        let (step, tensor) = self.pair.get()?;
        Some(StepPath { run_id: self.run_id.get_value(), step }.with_tensor(tensor))
    }

    /// Returns the compared step that `row` belongs to.
    pub fn find_row_step(self, row: &PairRow) -> Option<StepId> {
        self.comparison.read().as_ref()?.find_compared_step(row.location.step_id)
    }

    /// Returns the current URL with another step and pair.
    pub fn build_url(self, step: StepId, pair: Option<TensorKey>) -> String {
        self.build_element_url(step, pair, &[])
    }

    /// Like [`build_url`](Self::build_url), with the element at `index` selected.
    pub fn build_element_url(self, step: StepId, pair: Option<TensorKey>, index: &[u64]) -> String {
        let selected_index = index.iter().join(",");
        self.selection.build_url(|selection| {
            *selection = SelectionParameters {
                step: Some(step),
                pair,
                slice: String::new(),
                selected_index,
            };
        })
    }

    /// A tensor that only the reference has is not a pair, so its URL is the Tensor screen's.
    pub fn build_row_url(self, row: &PairRow) -> String {
        if row.verdict == PairVerdict::ReferenceOnly {
            return build_tensor_url(&row.location);
        }
        self.build_url(row.location.step_id, Some(row.location.tensor_id))
    }

    /// Returns [`build_row_url`](Self::build_row_url) as a signal that follows the current URL.
    pub fn derive_row_url(self, row: &PairRow) -> Signal<String> {
        let row = row.clone();
        Signal::derive(move || self.build_row_url(&row))
    }
}
