//! The cause of a divergence that no input accounts for.

use super::cause::DivergenceCause;
use crate::compare::classification::DivergenceCriterion;
use crate::compare::measurement::{TensorSignature, get_reported_error};
use crate::compare::pair_table::{ClassifiedPair, PairTable};
use crate::compare::sides::Side;
use dump_api::ComparedBy;
use dump_core::model::{CallKind, Tensor};
use dump_store::get_capture_info;

/// Two gradients whose signatures are closer than this are the same gradient.
const SAME_GRADIENT_DISTANCE: f64 = 1e-3;

pub fn explain_operator(table: &PairTable, row: usize) -> DivergenceCause {
    let (ClassifiedPair { difference, classification, .. }, call) =
        (table.get_pair(row), table.get_call(row));
    let (error, has_inputs) = (get_reported_error(difference), call.inputs().next().is_some());
    if difference.compared_by == ComparedBy::Checksum {
        DivergenceCause::Checksum { has_inputs }
    } else if difference.error.l2.is_infinite() {
        DivergenceCause::NonFinite { dtypes: difference.dtypes }
    } else if call.kind() == CallKind::Standalone {
        DivergenceCause::LooseTensor { error }
    } else if table.is_input(row) {
        DivergenceCause::UpdatedState { port: table.get_location(row).format_port(), error }
    } else if has_inputs {
        DivergenceCause::Operator { error, has_equal_inputs: classification.has_equal_inputs }
    } else {
        DivergenceCause::OperatorOrUndumpedInput { error }
    }
}

/// Returns `None` unless `criterion`, which the result in `row` meets, implies a cause.
pub fn explain_criterion(
    table: &PairTable,
    row: usize,
    criterion: DivergenceCriterion,
) -> Option<DivergenceCause> {
    let difference = &table.get_pair(row).difference;
    match criterion {
        DivergenceCriterion::WrongKernel(side) => {
            Some(DivergenceCause::WrongKernel { side, error: get_reported_error(difference) })
        }
        DivergenceCriterion::NarrowerDtype => {
            Some(DivergenceCause::NarrowerDtype(difference.dtypes))
        }
        DivergenceCriterion::AmplifiedRounding => {
            let inputs = table.get_call_rows(row).filter(|&row| table.is_input(row));
            let errors = inputs.filter_map(|row| table.get_pair(row).get_measured_error());
            let input_error = errors.fold(0.0, f64::max);
            Some(DivergenceCause::AmplifiedRounding {
                input_error,
                error: get_reported_error(difference),
            })
        }
        _ => None,
    }
}

/// MindSpore lists only the required gradients, so a missing one shifts the slots of the others.
pub fn explain_missing_gradient(table: &PairTable, row: usize) -> Option<DivergenceCause> {
    let tensors = table.find_both_tensors(row)?;
    let counts = tensors.map(|tensor| tensor.call().outputs().count());
    if counts.are_equal() || !get_capture_info(tensors.target.call()).is_backward_hook() {
        return None;
    }
    let shorter = if counts.reference < counts.target { Side::Reference } else { Side::Target };
    let compute_signature = |tensor: Tensor<'_>| TensorSignature::from_stats(tensor, &tensor.stats);
    let signature = compute_signature(tensors[shorter]);
    let is_in_other_slot = signature.estimate_norm().is_some()
        && tensors[shorter.opposite()].call().outputs().any(|other| {
            other.slot != tensors[shorter].slot
                && signature.compute_distance(compute_signature(other)) < SAME_GRADIENT_DISTANCE
        });
    if is_in_other_slot || table.get_pair(row).difference.has_shape_mismatch() {
        Some(DivergenceCause::GradientCount(counts))
    } else {
        None
    }
}
