//! Accumulates the counts of the selected tensors.

use super::node_names::NodeNames;
use dump_api::{SelectedCounts, SelectedOperator};
use dump_core::model::{Call, CallKind};
use foldhash::HashMap;
use itertools::Itertools;
use std::cmp::Reverse;
use std::collections::BTreeSet;

const MAX_LISTED_OPERATORS: usize = 50;

#[derive(Default)]
pub struct SelectionTotals {
    operators_by_name: HashMap<String, SelectedOperator>,
    ranks: BTreeSet<u32>,
    iterations: BTreeSet<u32>,
}

impl SelectionTotals {
    pub fn add_step(&mut self, rank: u32, iteration: Option<u32>) {
        self.ranks.insert(rank);
        self.iterations.extend(iteration);
    }

    /// Adds one tensor of `call`.
    pub fn add_tensor(&mut self, call: Call<'_>, bytes: u64, names: &NodeNames<'_>) {
        if let Some(operator) = self.operators_by_name.get_mut(call.op_name()) {
            operator.tensors += 1;
            operator.bytes = operator.bytes.saturating_add(bytes);
            return;
        }
        let operator = SelectedOperator {
            op_type: call.op_type().to_owned(),
            op_name: call.op_name().to_owned(),
            full_name: names.get_name(call).get_exact_name().map(str::to_owned),
            call_kind: call.kind(),
            tensors: 1,
            bytes,
        };
        self.operators_by_name.insert(operator.op_name.clone(), operator);
    }

    pub fn into_counts(self) -> SelectedCounts {
        let operators = self.operators_by_name.values();
        let parameter_count = operators
            .clone()
            .filter(|entry| matches!(entry.call_kind, CallKind::Parameter | CallKind::Constant))
            .count();
        let largest = operators.clone().k_smallest_by_key(MAX_LISTED_OPERATORS, |&operator| {
            (Reverse(operator.bytes), &operator.op_name)
        });
        SelectedCounts {
            operators: (operators.len() - parameter_count) as u64,
            parameters: parameter_count as u64,
            tensors: operators.clone().map(|operator| operator.tensors).sum(),
            bytes: operators.map(|operator| operator.bytes).fold(0, u64::saturating_add),
            largest: largest.cloned().collect(),
            ranks: self.ranks.into_iter().collect(),
            iterations: self.iterations.into_iter().collect(),
        }
    }
}
