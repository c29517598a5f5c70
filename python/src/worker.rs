//! Runs an operation on another thread, so that the calling thread can release the GIL and still
//! run Python's signal handlers.

use crate::errors::{DumpscopeError, convert_error, create_exception};
use dump_engine::TaskContext;
use pyo3::prelude::*;
use std::sync::OnceLock;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

const SIGNAL_POLL_INTERVAL: Duration = Duration::from_millis(50);
/// That of Linux's main thread, on which the binary runs the same operations.
const STACK_BYTES: usize = 8 << 20;

/// The process in which the thread pools were started.
static OWNER_PROCESS_ID: OnceLock<u32> = OnceLock::new();

/// Runs `operation` and returns its result. On Ctrl-C, it cancels the task and returns at once,
/// even if the operation is blocked on a network volume.
pub fn run_task<T: Send + 'static>(
    py: Python<'_>,
    operation: impl FnOnce(&TaskContext) -> dump_engine::Result<T> + Send + 'static,
) -> PyResult<T> {
    let task = TaskContext::default();
    let (job, receiver) = create_job(task.clone(), operation);
    configure_thread()?.spawn(job)?;
    py.detach(move || wait_for_result(&receiver, &task))
}

/// Like [`run_task`], for an `operation` that borrows. On Ctrl-C, it waits until that has stopped.
pub fn run_scoped_task<T: Send>(
    py: Python<'_>,
    operation: impl FnOnce(&TaskContext) -> dump_engine::Result<T> + Send,
) -> PyResult<T> {
    let task = TaskContext::default();
    let (job, receiver) = create_job(task.clone(), operation);
    py.detach(move || {
        thread::scope(|scope| {
            configure_thread()?.spawn_scoped(scope, job)?;
            wait_for_result(&receiver, &task)
        })
    })
}

/// Fails in a forked process, where an operation would wait forever for the parent's threads.
pub fn configure_thread() -> PyResult<thread::Builder> {
    if *OWNER_PROCESS_ID.get_or_init(std::process::id) != std::process::id() {
        return Err(create_exception::<DumpscopeError>(
            "dumpscope cannot run in a process that was forked after its first use; use threads, \
             or multiprocessing.get_context(\"spawn\")",
        ));
    }
    Ok(thread::Builder::new().name("dumpscope".to_owned()).stack_size(STACK_BYTES))
}

/// Returns the next message, or `None` once the sender is dropped. If a signal handler raises an
/// exception first, it cancels `task` and returns the exception. Call it without the GIL.
pub fn receive_message<T>(receiver: &Receiver<T>, task: &TaskContext) -> PyResult<Option<T>> {
    loop {
        match receiver.recv_timeout(SIGNAL_POLL_INTERVAL) {
            Ok(message) => return Ok(Some(message)),
            Err(RecvTimeoutError::Disconnected) => return Ok(None),
            Err(RecvTimeoutError::Timeout) => check_signals(task)?,
        }
    }
}

/// Runs the handlers of pending signals, and cancels `task` if one raises an exception.
pub fn check_signals(task: &TaskContext) -> PyResult<()> {
    let result = Python::try_attach(|py| py.check_signals()).unwrap_or(Ok(()));
    result.inspect_err(|_| task.cancel())
}

pub fn create_panic_exception() -> PyErr {
    create_exception::<DumpscopeError>("a worker thread panicked; its message is on stderr")
}

fn create_job<T: Send>(
    task: TaskContext,
    operation: impl FnOnce(&TaskContext) -> T + Send,
) -> (impl FnOnce() + Send, Receiver<T>) {
    let (sender, receiver) = mpsc::channel();
    (move || _ = sender.send(operation(&task)), receiver)
}

fn wait_for_result<T>(
    receiver: &Receiver<dump_engine::Result<T>>,
    task: &TaskContext,
) -> PyResult<T> {
    receive_message(receiver, task)?.ok_or_else(create_panic_exception)?.map_err(convert_error)
}
