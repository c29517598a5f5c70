//! The columns of a monitor file. The user configures the statistics and their order.

use crate::csv::cells::Cells;
use crate::csv::header::SEPARATORS;
use dump_core::Stat;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Column {
    PipelineStage,
    Name,
    Scope,
    Step,
    MicroStep,
    Statistic(Stat),
    Shape,
    DType,
    Other,
}

const COLUMN_TITLES: [(&str, Column); 13] = [
    ("vpp_stage", Column::PipelineStage),
    ("name", Column::Name),
    ("scope", Column::Scope),
    ("step", Column::Step),
    ("micro_step", Column::MicroStep),
    ("norm", Column::Statistic(Stat::L2)),
    ("min", Column::Statistic(Stat::Min)),
    ("max", Column::Statistic(Stat::Max)),
    ("mean", Column::Statistic(Stat::Mean)),
    ("nans", Column::Statistic(Stat::Nan)),
    ("zeros", Column::Statistic(Stat::Zero)),
    ("shape", Column::Shape),
    ("dtype", Column::DType),
];

impl Column {
    fn parse(title: &str) -> Self {
        let title = title.to_ascii_lowercase().replace([' ', '-'], "_");
        if matches!(&*title, "module_name" | "param_name") {
            return Self::Name;
        }
        let entry = COLUMN_TITLES.iter().find(|(candidate, _)| *candidate == title);
        entry.map_or(Self::Other, |&(_, column)| column)
    }

    pub fn get_title(self) -> &'static str {
        COLUMN_TITLES.iter().find(|(_, column)| *column == self).map_or("", |(title, _)| title)
    }
}

#[derive(PartialEq, Eq)]
pub(super) struct Header {
    pub separator: u8,
    pub columns: Vec<Column>,
}

impl Header {
    /// Returns `None` unless `line` has the titles of the name and step columns.
    pub fn parse(line: &str) -> Option<Self> {
        for separator in SEPARATORS {
            let titles = line.trim_end_matches([separator.into(), ' ']);
            let columns: Vec<Column> = Cells::new(titles, separator).map(Column::parse).collect();
            if columns.contains(&Column::Name) && columns.contains(&Column::Step) {
                return Some(Self { separator, columns });
            }
        }
        None
    }

    /// Whether the last column is numeric, so that a truncated last cell would still parse.
    pub fn ends_with_statistic(&self) -> bool {
        matches!(self.columns.last(), Some(Column::Statistic(_)))
    }
}
