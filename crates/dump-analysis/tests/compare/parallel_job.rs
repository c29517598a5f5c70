//! Simulates one iteration of a gated residual MLP under any parallel layout, as msprobe dumps it.

use dump_store::compute_stable_hash;
use dump_testkit::{Dump, encode_f32, encode_npy};
use itertools::{Itertools, iproduct};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;

pub const LAYER_COUNT: usize = 2;
const HIDDEN_SIZE: usize = 5;
const LEARNING_RATE: f32 = 0.1;

#[derive(Clone, Copy, Debug)]
pub struct Model {
    pub seed: u64,
    pub batch_size: usize,
    /// The width of one block of the fused projection `up`.
    pub inner_size: usize,
    pub block_count: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layout {
    pub tensor_size: usize,
    pub data_size: usize,
    pub stage_count: usize,
    pub micro_batch_count: usize,
    /// Whether the data-parallel ranks take the samples in turn.
    pub is_strided: bool,
}

pub const SINGLE: Layout = Layout {
    tensor_size: 1,
    data_size: 1,
    stage_count: 1,
    micro_batch_count: 1,
    is_strided: false,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    MissingAllReduce,
    BiasOnEveryRank,
    SwappedShards,
    SummedGradient,
    /// The last tensor-parallel rank's shard of `up.weight` is 5% too large.
    ScaledShard,
}

#[derive(Clone)]
struct Matrix(Vec<Vec<f32>>);

impl Matrix {
    fn from_fn(row_count: usize, column_count: usize, get: impl Fn(usize, usize) -> f32) -> Self {
        Self(
            (0..row_count)
                .map(|row| (0..column_count).map(|column| get(row, column)).collect())
                .collect(),
        )
    }

    fn generate(
        (seed, name, layer): (u64, &str, usize),
        row_count: usize,
        column_count: usize,
    ) -> Self {
        let seed = compute_stable_hash((seed, name, layer as u64));
        let get = |row: usize, column: usize| {
            compute_stable_hash((seed, row as u64, column as u64)) % 2001
        };
        Self::from_fn(row_count, column_count, |row, column| get(row, column) as f32 / 1000.0 - 1.0)
    }

    fn map(&self, get: impl Fn(usize, usize, f32) -> f32) -> Self {
        Self::from_fn(self.0.len(), self.0[0].len(), |row, column| {
            get(row, column, self.0[row][column])
        })
    }

    /// A matrix of one row is added to every row.
    fn add_scaled(&self, factor: f32, other: &Self) -> Self {
        self.map(|row, column, value| value + factor * other.0[row % other.0.len()][column])
    }

    fn select_rows(&self, indices: &[usize]) -> Self {
        Self(indices.iter().map(|&index| self.0[index].clone()).collect())
    }

    fn select_columns(&self, indices: &[usize]) -> Self {
        Self::from_fn(self.0.len(), indices.len(), |row, column| self.0[row][indices[column]])
    }

    fn multiply_transposed(&self, weight: &Self) -> Self {
        Self::from_fn(self.0.len(), weight.0.len(), |row, column| {
            self.0[row].iter().zip(&weight.0[column]).map(|(left, right)| left * right).sum()
        })
    }
}

/// Returns the part `index` of `items` in `count` contiguous parts, whose sizes may differ by one.
fn split_evenly(items: &[usize], count: usize, index: usize) -> Vec<usize> {
    items[items.len() * index / count..items.len() * (index + 1) / count].to_vec()
}

struct JobWriter<'a> {
    dump: &'a Dump,
    model: Model,
    layout: Layout,
    /// It occurs in the last layer.
    fault: Option<Fault>,
    has_values: bool,
    entries: BTreeMap<usize, Vec<String>>,
    call_counts: BTreeMap<(usize, String), usize>,
}

/// A section of an entry, the name in it if it is an object, and the tensor.
type Port<'a> = (&'a str, &'a str, &'a Matrix);

