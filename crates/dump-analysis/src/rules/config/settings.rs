//! The table of one rule in a rules file. `docs/check.md` describes each key.

use super::condition::{Comparison, Condition, Quantity};
use super::rule::{Criterion, Invariant, Rule};
use super::scope::Scope;
use super::setting_values::{Factor, Finite, NonNegative, Pattern, Percentage};
use dump_api::TensorRole;
use dump_core::DType;
use dump_core::values::Tolerance;
use dump_ops::Function;
use serde::Deserialize;

/// The defaults of `numpy.allclose`, which apply if only one of `rtol` and `atol` is set.
const DEFAULT_TOLERANCE: Tolerance = Tolerance { relative: 1e-5, absolute: 1e-8 };

/// An inconsistency between the keys of one table.
#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error("no test is set; add a key such as max_gt = 100")]
    MissingTest,
    #[error("{key} cannot be combined with another test; move it to a separate rule")]
    CombinedTest { key: &'static str },
    #[error(
        "range_percentage_gt and range_percentage_lt require both range_start_inclusive and \
         range_end_inclusive"
    )]
    MissingRange,
    #[error("range_start_inclusive must be <= range_end_inclusive, got {start} and {end}")]
    ReversedRange { start: f64, end: f64 },
    #[error("first_iteration must be <= last_iteration, got {first} and {last}")]
    ReversedIterations { first: u32, last: u32 },
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct RuleSettings {
    enabled: Option<bool>,
    tensors: Vec<TensorRole>,
    name: Option<Pattern>,
    op_type: Option<Pattern>,
    except_op_type: Option<Pattern>,
    functions: Vec<Function>,
    except_functions: Vec<Function>,
    dtype: Option<DType>,
    biases: Option<bool>,
    ranks: Vec<u32>,
    first_iteration: u32,
    last_iteration: Option<u32>,
    min_elements: u64,
    ignore_below: Option<NonNegative>,
    lasting: bool,

    // Conditions on one step.
    non_finite: bool,
    abs_mean_gt: Option<NonNegative>,
    abs_mean_lt: Option<NonNegative>,
    max_gt: Option<Finite>,
    max_lt: Option<Finite>,
    min_gt: Option<Finite>,
    min_lt: Option<Finite>,
    mean_gt: Option<Finite>,
    mean_lt: Option<Finite>,
    l2_gt: Option<NonNegative>,
    l2_lt: Option<NonNegative>,
    max_min_gt: Option<NonNegative>,
    max_min_lt: Option<NonNegative>,
    zero_percentage_ge: Option<Percentage>,
    range_start_inclusive: Option<Finite>,
    range_end_inclusive: Option<Finite>,
    range_percentage_gt: Option<Percentage>,
    range_percentage_lt: Option<Percentage>,
    abs_mean_update_ratio_gt: Option<NonNegative>,
    abs_mean_update_ratio_lt: Option<NonNegative>,
    rtol: Option<NonNegative>,
    atol: Option<NonNegative>,
    float16_headroom_lt: Option<NonNegative>,

    // Criteria over the whole run.
    harmful_non_finite: bool,
    overflow_record: bool,
    altered_input: bool,
    replica_mismatch: bool,
    collective_mismatch: bool,
    transfer_mismatch: bool,
    recomputation_mismatch: bool,
    spike_factor_gt: Option<Factor>,
    drift_factor_gt: Option<Factor>,
    growth_factor_gt: Option<Factor>,
    rank_factor_gt: Option<Factor>,
    departure_factor_gt: Option<Factor>,
}

impl RuleSettings {
    /// The rule is enabled if `is_selected` and the table does not disable it.
    pub fn into_rule(self, name: &str, is_selected: bool) -> Result<Rule, SettingsError> {
        let (first, last) = (self.first_iteration, self.last_iteration.unwrap_or(u32::MAX));
        if first > last {
            return Err(SettingsError::ReversedIterations { first, last });
        }
        Ok(Rule {
            name: name.to_owned(),
            is_enabled: is_selected && self.enabled.unwrap_or(true),
            criterion: self.build_criterion()?,
            requires_persistence: self.lasting,
            scope: Scope {
                roles: self.tensors,
                name: self.name.map(|pattern| pattern.0),
                op_type: self.op_type.map(|pattern| pattern.0),
                excluded_op_type: self.except_op_type.map(|pattern| pattern.0),
                functions: self.functions,
                excluded_functions: self.except_functions,
                dtype: self.dtype,
                includes_biases: self.biases.unwrap_or(true),
                ranks: self.ranks,
                iterations: first..=last,
                min_element_count: self.min_elements,
                min_abs_max: self.ignore_below.map_or(0.0, |limit| limit.0),
            },
        })
    }

    fn build_criterion(&self) -> Result<Criterion, SettingsError> {
        let conditions = self.list_conditions()?;
        match &self.list_run_criteria()[..] {
            [] if conditions.is_empty() => Err(SettingsError::MissingTest),
            [] => Ok(Criterion::StepConditions(conditions)),
            [(_, criterion)] if conditions.is_empty() => Ok(criterion.clone()),
            [(key, _), ..] => Err(SettingsError::CombinedTest { key }),
        }
    }

