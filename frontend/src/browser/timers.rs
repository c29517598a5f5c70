//! Debounced callbacks and delayed signals.

use leptos::prelude::*;
use std::time::Duration;

const DEBOUNCE_DELAY: Duration = Duration::from_millis(150);

/// Returns a function that runs `callback` with its latest argument, once it has not been called
/// for [`DEBOUNCE_DELAY`].
pub fn debounce<T: 'static>(callback: Callback<T>) -> impl Fn(T) + Copy {
    let timer = StoredValue::new(None::<TimeoutHandle>);
    move |value| {
        if let Some(pending) = timer.get_value() {
            pending.clear();
        }
        let handle = set_timeout_with_handle(move || _ = callback.try_run(value), DEBOUNCE_DELAY);
        timer.set_value(handle.ok());
    }
}

/// Returns a flag that is set once `condition` has been true for `delay` without interruption.
/// A CSS animation delay would have the same effect, but the browser renders frames during it.
pub fn use_delayed_flag(condition: Signal<bool>, delay: Duration) -> Memo<bool> {
    let flag = RwSignal::new(false);
    Effect::new(move || {
        flag.set(false);
        if condition.get()
            && let Ok(timer) = set_timeout_with_handle(move || _ = flag.try_set(true), delay)
        {
            on_cleanup(move || timer.clear());
        }
    });
    Memo::new(move |_| flag.get())
}