impl JobWriter<'_> {
    /// `#` in `key` stands for the number of earlier calls with that key.
    fn write_call(&mut self, rank: usize, key: &str, ports: &[Port<'_>], keywords: Value) {
        let count = self.call_counts.entry((rank, key.to_owned())).or_default();
        let key = key.replace('#', &count.to_string());
        *count += 1;
        let mut entry = Map::new();
        if !keywords.is_null() {
            entry.insert("input_kwargs".to_owned(), keywords);
        }
        for (index, &(section, name, matrix)) in ports.iter().enumerate() {
            let mut tensor = describe_tensor(matrix, name == "bias");
            if self.has_values {
                let file_name = match section {
                    "input_args" => format!("{key}.input.{index}.npy"),
                    "parameters" => format!("{key}.parameters.{name}.npy"),
                    "output" => format!("{key}.output.0.npy"),
                    _ => format!("{key}.{section}.0.npy"),
                };
                let shape: Vec<u64> = serde_json::from_value(tensor["shape"].clone()).unwrap();
                let bytes = encode_npy("<f4", &shape, &encode_f32(&matrix.0.concat()));
                self.dump
                    .write_file(&format!("step0/rank{rank}/dump_tensor_data/{file_name}"), bytes);
                tensor["data_name"] = file_name.into();
            }
            match entry.entry(section).or_insert(if name.is_empty() {
                json!([])
            } else {
                json!({})
            }) {
                Value::Array(items) => items.push(tensor),
                object => object[name] = tensor,
            }
        }
        self.entries.entry(rank).or_default().push(format!("\"{key}\": {}", Value::from(entry)));
    }

    fn get_rank(&self, layer: usize, data_index: usize, tensor_index: usize) -> usize {
        let Layout { tensor_size, data_size, stage_count, .. } = self.layout;
        (layer * stage_count / LAYER_COUNT * data_size + data_index) * tensor_size + tensor_index
    }

    /// Each stage numbers its layers from 0.
    fn format_module(&self, layer: usize, name: &str) -> String {
        format!("Module.layers.{}.{name}", layer % (LAYER_COUNT / self.layout.stage_count))
    }

    fn has_fault(&self, layer: usize, fault: Fault) -> bool {
        layer == LAYER_COUNT - 1 && self.fault == Some(fault)
    }

    fn list_inner_indices(&self, tensor_index: usize) -> Vec<usize> {
        split_evenly(
            &(0..self.model.inner_size).collect_vec(),
            self.layout.tensor_size,
            tensor_index,
        )
    }

    fn load_up_weight(&self, layer: usize, tensor_index: usize) -> Matrix {
        let Model { seed, inner_size, block_count, .. } = self.model;
        let last_index = self.layout.tensor_size - 1;
        let is_swapped = self.has_fault(layer, Fault::SwappedShards);
        let indices = self.list_inner_indices(if is_swapped {
            last_index - tensor_index
        } else {
            tensor_index
        });
        let rows =
            iproduct!(0..block_count, indices).map(|(block, index)| block * inner_size + index);
        let is_scaled = self.has_fault(layer, Fault::ScaledShard) && tensor_index == last_index;
        let weight = Matrix::generate((seed, "up", layer), block_count * inner_size, HIDDEN_SIZE);
        weight
            .select_rows(&rows.collect_vec())
            .map(|_, _, value| if is_scaled { 1.05 * value } else { value })
    }

    fn load_down_weight(&self, name: &str, layer: usize, tensor_index: usize) -> Matrix {
        let weight =
            Matrix::generate((self.model.seed, name, layer), HIDDEN_SIZE, self.model.inner_size);
        weight.select_columns(&self.list_inner_indices(tensor_index))
    }

    /// `inputs` and the result have one matrix for each tensor-parallel rank.
    fn run_layer(&mut self, layer: usize, data_index: usize, inputs: &[Matrix]) -> Vec<Matrix> {
        let ranks =
            (0..inputs.len()).map(|index| self.get_rank(layer, data_index, index)).collect_vec();
        let bias = Matrix::generate((self.model.seed, "bias", layer), 1, HIDDEN_SIZE);
        let (mut gated, mut partials) = (Vec::new(), Vec::new());
        for (index, input) in inputs.iter().enumerate() {
            let weight = self.load_up_weight(layer, index);
            let fused = input.multiply_transposed(&weight);
            let ports = [
                ("input_args", "", input),
                ("parameters", "weight", &weight),
                ("output", "", &fused),
            ];
            self.write_call(
                ranks[index],
                &self.format_module(layer, "up.Column.forward.#"),
                &ports,
                Value::Null,
            );
            let width = weight.0.len() / self.model.block_count;
            gated.push(Matrix::from_fn(input.0.len(), width, |row, column| {
                fused.0[row][column..].iter().step_by(width).map(|value| value.tanh()).product()
            }));
            partials.push(
                gated[index].multiply_transposed(&self.load_down_weight("down", layer, index)),
            );
        }
        let total =
            partials[1..].iter().fold(partials[0].clone(), |sum, part| sum.add_scaled(1.0, part));
        let is_reduced = inputs.len() > 1 && !self.has_fault(layer, Fault::MissingAllReduce);
        let bias_count =
            if self.has_fault(layer, Fault::BiasOnEveryRank) { inputs.len() } else { 1 };
        let mut outputs = Vec::new();
        for (index, &rank) in ranks.iter().enumerate() {
            let weight = self.load_down_weight("down", layer, index);
            let ports = [
                ("input_args", "", &gated[index]),
                ("parameters", "weight", &weight),
                ("output", "", &partials[index]),
            ];
            self.write_call(
                rank,
                &self.format_module(layer, "down.Row.forward.#"),
                &ports,
                Value::Null,
            );
            if is_reduced {
                let group = json!({"group": {"type": "torch.ProcessGroup", "group_ranks": ranks}});
                let ports = [("input_args", "", &partials[index]), ("output", "", &total)];
                self.write_call(rank, "Distributed.all_reduce.#.forward", &ports, group);
            }
            let projected = if is_reduced { &total } else { &partials[index] };
            let output =
                projected.add_scaled(bias_count as f32, &bias).add_scaled(1.0, &inputs[index]);
            let ports = [
                ("input_args", "", &inputs[index]),
                ("parameters", "bias", &bias),
                ("output", "", &output),
            ];
            self.write_call(
                rank,
                &self.format_module(layer, "Block.forward.#"),
                &ports,
                Value::Null,
            );
            outputs.push(output);
        }
        outputs
    }

    fn run_forward(&mut self, data_index: usize, micro_index: usize) {
        let Layout { tensor_size, data_size, micro_batch_count, is_strided, .. } = self.layout;
        let samples = (0..self.model.batch_size).collect_vec();
        let own_samples = if is_strided {
            samples[data_index..].iter().step_by(data_size).copied().collect()
        } else {
            split_evenly(&samples, data_size, data_index)
        };
        let batch = Matrix::generate((self.model.seed, "batch", 0), samples.len(), HIDDEN_SIZE);
        let mut hidden =
            vec![
                batch.select_rows(&split_evenly(&own_samples, micro_batch_count, micro_index));
                tensor_size
            ];
        for layer in 0..LAYER_COUNT {
            for (index, input) in hidden.iter().enumerate() {
                let [sender, receiver] = [layer.saturating_sub(1), layer]
                    .map(|layer| self.get_rank(layer, data_index, index));
                if sender != receiver {
                    let peer =
                        |name: &str, rank: usize| json!({name: {"type": "int", "value": rank}});
                    self.write_call(
                        sender,
                        "Distributed.send.#.forward",
                        &[("input_args", "", input)],
                        peer("dst", receiver),
                    );
                    self.write_call(
                        receiver,
                        "Distributed.recv.#.forward",
                        &[("output", "", input)],
                        peer("src", sender),
                    );
                }
            }
            hidden = self.run_layer(layer, data_index, &hidden);
        }
    }

    /// The gradient of `down.weight` is arbitrary. Each rank's deviates from it, and their mean does not.
    fn run_update(&mut self, data_index: usize, tensor_index: usize) {
        let data_size = self.layout.data_size;
        for layer in (0..LAYER_COUNT).rev() {
            let [gradient, noise] =
                ["gradient", "noise"].map(|name| self.load_down_weight(name, layer, tensor_index));
            let local =
                gradient.add_scaled(data_index as f32 - (data_size - 1) as f32 / 2.0, &noise);
            let key = self.format_module(layer, "down.Row.parameters_grad.#");
            self.write_call(
                self.get_rank(layer, data_index, tensor_index),
                &key,
                &[("weight", "", &local)],
                Value::Null,
            );
        }
        for layer in 0..LAYER_COUNT {
            let [weight, gradient] =
                ["down", "gradient"].map(|name| self.load_down_weight(name, layer, tensor_index));
            let factor = if self.has_fault(layer, Fault::SummedGradient) { data_size } else { 1 };
            let gradient = gradient.map(|_, _, value| factor as f32 * value);
            let updated = weight.add_scaled(-LEARNING_RATE, &gradient);
            let ports = [
                ("input_args", "", &weight),
                ("input_args", "", &gradient),
                ("output", "", &updated),
            ];
            let alpha = json!({"alpha": {"type": "float", "value": -LEARNING_RATE}});
            self.write_call(
                self.get_rank(layer, data_index, tensor_index),
                "Tensor.add_.#.forward",
                &ports,
                alpha,
            );
        }
    }
}

