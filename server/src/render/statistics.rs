//! The tables of `stats`.

use super::cells::{format_float, format_optional, format_shape};
use crate::terminal::output::{print_line, print_table};
use dump_api::{StepId, TensorRow};
use dump_engine::RowChunk;
use dump_engine::formatting::format_variant;
use std::io;

const HEADER: [&str; 13] = [
    "type", "tensor", "dtype", "shape", "min", "max", "mean", "l2", "nan", "+inf", "-inf", "from",
    "name",
];

/// Prints the title of each step's table, with an empty line between tables.
#[derive(Default)]
pub struct StepTitles {
    has_printed: bool,
}

impl StepTitles {
    pub fn print_title(&mut self, run_name: &str, id: StepId) -> io::Result<()> {
        if self.has_printed {
            print_line("")?;
        }
        self.has_printed = true;
        print_line(format_step_title(run_name, id))
    }
}

pub(super) fn format_step_title(run_name: &str, id: StepId) -> String {
    let mut title = match id.iteration {
        Some(iteration) => format!("{run_name}, rank {}, iteration {iteration}", id.rank),
        None => format!("{run_name}, rank {}, constants", id.rank),
    };
    if id.execution > 0 {
        title += &format!(", execution {}", id.execution);
    }
    title
}

/// `include_paths` adds a column with the files that `dumpscope show` opens.
pub fn print_row_chunk(chunk: &RowChunk<'_>, include_paths: bool) -> io::Result<()> {
    let mut header = HEADER.map(str::to_owned).to_vec();
    let mut rows: Vec<Vec<String>> = chunk.iter_rows().map(build_cells).collect();
    if include_paths {
        header.push("file".to_owned());
        for (row, path) in rows.iter_mut().zip(chunk.iter_value_paths()) {
            row.push(format_optional(path.as_ref().map(|path| path.display())));
        }
    }
    print_table(std::iter::once(header).chain(rows))
}

fn build_cells(row: TensorRow) -> Vec<String> {
    vec![
        row.location.op_type.clone(),
        row.location.format_port(),
        format_optional(row.dtype),
        format_shape(row.shape.as_deref()),
        format_float(row.stats.min),
        format_float(row.stats.max),
        format_float(row.stats.mean),
        format_float(row.stats.l2),
        format_optional(row.stats.nan),
        format_optional(row.stats.pos_inf),
        format_optional(row.stats.neg_inf),
        format_variant(row.stats_from),
        row.location.readable_name.to_string(),
    ]
}
