//! A progress bar on stderr. It appears only if stderr is a terminal and the task takes long.

use dump_engine::TaskContext;
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

const REDRAW_INTERVAL: Duration = Duration::from_millis(200);
const TEMPLATE: &str = "{prefix} {wide_bar} {percent:>3}%  {msg}  {elapsed}";

/// Runs `operation` as a new task, and draws its progress.
pub fn run_with_progress<T>(title: &'static str, operation: impl FnOnce(&TaskContext) -> T) -> T {
    let task = &TaskContext::default();
    let (sender, receiver) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || draw_until_disconnected(title, task, &receiver));
        let result = operation(task);
        drop(sender);
        result
    })
}

fn draw_until_disconnected(title: &'static str, task: &TaskContext, receiver: &Receiver<()>) {
    let mut bar = None;
    while receiver.recv_timeout(REDRAW_INTERVAL) == Err(RecvTimeoutError::Timeout) {
        let bar = bar.get_or_insert_with(|| {
            let style = ProgressStyle::with_template(TEMPLATE).expect("TEMPLATE is valid");
            ProgressBar::no_length().with_style(style).with_prefix(title)
        });
        bar.set_length(task.progress.total_units.get().max(1));
        bar.set_position(task.progress.completed_units.get());
        bar.set_message(format!("{} read", HumanBytes(task.progress.byte_count.get())));
    }
    if let Some(bar) = bar {
        bar.finish_and_clear();
    }
}
