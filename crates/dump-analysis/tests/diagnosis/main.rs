//! The verdicts of a diagnosis, asserted on its documented JSON.

mod dump_files;
mod indexed_run;
mod report;

mod explanations;
mod fused_kernels;
mod injected_faults;
mod loss_scalers;
mod partial_dumps;
mod ranks;
mod recorded;
mod run_summary;
mod single_faults;
mod transfers;
mod undumped_calls;
mod verdicts;
mod wrong_values;
