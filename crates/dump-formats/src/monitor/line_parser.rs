//! Parses one line of a monitor file into a record.

use super::header::{Column, Header};
use super::tensor_kind::TensorKind;
use crate::csv::cells::Cells;
use crate::csv::errors::{describe_column_count, describe_invalid_cell};
use crate::csv::lines::Line;
use crate::csv::numbers::{
    is_null, parse_dimensions, parse_localized_float, parse_localized_integer,
};
use dump_core::model::{CallKind, Io, Phase, StatsFrom, StringInterner, Symbol, TensorRecord};
use dump_core::values::checked_element_count;
use dump_core::{DType, Message, Stat, message, names};
use std::borrow::Cow;

/// The values of a line that can be applied to the record only after all its cells are parsed.
#[derive(Default)]
struct DeferredFields<'a> {
    pipeline_stage: u32,
    name: &'a str,
    scope: &'a str,
    zero_fraction: Option<f64>,
    /// Whether a statistic, the shape or the dtype is present and not `nan`.
    has_value: bool,
    /// Whether a statistic, the shape or the dtype is `nan`.
    has_nan: bool,
}

/// Returns `None` if `line` is a placeholder for a missing tensor. `file_kind` is `None` in a file
/// of monitor_v2.
pub(super) fn parse_line(
    header: &Header,
    line: &Line<'_>,
    file_kind: Option<TensorKind>,
    source: Symbol,
    strings: &mut StringInterner,
) -> Result<Option<TensorRecord>, Message> {
    let mut record = TensorRecord::new(source, source, source);
    record.stats_from = StatsFrom::Reported;
    let column_count = header.columns.len();
    let mut cells = Cells::new(line.text, header.separator);
    let mut fields = DeferredFields::default();
    for (index, &column) in header.columns.iter().enumerate() {
        let cell = cells.next().ok_or_else(|| describe_column_count(column_count, index))?;
        if !line.is_terminated && index + 1 == column_count {
            if header.ends_with_statistic() {
                break;
            }
            if !is_cell_complete(column, cell) {
                return Err(message!(
                    "format.monitor.incomplete_cell",
                    "the last cell is incomplete"
                ));
            }
        }
        if parse_cell(column, cell, header.separator, &mut record, &mut fields, strings).is_none() {
            let expected = message!("format.csv.expected_number", "a number");
            return Err(describe_invalid_cell(column.get_title(), cell, expected));
        }
    }
    if let Some((extra_index, _)) = cells.enumerate().filter(|(_, cell)| !cell.is_empty()).last() {
        return Err(describe_column_count(column_count, column_count + extra_index + 1));
    }
    let Some(kind) = file_kind.or_else(|| TensorKind::from_scope(fields.scope)) else {
        let expected = message!("format.monitor.expected_scope", "a scope of monitor_v2");
        return Err(describe_invalid_cell(Column::Scope.get_title(), fields.scope, expected));
    };
    kind.apply_to(&mut record, line.number, strings);
    let name = match file_kind {
        Some(_) => fields.name.into(),
        None => convert_v2_name(fields.name, fields.scope, record.kind),
    };
    if record.kind == CallKind::Module && name.ends_with(".input") {
        record.io = Io::Input;
    }
    // monitor_v2 writes no line for a value that is not a tensor.
    let may_be_placeholder = file_kind.is_some() && fields.has_nan && !fields.has_value;
    if may_be_placeholder && is_placeholder(header, &record, &name) {
        return Ok(None);
    }
    if let (Some(fraction), Some(count)) = (fields.zero_fraction, record.stats.get(Stat::Count)) {
        record.stats.set(Stat::Zero, (fraction * count).round());
    }
    // Virtual pipeline stages reuse layer numbers. msprobe disambiguates them with this prefix.
    record.op_name = match fields.pipeline_stage {
        0 => strings.intern(&name),
        stage => strings.intern(&format!("{stage}:{name}")),
    };
    Ok(Some(record))
}

