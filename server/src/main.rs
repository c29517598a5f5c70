//! The `dumpscope` binary.

use std::process::ExitCode;

/// Tables, names and layouts are many small allocations, for which glibc's allocator is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    ExitCode::from(dumpscope::run_command_line(&Vec::from_iter(std::env::args_os())))
}