    /// Lists the criteria over the whole run that are set, each with its key.
    fn list_run_criteria(&self) -> Vec<(&'static str, Criterion)> {
        use Criterion::StepInvariant;
        let flags = [
            (self.harmful_non_finite, "harmful_non_finite", Criterion::HarmfulNonFinite),
            (self.overflow_record, "overflow_record", Criterion::OverflowRecord),
            (self.altered_input, "altered_input", Criterion::AlteredInput),
            (self.replica_mismatch, "replica_mismatch", Criterion::ReplicaMismatch),
            (self.collective_mismatch, "collective_mismatch", StepInvariant(Invariant::Collective)),
            (self.transfer_mismatch, "transfer_mismatch", StepInvariant(Invariant::Transfer)),
            (
                self.recomputation_mismatch,
                "recomputation_mismatch",
                StepInvariant(Invariant::Recomputation),
            ),
        ];
        let set_flags = flags.into_iter().filter(|&(is_set, ..)| is_set);
        let mut criteria: Vec<_> = set_flags.map(|(_, key, criterion)| (key, criterion)).collect();
        if let Some(Factor(factor)) = self.spike_factor_gt {
            criteria.push(("spike_factor_gt", Criterion::Spike { factor }));
        }
        if let Some(Factor(factor)) = self.drift_factor_gt {
            criteria.push(("drift_factor_gt", Criterion::Drift { factor }));
        }
        if let Some(Factor(factor)) = self.growth_factor_gt {
            criteria.push(("growth_factor_gt", Criterion::Growth { factor }));
        }
        if let Some(Factor(factor)) = self.rank_factor_gt {
            criteria.push(("rank_factor_gt", Criterion::OutlierRank { factor }));
        }
        if let Some(Factor(factor)) = self.departure_factor_gt {
            criteria.push(("departure_factor_gt", Criterion::RankDivergence { factor }));
        }
        criteria
    }

    /// If several of the listed conditions are met, the first is reported.
    fn list_conditions(&self) -> Result<Vec<Condition>, SettingsError> {
        use Comparison::{Greater, GreaterOrEqual, Less};
        let mut conditions = Vec::new();
        let mut add = |quantity: Quantity, comparison: Comparison, limit: Option<f64>| {
            conditions.extend(limit.map(|limit| Condition { quantity, comparison, limit }));
        };
        if self.non_finite {
            add(Quantity::NonFinite, Greater, Some(0.0));
        }
        add(Quantity::AbsMean, Greater, self.abs_mean_gt.map(|limit| limit.0));
        add(Quantity::AbsMean, Less, self.abs_mean_lt.map(|limit| limit.0));
        add(Quantity::Max, Greater, self.max_gt.map(|limit| limit.0));
        add(Quantity::Max, Less, self.max_lt.map(|limit| limit.0));
        add(Quantity::Min, Greater, self.min_gt.map(|limit| limit.0));
        add(Quantity::Min, Less, self.min_lt.map(|limit| limit.0));
        add(Quantity::Mean, Greater, self.mean_gt.map(|limit| limit.0));
        add(Quantity::Mean, Less, self.mean_lt.map(|limit| limit.0));
        add(Quantity::L2Norm, Greater, self.l2_gt.map(|limit| limit.0));
        add(Quantity::L2Norm, Less, self.l2_lt.map(|limit| limit.0));
        add(Quantity::Spread, Greater, self.max_min_gt.map(|limit| limit.0));
        add(Quantity::Spread, Less, self.max_min_lt.map(|limit| limit.0));
        add(Quantity::ZeroPercentage, GreaterOrEqual, self.zero_percentage_ge.map(|limit| limit.0));
        if let Some(quantity) = self.find_range_quantity()? {
            add(quantity, Greater, self.range_percentage_gt.map(|limit| limit.0));
            add(quantity, Less, self.range_percentage_lt.map(|limit| limit.0));
        }
        add(Quantity::UpdateRatio, Greater, self.abs_mean_update_ratio_gt.map(|limit| limit.0));
        add(Quantity::UpdateRatio, Less, self.abs_mean_update_ratio_lt.map(|limit| limit.0));
        if self.rtol.is_some() || self.atol.is_some() {
            let tolerance = Tolerance {
                relative: self.rtol.map_or(DEFAULT_TOLERANCE.relative, |rtol| rtol.0),
                absolute: self.atol.map_or(DEFAULT_TOLERANCE.absolute, |atol| atol.0),
            };
            add(Quantity::ChangedCount(tolerance), Less, Some(1.0));
        }
        add(Quantity::Float16Headroom, Less, self.float16_headroom_lt.map(|limit| limit.0));
        Ok(conditions)
    }

    fn find_range_quantity(&self) -> Result<Option<Quantity>, SettingsError> {
        let is_required = self.range_percentage_gt.is_some() || self.range_percentage_lt.is_some();
        match self.range_start_inclusive.zip(self.range_end_inclusive) {
            Some((Finite(start), Finite(end))) if start > end => {
                Err(SettingsError::ReversedRange { start, end })
            }
            Some((Finite(start), Finite(end))) => {
                Ok(Some(Quantity::RangePercentage { start, end }))
            }
            None if is_required => Err(SettingsError::MissingRange),
            None => Ok(None),
        }
    }
}
