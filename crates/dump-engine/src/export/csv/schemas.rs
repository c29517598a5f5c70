//! The columns of each type that is exported. Their names and order are a released contract.

use super::record::{Record, RecordBuilder};
use crate::export::tensor_columns::{COLUMNS, Column, StepTensor};
use crate::reports::parameters::ParameterRecord;
use dump_analysis::tensor_rows::compute_output_gain;
use dump_api::{PairRow, ParameterNorms, RuleViolation, TensorLocation};
use dump_graph::StepStructure;
use dump_store::Step;
use itertools::Itertools;
use std::sync::Arc;

impl Record for TensorLocation {
    fn list_columns() -> Vec<&'static str> {
        let mut columns = vec!["run", "execution", "rank", "graph", "iteration"];
        columns.extend(["op_type", "op_name", "occurrence", "io", "slot", "arg", "item", "file"]);
        columns
    }

    fn add_fields(&self, builder: &mut RecordBuilder) {
        builder.add_text(&self.run);
        builder.add_value(self.execution);
        builder.add_value(self.rank);
        builder.add_optional(self.graph);
        builder.add_optional(self.iteration);
        builder.add_text(&self.op_type);
        builder.add_text(&self.op_name);
        builder.add_value(self.occurrence);
        builder.add_value(self.io.name());
        builder.add_value(self.slot);
        builder.add_optional_text(self.arg.as_deref());
        builder.add_optional_text(self.item.as_deref());
        builder.add_text(&self.file);
    }
}

impl Record for StepTensor<'_> {
    fn list_columns() -> Vec<&'static str> {
        COLUMNS.iter().map(Column::name).collect()
    }

    fn add_fields(&self, builder: &mut RecordBuilder) {
        for column in COLUMNS.iter() {
            match *column {
                Column::Text(_, get_text) => builder.add_optional_text(get_text(*self).as_deref()),
                Column::Integer(_, get_integer) => builder.add_integer(get_integer(*self)),
                Column::Shape => builder.add_list(self.tensor.iter_shape()),
                Column::Statistic(stat) if stat.is_count() => {
                    builder.add_integer(self.tensor.stats.get_count(stat));
                }
                Column::Statistic(stat) => builder.add_float(self.tensor.stats.get(stat)),
            }
        }
    }
}

/// A row of statistics, with additional columns for the gain and the position in the model.
pub struct StructuredTensorRow {
    pub step: Arc<Step>,
    pub structure: Arc<StepStructure>,
    pub tensor_index: usize,
}

impl Record for StructuredTensorRow {
    fn list_columns() -> Vec<&'static str> {
        let mut columns = StepTensor::list_columns();
        columns.extend(["phase", "micro_step", "layer", "gain"]);
        columns
    }

    fn add_fields(&self, builder: &mut RecordBuilder) {
        let Self { step, structure, tensor_index } = self;
        let tensor = step.table.get_tensor_by_index(*tensor_index);
        StepTensor { step, tensor }.add_fields(builder);
        builder.add_variant(structure.get_phase(tensor.call()));
        builder.add_optional(structure.get_micro_step(tensor.call()));
        builder.add_optional(structure.get_layer(tensor.call()));
        builder.add_float(compute_output_gain(tensor));
    }
}

impl Record for RuleViolation {
    fn list_columns() -> Vec<&'static str> {
        let mut columns = TensorLocation::list_columns();
        columns.extend(["rule", "value", "tensor", "iterations", "ranks", "message"]);
        columns
    }

    fn add_fields(&self, builder: &mut RecordBuilder) {
        self.location.add_fields(builder);
        builder.add_text(&self.rule);
        builder.add_value(self.value);
        builder.add_text(&self.tensor.name);
        builder.add_value(self.iteration_count);
        builder.add_value(self.ranks.iter().format(" "));
        builder.add_text(&self.message.to_string());
    }
}

impl Record for PairRow {
    fn list_columns() -> Vec<&'static str> {
        let mut columns = TensorLocation::list_columns();
        columns.extend(["reference_op_name", "reference_file", "verdict", "compared_by"]);
        columns.extend(["dtype", "reference_dtype", "shape", "reference_shape"]);
        columns.extend(["error", "limit", "added", "cosine", "euclidean_distance"]);
        columns.extend(["max_abs_error", "max_relative_error", "one_thousandth_ratio"]);
        columns.extend(["five_thousandths_ratio", "relative_l2", "mean_error"]);
        columns.extend(["differing", "non_finite_differing", "worst_index"]);
        columns
    }

    fn add_fields(&self, builder: &mut RecordBuilder) {
        let metrics = &self.metrics;
        let counterpart = self.reference.as_ref();
        self.location.add_fields(builder);
        builder.add_optional_text(counterpart.map(|location| location.op_name.as_str()));
        builder.add_optional_text(counterpart.map(|location| location.file.as_str()));
        builder.add_variant(self.verdict);
        builder.add_variant(metrics.compared_by);
        builder.add_optional(self.dtype);
        builder.add_optional(self.reference_dtype);
        builder.add_list(self.shape.clone());
        builder.add_list(self.reference_shape.clone());
        builder.add_optional(self.error);
        builder.add_optional(self.error_bound);
        builder.add_optional(self.added_error);
        builder.add_optional(metrics.cosine);
        builder.add_optional(metrics.euclidean_distance);
        builder.add_optional(metrics.max_abs_error);
        builder.add_optional(metrics.max_relative_error);
        builder.add_optional(metrics.one_thousandth_ratio);
        builder.add_optional(metrics.five_thousandths_ratio);
        builder.add_optional(metrics.relative_l2);
        builder.add_optional(metrics.mean_error);
        builder.add_optional(metrics.differing_count);
        builder.add_optional(metrics.non_finite_differing);
        builder.add_list(metrics.worst_elements.first().map(|element| element.index.clone()));
    }
}

impl Record for ParameterRecord<'_> {
    fn list_columns() -> Vec<&'static str> {
        let mut columns = vec!["run", "execution", "rank", "iteration", "name"];
        columns.extend(["weight_norm", "gradient_norm", "update_ratio", "update_ratio_is_bound"]);
        columns.extend(["reference_weight_norm", "reference_gradient_norm"]);
        columns.extend(["reference_update_ratio", "factor", "flag"]);
        columns
    }

    fn add_fields(&self, builder: &mut RecordBuilder) {
        builder.add_text(self.run);
        builder.add_value(self.execution);
        builder.add_value(self.rank);
        builder.add_optional(self.iteration);
        builder.add_text(&self.row.name);
        add_norms(builder, self.row.norms);
        builder.add_value(self.row.norms.update_ratio_is_bound);
        add_norms(builder, self.row.reference.unwrap_or_default());
        builder.add_optional(self.row.factor);
        builder.add_variant(self.row.flag);
    }
}

fn add_norms(builder: &mut RecordBuilder, norms: ParameterNorms) {
    builder.add_optional(norms.weight_norm);
    builder.add_optional(norms.gradient_norm);
    builder.add_optional(norms.update_ratio);
}