/// Converts a `name` of monitor_v2 to the one that the first version gives the same tensor:
/// `1:fc.grad_output.2` to `fc_2.output`, and `fc.weight.exp_avg` to `fc.weight`.
fn convert_v2_name<'a>(name: &'a str, scope: &str, kind: CallKind) -> Cow<'a, str> {
    let name = match name.split_once(':') {
        Some((stage, name)) if names::is_number(stage) => name,
        _ => name,
    };
    let Some((prefix, last)) = name.rsplit_once('.') else { return name.into() };
    match (kind, prefix.rsplit_once('.')) {
        (CallKind::Parameter, _) if last == scope => prefix.into(),
        (CallKind::Module, Some((module, side))) if names::is_number(last) => {
            let side = side.trim_start_matches("grad_");
            if last == "0" { format!("{module}.{side}") } else { format!("{module}_{last}.{side}") }
                .into()
        }
        _ => name.into(),
    }
}

/// Stores `cell` in `record` or `fields`. Returns `None` if a numeric cell is not a number.
fn parse_cell<'a>(
    column: Column,
    cell: &'a str,
    separator: u8,
    record: &mut TensorRecord,
    fields: &mut DeferredFields<'a>,
    strings: &mut StringInterner,
) -> Option<()> {
    let parse_integer =
        || cell.parse().ok().or_else(|| u32::try_from(parse_localized_integer(cell)?).ok());
    let is_nan = cell.eq_ignore_ascii_case("nan");
    if matches!(column, Column::Statistic(_) | Column::Shape | Column::DType) && !is_null(cell) {
        fields.has_nan |= is_nan;
        fields.has_value |= !is_nan;
    }
    match column {
        Column::Name => fields.name = cell,
        Column::Scope => fields.scope = cell,
        Column::Step => record.iteration = Some(parse_integer()?),
        _ if is_null(cell) => {}
        // monitor_v2 writes -1 for a model that has no virtual pipeline stages.
        Column::PipelineStage if cell.starts_with(['-', '\u{2212}']) => {}
        Column::PipelineStage => fields.pipeline_stage = parse_integer()?,
        Column::MicroStep => record.micro_step = Some(parse_integer()?),
        Column::Statistic(Stat::Nan | Stat::Zero) if is_nan => {}
        Column::Statistic(stat) => {
            let parse_localized = || parse_localized_float(cell, separator != b',');
            let value = fast_float2::parse(cell).ok().or_else(parse_localized)?;
            match stat {
                Stat::Zero => fields.zero_fraction = Some(value),
                // The count is averaged over micro-steps, so it can be fractional.
                Stat::Nan => record.stats.set(stat, value.ceil()),
                _ => record.stats.set(stat, value),
            }
        }
        Column::Shape => {
            if let Some(shape) = parse_dimensions(cell)
                && let Ok(count) = checked_element_count(&shape)
            {
                record.stats.set(Stat::Count, count as f64);
                record.shape = Some(strings.intern_shape(&shape));
            }
        }
        Column::DType => record.dtype = DType::parse(cell),
        Column::Other => {}
    }
    Some(())
}

/// Whether a line of only `nan` represents a value that is not a tensor, such as `None`.
///
/// A tensor that contains NaN still has a shape, a dtype and counts. If the file has none of those
/// columns, only the positions at which `None` is common are placeholders: the gradient of a
/// module's input, and a module's values after the first. A real NaN there also appears in the
/// adjacent records.
fn is_placeholder(header: &Header, record: &TensorRecord, name: &str) -> bool {
    let is_never_nan = |column: &Column| {
        matches!(column, Column::Shape | Column::DType | Column::Statistic(Stat::Nan | Stat::Zero))
    };
    if header.columns.iter().any(is_never_nan) {
        return true;
    }
    let suffix = name.rsplit_once('.').and_then(|(module, _)| module.rsplit_once('_'));
    let is_after_first = suffix.is_some_and(|(_, index)| names::is_number(index) && index != "0");
    let is_input_gradient = record.phase == Some(Phase::Backward) && record.io == Io::Input;
    record.kind == CallKind::Module && (is_after_first || is_input_gradient)
}

/// Whether the last `cell` of an unterminated line is complete.
fn is_cell_complete(column: Column, cell: &str) -> bool {
    match column {
        _ if cell == "nan" => true,
        Column::Shape => cell.starts_with(['[', '(']) && cell.ends_with([']', ')']),
        // `torch.float` is a dtype, and also a prefix of `torch.float16`.
        Column::DType => {
            DType::parse(cell).is_some_and(|dtype| cell.to_lowercase().ends_with(dtype.name()))
        }
        column => column == Column::Other,
    }
}
