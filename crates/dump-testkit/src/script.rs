//! Small dumps, written as text.
//!
//! A script is a list of statements with `;` between them.
//!
//! | Statement | Writes |
//! |---|---|
//! | `@1.3` | Subsequent statements to rank 1 and iteration 3 |
//! | `Div 1 2 \| 0 4 > inf 0.5` | A kernel with two inputs and an output. Either side may be empty. |
//! | `Gradients:Mul …` | A kernel in that scope |
//! | `Parameter.weight > 1 2` | A variable, at the end of the step |
//! | `Torch.abs.0.forward -1 > 1` | An msprobe entry, with statistics and no values |
//!
//! A tensor may start with `f16`, `i32` or in an entry `bf16`, and with a shape such as `2x3`. Among
//! an entry's inputs,
//! `int 1` is an integer and `group 0 1` is a process group. For a comparison, `a/b` is `a` in the run
//! and `b` in the reference, and a call that is named `-` is omitted.

use crate::dump::Dump;
use crate::encoding::{encode_f16, encode_f32, encode_npy};
use itertools::Itertools;
use std::collections::HashMap;

/// Writes the target side of `script` to a new dump.
pub fn create_scripted_dump(script: &str) -> Dump {
    let dump = Dump::default();
    write_script(&dump, script, true);
    dump
}

/// Writes `script` to `dump`: the target side if `is_target`, and else the reference side.
pub fn write_script(dump: &Dump, script: &str, is_target: bool) {
    let select_side =
        |token| str::split_once(token, '/').map_or(token, |(a, b)| if is_target { a } else { b });
    let (mut step, mut operator_numbers, mut entries) = ((0, 0), HashMap::new(), Vec::new());
    for statement in script.split(';') {
        let tokens = statement.split_whitespace().map(select_side).collect_vec();
        let mut sections = tokens[1..].split(|&token| token == ">");
        let [inputs, outputs] = [(); 2].map(|()| {
            let tensors = sections.next().unwrap_or_default().split(|&token| token == "|");
            tensors.filter(|tokens| !tokens.is_empty()).collect_vec()
        });
        match tokens[0] {
            "-" => {}
            selector if selector.starts_with('@') => {
                step =
                    selector[1..].split('.').map(|n| n.parse().unwrap()).collect_tuple().unwrap();
                dump.select_step(step.0, step.1);
            }
            name if name.starts_with("Parameter.") => write_kernel(dump, name, &[], &outputs),
            key if key.contains('.') => entries.push((step, format_entry(key, &inputs, &outputs))),
            name => {
                let (scope, op) = name.split_once(':').unwrap_or(("Default", name));
                let number =
                    operator_numbers.entry((step, name)).and_modify(|n| *n += 1).or_insert(0);
                write_kernel(dump, &format!("{op}.{scope}_{op}-op{number}"), &inputs, &outputs);
            }
        }
    }
    for ((rank, iteration), entries) in entries.into_iter().into_group_map() {
        let text = format!(r#"{{"task": "statistics", "data": {{{}}}}}"#, entries.join(", "));
        dump.write_file(&format!("step{iteration}/rank{rank}/dump.json"), text);
    }
}

/// Parses a tensor's dtype, shape and values.
fn parse_tensor(tokens: &[&str]) -> (&'static str, Vec<u64>, Vec<f32>) {
    let (dtype, tokens) = match tokens {
        ["f16", rest @ ..] => ("Float16", rest),
        ["bf16", rest @ ..] => ("BFloat16", rest),
        ["i32", rest @ ..] => ("Int32", rest),
        _ => ("Float32", tokens),
    };
    let (shape, tokens) = if tokens[0].contains('x') {
        (tokens[0].split('x').map(|len| len.parse().unwrap()).collect(), &tokens[1..])
    } else {
        (vec![tokens.len() as u64], tokens)
    };
    (dtype, shape, tokens.iter().map(|token| token.parse().expect(token)).collect())
}

fn write_kernel(dump: &Dump, name: &str, inputs: &[&[&str]], outputs: &[&[&str]]) {
    for (io, tensors) in [("input", inputs), ("output", outputs)] {
        for (slot, (dtype, shape, values)) in
            tensors.iter().map(|tokens| parse_tensor(tokens)).enumerate()
        {
            let (descr, bytes) = match dtype {
                "Float16" => ("<f2", encode_f16(&values)),
                "Int32" => ("<i4", values.iter().flat_map(|&v| (v as i32).to_le_bytes()).collect()),
                _ => ("<f4", encode_f32(&values)),
            };
            dump.write_tensor_file(
                name,
                &format!("{io}.{slot}"),
                dtype,
                &encode_npy(descr, &shape, &bytes),
            );
        }
    }
}

fn format_entry(key: &str, inputs: &[&[&str]], outputs: &[&[&str]]) -> String {
    let [inputs, outputs] = [inputs, outputs]
        .map(|arguments| arguments.iter().map(|tokens| format_argument(tokens)).join(", "));
    let input_key = if key.contains("backward") { "input" } else { "input_args" };
    if key.ends_with("parameters_grad") {
        format!(r#""{key}": {{"weight": [{outputs}]}}"#)
    } else {
        format!(r#""{key}": {{"{input_key}": [{inputs}], "output": [{outputs}]}}"#)
    }
}

/// Formats an argument as msprobe does. A NaN element makes every statistic NaN.
fn format_argument(tokens: &[&str]) -> String {
    match tokens {
        ["int", value] => format!(r#"{{"type": "int", "value": {value}}}"#),
        ["group", ranks @ ..] => {
            format!(r#"{{"type": "torch.ProcessGroup", "group_ranks": [{}]}}"#, ranks.join(", "))
        }
        _ => {
            let (dtype, shape, values) = parse_tensor(tokens);
            let iterate_values = || values.iter().map(|&value| f64::from(value));
            let [max, min, mean, norm] = [
                iterate_values().fold(f64::NAN, f64::max),
                iterate_values().fold(f64::NAN, f64::min),
                iterate_values().sum::<f64>() / values.len() as f64,
                iterate_values().fold(0.0, f64::hypot),
            ]
            .map(|number| if iterate_values().any(f64::is_nan) { f64::NAN } else { number })
            .map(|number| format!("{number:?}").replace("inf", "Infinity"));
            format!(
                r#"{{"type": "torch.Tensor", "dtype": "torch.{}", "shape": {shape:?},
                    "Max": {max}, "Min": {min}, "Mean": {mean}, "Norm": {norm}}}"#,
                dtype.to_lowercase()
            )
        }
    }
}
