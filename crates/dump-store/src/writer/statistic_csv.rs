//! `statistic.csv` as MindSpore 2.5 and later write it on the host.

use super::label::TensorLabel;
use dump_core::config::StatisticCategory;
use dump_core::{DType, Stat, Stats};
use itertools::Itertools;

const FIXED_COLUMNS: &str =
    "Op Type,Op Name,Task ID,Stream ID,Timestamp,IO,Slot,Data Size,Data Type,Shape";
const NULL: &str = "null";
/// The default precision of a C++ stream.
const SIGNIFICANT_DIGITS: usize = 6;

/// The values in one tensor's row. An unknown value is written as `null`.
#[derive(Clone, Debug, Default)]
pub struct StatisticsRow {
    pub dtype: Option<DType>,
    pub shape: Option<Vec<u64>>,
    pub bytes: u64,
    pub stats: Stats,
    /// dumpscope computed `stats`, so the negative and positive counts exclude infinities.
    pub is_computed: bool,
    /// In hexadecimal.
    pub md5: Option<String>,
    pub sha1: Option<String>,
}

pub(super) fn format_header(columns: &[StatisticCategory]) -> String {
    let get_title = |category: &StatisticCategory| match category {
        StatisticCategory::Max => "Max Value",
        StatisticCategory::Min => "Min Value",
        StatisticCategory::Avg => "Avg Value",
        StatisticCategory::L2Norm => "L2Norm Value",
        StatisticCategory::Count => "Count",
        StatisticCategory::Negative => "Negative Zero Count",
        StatisticCategory::Positive => "Positive Zero Count",
        StatisticCategory::Zero => "Zero Count",
        StatisticCategory::Nan => "NaN Count",
        StatisticCategory::NegInf => "Negative Inf Count",
        StatisticCategory::PosInf => "Positive Inf Count",
        StatisticCategory::Md5 => "MD5",
        StatisticCategory::Sha1 => "SHA1",
    };
    std::iter::once(FIXED_COLUMNS).chain(columns.iter().map(get_title)).join(",") + "\n"
}

impl StatisticsRow {
    /// Formats a row. Unlike the header, it ends with a comma.
    pub(super) fn format_row(
        &self,
        label: &TensorLabel<'_>,
        columns: &[StatisticCategory],
    ) -> String {
        let shape = self.shape.as_ref().map(|shape| format!("\"({})\"", shape.iter().format(",")));
        let fixed_cells =
            [Some(self.bytes.to_string()), self.dtype.map(|dtype| dtype.to_string()), shape];
        let cells =
            fixed_cells.into_iter().chain(columns.iter().map(|&column| self.format_cell(column)));
        label
            .format_fields()
            .into_iter()
            .chain(cells.map(|cell| cell.unwrap_or(NULL.into())))
            .join(",")
            + ",\n"
    }

    /// Returns `None` if the value is unknown. MindSpore's statistics include non-finite elements,
    /// so any NaN or Inf that was counted is combined with the finite statistic.
    pub(crate) fn format_cell(&self, column: StatisticCategory) -> Option<String> {
        let count = |stat: Stat| self.stats.get_count(stat);
        let count_with_sign = |stat: Stat, inf: Stat| {
            let excluded_count = if self.is_computed { count(inf).unwrap_or(0) } else { 0 };
            Some(count(stat)? + excluded_count)
        };
        let non_finite_values = [
            (Stat::PosInf, f64::INFINITY),
            (Stat::NegInf, f64::NEG_INFINITY),
            (Stat::Nan, f64::NAN),
        ];
        let format_float_stat = |stat: Stat, combine: fn(f64, f64) -> f64| {
            let present = non_finite_values
                .iter()
                .filter(|(stat, _)| count(*stat) > Some(0))
                .map(|(_, value)| *value);
            let combine =
                |a: f64, b: f64| if a.is_nan() || b.is_nan() { f64::NAN } else { combine(a, b) };
            let value = self.stats.get(stat).into_iter().chain(present).reduce(combine)?;
            Some(format_float(if stat == Stat::L2 && value.is_infinite() {
                value.abs()
            } else {
                value
            }))
        };
        let element_count = match column {
            StatisticCategory::Max => return format_float_stat(Stat::Max, f64::max),
            StatisticCategory::Min => return format_float_stat(Stat::Min, f64::min),
            StatisticCategory::Avg => return format_float_stat(Stat::Mean, |a, b| a + b),
            StatisticCategory::L2Norm => return format_float_stat(Stat::L2, f64::hypot),
            StatisticCategory::Md5 => return self.md5.clone(),
            StatisticCategory::Sha1 => return self.sha1.clone(),
            StatisticCategory::Count => count(Stat::Count),
            StatisticCategory::Negative => count_with_sign(Stat::Negative, Stat::NegInf),
            StatisticCategory::Positive => count_with_sign(Stat::Positive, Stat::PosInf),
            StatisticCategory::Zero => count(Stat::Zero),
            StatisticCategory::Nan => count(Stat::Nan),
            StatisticCategory::NegInf => count(Stat::NegInf),
            StatisticCategory::PosInf => count(Stat::PosInf),
        };
        element_count.map(|element_count| element_count.to_string())
    }
}

/// Formats `value` like `%g` in C.
fn format_float(value: f64) -> String {
    let scientific = format!("{value:.*e}", SIGNIFICANT_DIGITS - 1);
    let parts = scientific
        .split_once('e')
        .and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)));
    let trim_zeros = |text: &str| {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }
            .to_owned()
    };
    match parts {
        None => scientific.to_lowercase(),
        Some((_, exponent @ -4..6)) => {
            trim_zeros(&format!("{value:.*}", (SIGNIFICANT_DIGITS as i32 - 1 - exponent) as usize))
        }
        Some((digits, exponent)) => format!("{}e{exponent:+03}", trim_zeros(digits)),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn floats_are_formatted_like_printf() {
        let cases = [
            (0.0, "0"),
            (-0.0, "-0"),
            (1.0 / 3.0, "0.333333"),
            (100.0, "100"),
            (100_000.0, "100000"),
            (999_999.5, "1e+06"),
            (1_234_567.0, "1.23457e+06"),
            (0.0001, "0.0001"),
            (-0.00001, "-1e-05"),
            (f64::MAX, "1.79769e+308"),
            (f64::NEG_INFINITY, "-inf"),
            (f64::NAN, "nan"),
        ];
        for (value, expected) in cases {
            assert_eq!(super::format_float(value), expected);
        }
    }
}
