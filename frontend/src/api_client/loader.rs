//! Sends, aborts, retries and refreshes one reactive request. It is independent of the response
//! type, so that it is compiled once.

use super::activity::CountGuard;
use super::events::get_changed_run_ids;
use super::request::{ErrorKind, Request, RequestError};
use leptos::prelude::*;
use leptos::task::spawn_local;
use std::time::Duration;
use web_sys::js_sys::Date;
use web_sys::{AbortController, AbortSignal};

/// The delay before a request that got status 429, or a refresh that got no answer, is sent again.
const RETRY_DELAY: Duration = Duration::from_secs(1);
/// Consecutive refreshes are separated by the duration of the last, up to this limit. A page that
/// follows a growing run therefore leaves the server time for other work.
const MAX_REFRESH_PAUSE: Duration = Duration::from_secs(5);

#[derive(PartialEq)]
pub(super) struct RawResponse {
    pub request: Request,
    pub body: Vec<u8>,
}

#[derive(Clone, Copy)]
pub struct Loader {
    request: Memo<Option<Request>>,
    pub(super) response: RwSignal<Option<RawResponse>>,
    loading: RwSignal<bool>,
    error: RwSignal<Option<RequestError>>,
    /// Set by a change of the run, until a request that started after the change has completed.
    run_changed: RwSignal<bool>,
    /// Whether the current request has ever succeeded.
    has_succeeded: StoredValue<bool>,
    /// `Some` while a request is in flight or scheduled.
    abort_controller: StoredValue<Option<AbortController>, LocalStorage>,
    /// Set if the run changed while a request was in flight. Restarting the request at each
    /// change could starve a slow response.
    refresh_queued: StoredValue<bool>,
}

impl Loader {
    pub(super) fn new(get_request: Box<dyn Fn() -> Option<Request> + Send + Sync>) -> Self {
        let loader = Self {
            request: Memo::new(move |_| get_request()),
            response: RwSignal::new(None),
            loading: RwSignal::new(true),
            error: RwSignal::new(None),
            run_changed: RwSignal::new(false),
            has_succeeded: StoredValue::new(false),
            abort_controller: StoredValue::new_local(None),
            refresh_queued: StoredValue::new(false),
        };
        Effect::new(move || {
            loader.loading.set(loader.request.read().is_some());
            loader.run_changed.set(false);
            loader.has_succeeded.set_value(false);
            loader.start_request();
        });
        let is_outdated = Memo::new(move |_| loader.is_outdated());
        Effect::new(move || {
            if is_outdated.get() {
                let guard = CountGuard::for_outdated_response();
                on_cleanup(move || drop(guard));
            }
        });
        let on_run_change = move |run_ids: &Vec<String>, _: Option<&_>, _| {
            if let Some(request) = loader.request.get_untracked()
                && request.is_invalidated_by(run_ids)
            {
                loader.run_changed.set(true);
                loader.refresh();
            }
        };
        Effect::watch(get_changed_run_ids, on_run_change, false);
        on_cleanup(move || loader.abort_request());
        loader
    }

    /// Whether the request has changed and its response has not arrived. A refresh does not count.
    pub fn is_loading(self) -> bool {
        self.loading.get()
    }

    pub fn has_response(self) -> bool {
        self.response.read().is_some()
    }

    /// Whether the response predates a change of its run.
    pub fn is_outdated(self) -> bool {
        self.run_changed.get() && self.has_response()
    }

    /// The error of the latest completed request.
    pub fn error(self) -> Option<RequestError> {
        self.error.get()
    }

    /// Sends the request again, in the loading state.
    pub fn retry(self) {
        self.loading.set(true);
        self.start_request();
    }

    /// Sends the request again in the background, after any request in flight has completed.
    pub fn refresh(self) {
        let Some(is_in_flight) = self.abort_controller.try_with_value(Option::is_some) else {
            return;
        };
        if is_in_flight {
            self.refresh_queued.set_value(true);
        } else {
            self.start_request();
        }
    }

    fn abort_request(self) {
        if let Some(controller) = self.abort_controller.try_update_value(Option::take).flatten() {
            controller.abort();
        }
    }

    fn start_request(self) {
        self.abort_request();
        self.refresh_queued.set_value(false);
        let (Some(request), Ok(controller)) =
            (self.request.get_untracked(), AbortController::new())
        else {
            self.response.set(None);
            self.error.set(None);
            return;
        };
        let abort_signal = controller.signal();
        self.abort_controller.set_value(Some(controller));
        let pending_guard = CountGuard::for_pending_request();
        let start_ms = Date::now();
        spawn_local(async move {
            let result = request.send(&abort_signal).await;
            drop(pending_guard);
            if self.is_cancelled(&abort_signal) {
                return;
            }
            let is_refresh = !self.loading.get_untracked();
            let error_kind = result.as_ref().err().map(|error| error.kind);
            // A refresh that gets no answer keeps the response, which remains marked as outdated.
            if error_kind == Some(ErrorKind::ServerBusy)
                || (error_kind == Some(ErrorKind::Unreachable) && is_refresh)
            {
                return self.schedule_request(abort_signal, RETRY_DELAY);
            }
            self.store_result(result.map(|body| RawResponse { request, body }));
            if !self.refresh_queued.get_value() {
                self.abort_controller.set_value(None);
                self.run_changed.set(false);
            } else if is_refresh {
                let duration = Duration::from_millis((Date::now() - start_ms) as u64);
                self.schedule_request(abort_signal, duration.min(MAX_REFRESH_PAUSE));
            } else {
                self.start_request();
            }
        });
    }

    fn is_cancelled(self, abort_signal: &AbortSignal) -> bool {
        abort_signal.aborted() || self.response.is_disposed()
    }

    fn schedule_request(self, abort_signal: AbortSignal, delay: Duration) {
        let start = move || {
            if !self.is_cancelled(&abort_signal) {
                self.start_request();
            }
        };
        set_timeout(start, delay);
    }

    fn store_result(self, result: Result<RawResponse, RequestError>) {
        let (response, error) = match result {
            Ok(response) => {
                self.has_succeeded.set_value(true);
                (Some(response), None)
            }
            Err(error) if error.kind == ErrorKind::NotFound && self.has_succeeded.get_value() => {
                (None, Some(RequestError { kind: ErrorKind::Removed, ..error }))
            }
            Err(error) => (None, Some(error)),
        };
        self.loading.set(false);
        self.error.set(error);
        // An identical response must not re-render its views.
        if *self.response.read_untracked() != response {
            self.response.set(response);
        }
    }
}