fn describe_tensor(matrix: &Matrix, is_vector: bool) -> Value {
    let values = matrix.0.concat().into_iter().map(f64::from);
    let shape = [matrix.0.len(), matrix.0[0].len()];
    json!({
        "type": "torch.Tensor",
        "dtype": "torch.float32",
        "shape": shape[usize::from(is_vector)..],
        "Max": values.clone().fold(f64::MIN, f64::max),
        "Min": values.clone().fold(f64::MAX, f64::min),
        "Mean": values.clone().sum::<f64>() / values.len() as f64,
        "Norm": values.fold(0.0, f64::hypot),
    })
}

/// Without `has_values`, the dump has only statistics.
pub fn record_job(model: Model, layout: Layout, fault: Option<Fault>, has_values: bool) -> Dump {
    let dump = Dump::default();
    let (entries, call_counts) = Default::default();
    let mut writer =
        JobWriter { dump: &dump, model, layout, fault, has_values, entries, call_counts };
    for (data_index, micro_index) in iproduct!(0..layout.data_size, 0..layout.micro_batch_count) {
        writer.run_forward(data_index, micro_index);
    }
    for (data_index, tensor_index) in iproduct!(0..layout.data_size, 0..layout.tensor_size) {
        writer.run_update(data_index, tensor_index);
    }
    let task = if has_values { "tensor" } else { "statistics" };
    for (rank, entries) in writer.entries {
        let text = format!(r#"{{"task": "{task}", "data": {{{}}}}}"#, entries.join(", "));
        dump.write_file(&format!("step0/rank{rank}/dump.json"), text);
    }
    dump
}
