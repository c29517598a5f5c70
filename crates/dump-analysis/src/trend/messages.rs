//! The text of trend events and of the notes in the parameter table.

use super::events::Event;
use super::parameter_anomalies::{ParameterAnomaly, VANISHING_ABS_MEAN};
use crate::series::describe_anomaly;
use dump_api::{Float, Message, message};

pub fn describe_event(event: Event) -> Message {
    match event {
        Event::Anomaly(anomaly) => describe_anomaly(anomaly),
        Event::NonFiniteRank { .. } => {
            message!("trend.non_finite_rank", "Holds a NaN or an Inf, while other ranks do not")
        }
    }
}

pub fn describe_parameter_anomaly(anomaly: ParameterAnomaly) -> Message {
    match anomaly {
        ParameterAnomaly::NonFiniteWeight => {
            message!("trend.non_finite_weight", "The weight holds a NaN or an Inf")
        }
        ParameterAnomaly::NonFiniteGradient => {
            message!("trend.non_finite_gradient", "The gradient holds a NaN or an Inf")
        }
        ParameterAnomaly::VanishingGradient => message!(
            "trend.vanishing_gradient",
            "The gradient's mean magnitude is below %{limit}",
            limit = Float(VANISHING_ABS_MEAN).format_brief(),
        ),
        ParameterAnomaly::ConstantReferenceRatio { ratio } => message!(
            "trend.constant_reference_ratio",
            "Steadily %{factor} times the reference's gradient",
            factor = Float(ratio).format_brief(),
        ),
        ParameterAnomaly::ExtremeReferenceRatio { ratio } => message!(
            "trend.extreme_reference_ratio",
            "%{factor} times the reference's gradient",
            factor = Float(ratio).format_brief(),
        ),
        ParameterAnomaly::GradientSpike { ratio, iteration } => message!(
            "trend.gradient_spike",
            "%{factor} times the gradient before iteration %{iteration}",
            factor = Float(ratio).format_brief(),
            iteration = iteration,
        ),
        ParameterAnomaly::OutlierLayer { ratio } => message!(
            "trend.outlier_layer",
            "%{factor} times the median layer's gradient",
            factor = Float(ratio).format_brief(),
        ),
    }
}
