//! Rows as JSON, with one object on each line.

use super::tensor_columns::StepTensor;
use dump_analysis::tensor_rows::build_tensor_row;
use dump_graph::StepStructure;
use dump_store::Store;
use std::io;

pub fn encode_rows(store: &Store, rows: &[StepTensor<'_>]) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for step_rows in rows.chunk_by(|left, right| std::ptr::eq(left.step, right.step)) {
        let structure = StepStructure::load(store, step_rows[0].step);
        for row in step_rows {
            serde_json::to_writer(&mut bytes, &build_tensor_row(row.step, &structure, row.tensor))?;
            bytes.push(b'\n');
        }
    }
    Ok(bytes)
}
