//! The text of an anomaly, which is the same in a rule's hit and in a trend's event.

use super::change_point::{Anomaly, AnomalyKind};
use dump_api::{Float, Message, message};

pub fn describe_anomaly(anomaly: Anomaly) -> Message {
    let change = anomaly.change;
    let factor = Float(change.factor).format_brief();
    match anomaly.kind {
        AnomalyKind::Spike => message!(
            "trend.spike",
            "Jumps to %{factor} times its usual magnitude of %{usual}",
            factor = factor,
            usual = Float(change.baseline).format_brief(),
        ),
        AnomalyKind::Growth if change.factor > 1.0 => message!(
            "trend.growth",
            "Starts to grow, to about %{factor} times its earlier magnitude",
            factor = factor,
        ),
        AnomalyKind::Growth => message!(
            "trend.collapse",
            "Starts to shrink, to about %{factor} times its earlier magnitude",
            factor = factor,
        ),
        AnomalyKind::Drift => message!(
            "trend.drift",
            "Starts to drift, to a median of %{factor} times the reference in the last iterations",
            factor = Float(change.factor * change.baseline).format_brief(),
        ),
        // A replica can differ by less than the printed precision.
        AnomalyKind::OutlierRank if factor == "1" => {
            message!("trend.outlier_replica", "Differs from the other ranks, which all agree")
        }
        AnomalyKind::OutlierRank => message!(
            "trend.outlier_rank",
            "Is %{factor} times its magnitude on the other ranks",
            factor = factor,
        ),
    }
}
