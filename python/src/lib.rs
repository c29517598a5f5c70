//! `dumpscope._native`, the extension module of the Python package. It converts arguments, calls
//! [`dump_engine::Engine`] and converts the result. No decision about a dump is made here.
//!
//! | Module | Responsibility |
//! |---|---|
//! | `engine`, `volume`, `tensor`, `report` | The classes, which `dumpscope/_native.pyi` describes |
//! | `arrow_stream`, `record_batch` | Statistics as an Arrow stream |
//! | `worker` | Run an operation without the GIL, and stop it on Ctrl-C |
//! | `errors` | Convert errors to the exceptions of `dumpscope/errors.py` |

mod arrow_stream;
mod engine;
mod errors;
mod record_batch;
mod report;
mod tensor;
mod volume;
mod worker;

/// The binary's allocator. It serves only this module's allocations, and not Python's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyo3::pymodule(name = "_native")]
mod native {
    use pyo3::prelude::*;
    use std::ffi::OsString;
    use std::io::{self, Write};

    #[pymodule_export]
    use crate::{
        arrow_stream::Statistics, engine::Engine, report::Report, tensor::Tensor, volume::Volume,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn run_command_line(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| {
            let exit_code = dumpscope::run_command_line(&arguments);
            // Rust flushes stdout at exit only if it started the process.
            _ = io::stdout().flush();
            exit_code
        })
    }
}
