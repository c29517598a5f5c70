//! Text formatting of numbers and model values. Zero, NaN and missing always look different.

use crate::i18n::t;
use dump_api::{StepId, TensorRole};
use dump_core::Stat;
use dump_core::model::{Phase, StatsFrom};
use itertools::Itertools;
use wasm_bindgen::JsValue;
use web_sys::js_sys::Date;

pub use dump_chart::format::{
    format_count, format_distinct_numbers, format_number, truncate_start,
};

/// The placeholder for a value that was not recorded.
pub const MISSING_VALUE: &str = "–";

/// Formats `count` in at most six characters: `99,999`, `1.05M`.
pub fn format_compact_count(count: u64) -> String {
    if count < 100_000 {
        return format_count(count);
    }
    let (unit, suffix) = match count as f64 {
        1e12.. => (1e12, "T"),
        1e9.. => (1e9, "G"),
        1e6.. => (1e6, "M"),
        _ => (1e3, "k"),
    };
    let scaled = count as f64 / unit;
    let decimals = 2 - (scaled.log10() as usize).min(2);
    format!("{scaled:.decimals$}{suffix}")
}

pub fn format_bytes(byte_count: u64) -> String {
    bytesize::ByteSize(byte_count).display().iec().to_string()
}

/// Formats a shape or an element index: `[2, 3]`.
pub fn format_list(values: &[u64]) -> String {
    format!("[{}]", values.iter().join(", "))
}

/// Formats a timestamp in the browser's time zone: `2025-01-31 14:05`.
pub fn format_timestamp(seconds_since_epoch: u64) -> String {
    let date = Date::new(&JsValue::from_f64(seconds_since_epoch as f64 * 1000.0));
    let (year, month, day) = (date.get_full_year(), date.get_month() + 1, date.get_date());
    format!("{year}-{month:02}-{day:02} {:02}:{:02}", date.get_hours(), date.get_minutes())
}

/// Formats a step: `Rank 0, iteration 2`.
pub fn format_step(StepId { rank, execution, iteration }: StepId) -> String {
    let text = match iteration {
        Some(iteration) => t!("Rank %{rank}, iteration %{iteration}", rank, iteration),
        None => t!("Rank %{rank}, constants", rank),
    };
    if execution == 0 {
        text
    } else {
        t!("%{step}, execution %{execution}", step = text, execution)
    }
}

/// Formats the size of a subset: `4 of 1,344`.
pub fn format_count_of_total(count: u64, total: u64) -> String {
    t!("%{shown} of %{total}", shown = format_count(count), total = format_count(total))
}

pub fn format_statistics_source(source: StatsFrom) -> String {
    match source {
        StatsFrom::Computed => t!("Computed"),
        StatsFrom::Reported => t!("Reported"),
        StatsFrom::Pending => t!("Being indexed"),
        StatsFrom::Unreadable => t!("Unreadable"),
    }
}

pub fn format_phase(phase: Phase) -> String {
    match phase {
        Phase::Forward => t!("Forward"),
        Phase::Recomputed => t!("Recomputed"),
        Phase::Backward => t!("Backward"),
        Phase::Optimizer => t!("Optimizer"),
    }
}

pub fn format_tensor_role(role: TensorRole) -> String {
    match role {
        TensorRole::Weight => t!("Weight"),
        TensorRole::Gradient => t!("Gradient"),
        TensorRole::Activation => t!("Activation"),
        TensorRole::Backward => t!("Backward"),
        TensorRole::Other => t!("Other"),
    }
}

pub fn format_stat_name(stat: Stat) -> String {
    match stat {
        Stat::Count => t!("Elements"),
        Stat::Nan => "NaN".to_owned(),
        Stat::PosInf => "+Inf".to_owned(),
        Stat::NegInf => "-Inf".to_owned(),
        Stat::Zero => t!("Zeros"),
        Stat::Negative => t!("Negative"),
        Stat::Positive => t!("Positive"),
        Stat::Min => t!("Min"),
        Stat::Max => t!("Max"),
        Stat::Mean => t!("Mean"),
        Stat::AbsMean => t!("Abs mean"),
        Stat::L2 => t!("L2 norm"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_have_separators_or_a_unit_suffix() {
        let grouped = [0, 999, 1000, 12_345_678].map(format_count);
        assert_eq!(grouped, ["0", "999", "1,000", "12,345,678"]);
        let compact = [99_999, 123_456, 1_046_528, 12_000_000_000].map(format_compact_count);
        assert_eq!(compact, ["99,999", "123k", "1.05M", "12.0G"]);
    }
}
