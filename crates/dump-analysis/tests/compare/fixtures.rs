//! Generates tensors and dumps.

use dump_testkit::Dump;
use serde_json::{Map, Value, json};

/// Returns values from -1 to 1 that depend only on `seed`.
pub fn generate_values(seed: u64, count: usize) -> Vec<f32> {
    let mut state = seed.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let generate_next = || {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 40) as f32 / (1 << 23) as f32 - 1.0
    };
    std::iter::repeat_with(generate_next).take(count).collect()
}

/// If `is_enabled`, adds a random relative error of up to `max_error` to each of `values`.
pub fn add_jitter(values: &[f32], is_enabled: bool, max_error: f32) -> Vec<f32> {
    let noise = generate_values(values[0].to_bits().into(), values.len());
    let max_error = if is_enabled { max_error } else { 0.0 };
    zip_values(values, &noise, |value, noise| value + value * max_error * noise)
}

pub fn zip_values(left: &[f32], right: &[f32], combine: impl Fn(f32, f32) -> f32) -> Vec<f32> {
    left.iter().zip(right).map(|(&left, &right)| combine(left, right)).collect()
}

pub fn scale_values(values: &[f32], factor: f32) -> Vec<f32> {
    values.iter().map(|value| value * factor).collect()
}

/// Writes one step of an msprobe dump without values. Each entry is a key and its JSON.
pub fn write_entries(dump: &Dump, rank: u32, entries: &[(&str, Value)]) {
    let data: Map<_, _> =
        entries.iter().map(|(key, entry)| (key.to_string(), entry.clone())).collect();
    let content = json!({"task": "statistics", "level": "L1", "data": data});
    dump.write_file(&format!("step0/rank{rank}/dump.json"), content.to_string());
}

/// Returns msprobe's statistics of four values whose maximum is `max`.
pub fn build_statistics(max: f64) -> Value {
    json!({"type": "torch.Tensor", "dtype": "torch.float32", "shape": [4],
        "Max": max, "Min": -max / 2.0, "Mean": max / 4.0, "Norm": max * 1.3})
}

pub fn build_entry(inputs: &[Value], output: Value) -> Value {
    json!({"input_args": inputs, "input_kwargs": {}, "output": [output]})
}
