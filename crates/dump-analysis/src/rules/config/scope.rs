//! The tensors and steps that a rule covers.

use crate::series::{RunSeries, StatisticsCell, normalize_producer_name};
use dump_api::{StepId, TensorRole};
use dump_core::{DType, Stat};
use dump_ops::Function;
use dump_store::SeriesTensor;
use regex::Regex;
use std::ops::RangeInclusive;

/// An empty list, or a missing pattern, does not restrict the scope.
#[derive(Clone, Debug)]
pub struct Scope {
    pub roles: Vec<TensorRole>,
    pub name: Option<Regex>,
    pub op_type: Option<Regex>,
    pub excluded_op_type: Option<Regex>,
    pub functions: Vec<Function>,
    pub excluded_functions: Vec<Function>,
    /// `None` for all floating-point types.
    pub dtype: Option<DType>,
    pub includes_biases: bool,
    pub ranks: Vec<u32>,
    pub iterations: RangeInclusive<u32>,
    pub min_element_count: u64,
    pub min_abs_max: f64,
}

impl Scope {
    pub fn covers_tensor(&self, series: &RunSeries<'_>, tensor: SeriesTensor<'_>) -> bool {
        let Some(role) = series.roles.get_role(tensor.index) else { return false };
        (self.roles.is_empty() || self.roles.contains(&role))
            && self.covers_dtype(tensor.dtype)
            && self.covers_function(series.roles.get_traits(tensor.index).function)
            && self.covers_op_type(tensor)
            && self.covers_name(series, tensor)
            && (self.includes_biases || !series.roles.is_bias(tensor))
    }

    pub fn covers_step(&self, step_id: StepId) -> bool {
        (self.ranks.is_empty() || self.ranks.contains(&step_id.rank))
            && self.iterations.contains(&step_id.iteration.unwrap_or_default())
    }

    /// Whether the step has the tensor, and it is not known to be too short or too small.
    pub fn covers_cell(&self, cell: StatisticsCell<'_>) -> bool {
        let is_excluded = cell.get(Stat::Count) < self.min_element_count.max(1) as f64
            || cell.get_abs_max() < self.min_abs_max;
        cell.is_present() && !is_excluded
    }

    fn covers_dtype(&self, dtype: Option<DType>) -> bool {
        if self.dtype.is_some() { dtype == self.dtype } else { dtype.is_none_or(DType::is_float) }
    }

    fn covers_function(&self, function: Function) -> bool {
        (self.functions.is_empty() || self.functions.contains(&function))
            && !self.excluded_functions.contains(&function)
    }

    fn covers_op_type(&self, tensor: SeriesTensor<'_>) -> bool {
        let matches_type = |pattern: &Regex| {
            pattern.is_match(tensor.op_type()) || pattern.is_match(&normalize_producer_name(tensor))
        };
        self.op_type.as_ref().is_none_or(matches_type)
            && !self.excluded_op_type.as_ref().is_some_and(matches_type)
    }

    pub fn covers_name(&self, series: &RunSeries<'_>, tensor: SeriesTensor<'_>) -> bool {
        let Some(pattern) = &self.name else { return true };
        let mut weights = series.roles.iter_weights_of(tensor.index);
        pattern.is_match(tensor.op_name()) || weights.any(|weight| pattern.is_match(&weight.name))
    }
}
