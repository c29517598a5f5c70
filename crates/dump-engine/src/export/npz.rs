//! One call as an `.npz` file, from which it can be reproduced in isolation.

use super::file::{ExportError, FileExport, FileFormat};
use super::npy::write_array;
use dump_analysis::tensor_rows::find_source_line;
use dump_api::SourceLine;
use dump_core::graph::Attribute;
use dump_core::message;
use dump_core::model::{Call, Io, Tensor, TensorId};
use dump_graph::{Dataflow, InputLink, LinkSource, StepGraph};
use dump_store::{Error, Result, Step, Store};
use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

const BUFFER_BYTES: usize = 64 << 10;

/// The contents of `call.json`.
#[derive(serde::Serialize)]
struct Manifest {
    op_type: String,
    full_name: String,
    source: Option<SourceLine>,
    attributes: Vec<Attribute>,
    /// The input arrays that hold what the call wrote into them, instead of its arguments.
    overwritten: Vec<String>,
    /// The reason for each array of the call that the file does not contain.
    missing: BTreeMap<String, String>,
}

struct CallArchive {
    manifest: Manifest,
    /// The name of each array, and the tensor that has its values.
    arrays: Vec<(String, TensorId)>,
}

/// Fails if the dump has the values of none of the tensors of `call`.
pub fn create_export(store: &Arc<Store>, step: &Arc<Step>, call: Call<'_>) -> Result<FileExport> {
    let graph = StepGraph::new(store, step.clone());
    let archive = CallArchive::new(&graph, call);
    if !archive.arrays.iter().any(|&(_, id)| graph.get_tensor(id).has_values()) {
        return Err(Error::NotFound(message!(
            "query.call_without_values",
            "the dump has only statistics for %{op_name}; dump its tensors to export the call",
            op_name = call.op_name()
        )));
    }
    let (store, step) = (store.clone(), step.clone());
    Ok(FileExport::new(call.op_name().to_owned(), FileFormat::Npz, move |output| {
        archive.write(&store, &step, output)
    }))
}

impl CallArchive {
    fn new(graph: &StepGraph<'_>, call: Call<'_>) -> Self {
        let structure = graph.structure();
        let mut manifest = Manifest {
            op_type: call.op_type().to_owned(),
            full_name: structure.get_full_name(call).to_owned(),
            source: find_source_line(structure, call),
            attributes: structure.list_attributes(call),
            overwritten: Vec::new(),
            missing: BTreeMap::new(),
        };
        let mut arrays = Vec::new();
        for link in graph.dataflow().get_inputs(call) {
            let tensor = link.tensor.map(|id| graph.get_tensor(id));
            let name = format_array_name(Io::Input, link.slot, tensor);
            if let Some(value) = find_exact_value(graph.dataflow(), link) {
                arrays.push((name, value));
            } else if let Some(overwritten_value) = link.tensor {
                manifest.overwritten.push(name.clone());
                arrays.push((name, overwritten_value));
            } else if !manifest.attributes.iter().any(|known| known.slot == Some(link.slot)) {
                manifest.missing.insert(name, "it was not dumped".to_owned());
            }
        }
        for output in call.outputs() {
            arrays.push((format_array_name(Io::Output, output.slot, Some(output)), output.id()));
        }
        Self { manifest, arrays }
    }

    fn write(self, store: &Store, step: &Step, output: &mut dyn Write) -> Result<(), ExportError> {
        let Self { mut manifest, arrays } = self;
        let mut zip = ZipWriter::new_stream(BufWriter::with_capacity(BUFFER_BYTES, output));
        let options = SimpleFileOptions::default().large_file(true);
        for (name, id) in arrays {
            match store.tensors.open_tensor(step, step.table.get_tensor(id)) {
                Ok(reader) => {
                    zip.start_file(format!("{name}.npy"), options).map_err(io::Error::from)?;
                    write_array(&mut zip, reader.create_cursor(), &reader.layout.shape)?;
                }
                Err(error) => {
                    manifest.missing.insert(name, error.to_string());
                }
            }
        }
        zip.start_file("call.json", options).map_err(io::Error::from)?;
        serde_json::to_writer_pretty(&mut zip, &manifest).map_err(io::Error::from)?;
        Ok(zip.finish().map_err(io::Error::from)?.flush()?)
    }
}

/// Returns the tensor with the value that `link` read, unless that depends on an inexact link.
fn find_exact_value(dataflow: &Dataflow, link: &InputLink) -> Option<TensorId> {
    let value = dataflow.find_input_value(link)?;
    let is_own_tensor = link.tensor == Some(value) && !link.is_overwritten;
    // State is saved at the end of the step, after an update that may not have been dumped.
    let is_state = matches!(link.source, LinkSource::State { .. });
    if is_own_tensor || (link.is_exact && !is_state) { Some(value) } else { None }
}

/// Returns a name such as `input.0`, followed by the tensor's list path and keyword, if any.
fn format_array_name(io: Io, slot: u32, tensor: Option<Tensor<'_>>) -> String {
    let mut name = format!("{}.{slot}", io.name());
    if let Some(tensor) = tensor {
        for suffix in [tensor.item(), tensor.arg()].into_iter().flatten() {
            name.push('.');
            name.push_str(suffix);
        }
    }
    name.replace(|character: char| character.is_control() || "/\\".contains(character), "_")
}
