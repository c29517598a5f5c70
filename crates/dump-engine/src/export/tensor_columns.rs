//! The columns of a row of statistics in CSV and Parquet. Their names and order are a released
//! contract.

use dump_core::Stat;
use dump_core::model::Tensor;
use dump_store::Step;
use std::borrow::Cow;
use std::sync::LazyLock;

/// A tensor and its step. The columns read their table, so a row allocates almost nothing.
#[derive(Clone, Copy)]
pub struct StepTensor<'a> {
    pub step: &'a Step,
    pub tensor: Tensor<'a>,
}

pub enum Column {
    Text(&'static str, for<'a> fn(StepTensor<'a>) -> Option<Cow<'a, str>>),
    Integer(&'static str, fn(StepTensor<'_>) -> Option<u64>),
    Shape,
    Statistic(Stat),
}

impl Column {
    pub fn name(&self) -> &'static str {
        match *self {
            Self::Text(name, _) | Self::Integer(name, _) => name,
            Self::Shape => "shape",
            Self::Statistic(stat) => stat.name(),
        }
    }
}

pub static COLUMNS: LazyLock<Vec<Column>> = LazyLock::new(|| {
    use Column::{Integer, Shape, Statistic, Text};
    let metadata = [
        Text("run", |row| Some(Cow::from(&row.step.run.name))),
        Integer("execution", |row| Some(row.step.id.execution.into())),
        Integer("rank", |row| Some(row.step.id.rank.into())),
        Integer("graph", |row| row.tensor.call().graph().map(u64::from)),
        Integer("iteration", |row| row.step.id.iteration.map(u64::from)),
        Text("op_type", |row| Some(row.tensor.call().op_type().into())),
        Text("op_name", |row| Some(row.tensor.call().op_name().into())),
        Integer("occurrence", |row| Some(row.tensor.call().occurrence().into())),
        Text("io", |row| Some(row.tensor.io.name().into())),
        Integer("slot", |row| Some(row.tensor.slot.into())),
        Text("arg", |row| row.tensor.arg().map(Cow::from)),
        Text("item", |row| row.tensor.item().map(Cow::from)),
        Text("file", |StepTensor { step, tensor }| {
            Some(step.get_directory(tensor.call()).format_file_path(tensor.file()).into())
        }),
        Integer("task", |row| row.tensor.task.map(u64::from)),
        Integer("stream", |row| row.tensor.stream.map(u64::from)),
        Integer("timestamp", |row| row.tensor.timestamp_us),
        Text("format", |row| row.tensor.format().map(Cow::from)),
        Text("dtype", |row| row.tensor.dtype.map(|dtype| dtype.name().into())),
        Shape,
    ];
    let stats_from = Text("stats_from", |row| Some(row.tensor.stats_from.name().into()));
    metadata.into_iter().chain(Stat::ALL.map(Statistic)).chain([stats_from]).collect()
});
