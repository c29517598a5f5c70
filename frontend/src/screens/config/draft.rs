//! The config that is being edited, synchronised with the URL.

use crate::api_client::{endpoints, use_resource};
use crate::browser::debounce;
use crate::router::{QueryState, Route, Screen, append_query_state, use_query_state};
use dump_core::config::Device;
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

/// Firefox rejects URLs over 1 MiB, and percent-encoding can triple a text. A longer text is not
/// stored in the URL.
const MAX_URL_TEXT_BYTES: usize = 300_000;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct DraftParameters {
    /// The run to evaluate the config on, or empty.
    #[serde(rename = "run")]
    run_id: String,
    /// `None` is the run's device.
    device: Option<Device>,
    /// `None` is the run's stored config, or else a template.
    text: Option<String>,
}

/// Returns the URL that opens a run's stored config in the editor.
pub fn build_config_editor_url(run_id: String) -> String {
    let parameters = DraftParameters { run_id, ..DraftParameters::default() };
    append_query_state(&Route::new(Screen::Config, "").to_url(), &parameters)
}

#[derive(Clone, Copy)]
pub(super) struct ConfigDraft {
    parameters: QueryState<DraftParameters>,
    /// `None` until the user edits the text.
    edited_text: RwSignal<Option<String>>,
    pub run_id: Signal<String>,
    pub device: Memo<Device>,
    pub text: Memo<String>,
    /// `text` as of the last pause in typing.
    pub debounced_text: Memo<String>,
}

impl ConfigDraft {
    pub fn new() -> Self {
        let parameters = use_query_state::<DraftParameters>();
        let run_id = parameters.select(|parameters| parameters.run_id);
        let stored_config = use_resource(move || {
            let run_id = run_id.get();
            if run_id.is_empty() { None } else { Some(endpoints::get_stored_config(&run_id)) }
        });
        let device = Memo::new(move |_| {
            parameters.get().device.or_else(|| stored_config.get()?.device).unwrap_or_default()
        });
        let derive_text = |edited_text: RwSignal<Option<String>>| {
            Memo::new(move |_| {
                let text = edited_text.get().or_else(|| stored_config.get()?.text.clone());
                text.unwrap_or_else(|| dump_core::config::ConfigRequest::default().to_json())
            })
        };
        let edited_text = RwSignal::new(untrack(|| parameters.get().text));
        let debounced_edit = synchronize_with_url(parameters, edited_text);
        Self {
            parameters,
            edited_text,
            run_id,
            device,
            text: derive_text(edited_text),
            debounced_text: derive_text(debounced_edit),
        }
    }

    pub fn is_edited(self) -> bool {
        self.edited_text.read().is_some()
    }

    /// Whether a reload would lose the edits.
    pub fn exceeds_url_limit(self) -> bool {
        self.edited_text.read().as_ref().is_some_and(|text| text.len() > MAX_URL_TEXT_BYTES)
    }

    pub fn set_text(self, text: String) {
        self.edited_text.set(Some(text));
    }

    pub fn discard_edits(self) {
        self.parameters.push(|parameters| parameters.text = None);
        self.edited_text.set(None);
    }

    pub fn set_device(self, device: Device) {
        self.parameters.push(|parameters| parameters.device = Some(device));
    }

    pub fn set_run_id(self, run_id: String) {
        self.parameters.push(|parameters| parameters.run_id = run_id);
    }
}

/// Writes `edited_text` to the URL when typing pauses, and reads it back after Back or Forward.
/// Returns the value of `edited_text` at the last pause.
fn synchronize_with_url(
    parameters: QueryState<DraftParameters>,
    edited_text: RwSignal<Option<String>>,
) -> RwSignal<Option<String>> {
    let debounced_text = RwSignal::new(edited_text.get_untracked());
    let get_expected_url_text = move || {
        let text = debounced_text.get_untracked()?;
        if text.len() <= MAX_URL_TEXT_BYTES { Some(text) } else { None }
    };
    let schedule_url_update = debounce(Callback::new(move |()| {
        debounced_text.set(edited_text.get_untracked());
        parameters.replace(|parameters| parameters.text = get_expected_url_text());
    }));
    Effect::watch(move || edited_text.track(), move |(), _, _| schedule_url_update(()), false);
    let url_text = parameters.select(|parameters| parameters.text);
    // The update above also changes the URL, and must not overwrite what has been typed since.
    Effect::new(move || {
        if url_text.get() != get_expected_url_text() {
            edited_text.set(url_text.get());
        }
    });
    debounced_text
}
