//! The tables of `stats --parameters`.

use super::cells::format_float;
use super::statistics::format_step_title;
use crate::terminal::output::{print_heading, print_table};
use dump_api::{ParameterNorms, ParameterRow};
use dump_engine::FlaggedWeight;
use dump_engine::formatting::format_variant;
use std::io;

pub fn print_parameter_table(parameters: &[ParameterRow], has_reference: bool) -> io::Result<()> {
    let mut header = vec!["name", "weight", "gradient", "update"];
    if has_reference {
        header.extend(["ref weight", "ref gradient", "ref update", "factor"]);
    }
    header.push("note");
    let mut rows: Vec<Vec<String>> = vec![header.into_iter().map(str::to_owned).collect()];
    for parameter in parameters {
        let mut row = vec![parameter.name.clone()];
        row.extend(format_norms(parameter.norms));
        if has_reference {
            row.extend(format_norms(parameter.reference.unwrap_or_default()));
            row.push(format_float(parameter.factor));
        }
        row.push(parameter.flag_reason.as_ref().map(ToString::to_string).unwrap_or_default());
        rows.push(row);
    }
    print_table(rows)
}

/// Summarizes the tables of the steps, of which a long run has hundreds.
pub fn print_flagged_weights(weights: &[FlaggedWeight]) -> io::Result<()> {
    if weights.is_empty() {
        return Ok(());
    }
    let mut rows = vec![["flag", "name", "steps", "first in"].map(str::to_owned)];
    for weight in weights {
        rows.push([
            format_variant(weight.flag),
            weight.name.clone(),
            weight.step_count.to_string(),
            format_step_title(&weight.run_name, weight.first_step),
        ]);
    }
    print_heading("Flagged weights")?;
    print_table(rows)
}

fn format_norms(norms: ParameterNorms) -> [String; 3] {
    let relation = if norms.update_ratio_is_bound { "≥" } else { "" };
    [
        format_float(norms.weight_norm),
        format_float(norms.gradient_norm),
        format!("{relation}{}", format_float(norms.update_ratio)),
    ]
}
