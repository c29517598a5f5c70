//! Kernel dumps in the layout of MindSpore 2.4 and later.

use crate::encoding::{encode_f32, encode_npy};
use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};

/// A dump in a temporary directory. Each tensor gets a later timestamp than the previous one.
pub struct Dump {
    directory: tempfile::TempDir,
    rank: Cell<u32>,
    iteration: Cell<u32>,
    clock_us: Cell<u64>,
}

impl Default for Dump {
    fn default() -> Self {
        let directory = tempfile::Builder::new().prefix("dump").tempdir().unwrap();
        Self {
            directory,
            rank: 0.into(),
            iteration: 0.into(),
            clock_us: 1_700_000_000_000_000.into(),
        }
    }
}

impl Dump {
    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    /// Writes any file, at a path relative to the dump.
    pub fn write_file(&self, path: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    /// Sets the rank and iteration of the tensors that are written next.
    pub fn select_step(&self, rank: u32, iteration: u32) -> &Self {
        self.rank.set(rank);
        self.iteration.set(iteration);
        self
    }

    /// Advances the timestamp clock, to simulate a pause between two executions of a job.
    pub fn advance_clock_s(&self, seconds: u64) -> &Self {
        self.clock_us.update(|now| now + seconds * 1_000_000);
        self
    }

    /// Writes `bytes` as the tensor `port` (such as `output.0`) of the operator `op` (such as
    /// `Add.Default_Add-op0`), with the type name `dtype`.
    pub fn write_tensor_file(&self, op: &str, port: &str, dtype: &str, bytes: &[u8]) -> PathBuf {
        self.clock_us.update(|now| now + 40);
        let (rank, iteration, now) = (self.rank.get(), self.iteration.get(), self.clock_us.get());
        let name = format!("{op}.0.0.{now}.{port}.DefaultFormat.{dtype}.npy");
        self.write_file(&format!("rank_{rank}/Net/0/{iteration}/{name}"), bytes)
    }

    /// Writes a float32 tensor.
    pub fn write_tensor(&self, op: &str, port: &str, shape: &[u64], values: &[f32]) -> PathBuf {
        self.write_tensor_file(op, port, "Float32", &encode_npy("<f4", shape, &encode_f32(values)))
    }

    /// Writes one call of `op`, with float32 vectors for its inputs and its output.
    pub fn write_call(&self, op: &str, inputs: &[&[f32]], output: &[f32]) -> &Self {
        for (slot, values) in inputs.iter().enumerate() {
            self.write_tensor(op, &format!("input.{slot}"), &[values.len() as u64], values);
        }
        self.write_tensor(op, "output.0", &[output.len() as u64], output);
        self
    }
}
