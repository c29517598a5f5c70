//! The plot of magnitude against execution order. Selecting a point scrolls the table to its row.

use crate::api_client::{StepPath, endpoints, use_resource};
use crate::components::{
    Chart, ChartAxis, ChartColor, Plot, Point, PointId, Scale, Series, SeriesStyle, TableSource,
    format_readable_name,
};
use crate::i18n::t;
use crate::router::QueryState;
use dump_api::{Profile, ProfilePoint, TablePage, TableQuery};
use dump_core::NonFinite;
use leptos::prelude::*;

pub(super) fn render_profile_plot(
    path: Memo<Option<StepPath>>,
    query: QueryState<TableQuery>,
    table: TableSource<TablePage>,
) -> AnyView {
    // The table sends the same query, and displays its error if there is one.
    let profile = use_resource(move || Some(endpoints::get_profile(&path.get()?, &query.get())));
    let chart =
        Memo::new(move |_| profile.get().map(|profile| build_chart(&profile)).unwrap_or_default());
    let on_select = Callback::new(move |id: PointId| {
        if let Some(profile) = profile.get()
            && let Some((row, _)) = iter_plotted_values(&profile).nth(id.point_index)
        {
            table.center_row(row.position);
        }
    });
    view! {
        <div class="card profile">
            <Plot label=t!("Magnitude along execution order") chart height_px=170.0 on_select />
        </div>
    }
    .into_any()
}

/// Yields each row with its magnitude, and again with each non-finite value that it contains.
fn iter_plotted_values(profile: &Profile) -> impl Iterator<Item = (&ProfilePoint, f64)> {
    profile.points.iter().flat_map(|row| {
        let NonFinite { nan, pos_inf, neg_inf } = row.non_finite;
        let flags = [(nan, f64::NAN), (pos_inf, f64::INFINITY), (neg_inf, f64::NEG_INFINITY)];
        let non_finite_values =
            flags.into_iter().filter(|(is_present, _)| *is_present).map(|(_, value)| value);
        row.magnitude.into_iter().chain(non_finite_values).map(move |value| (row, value))
    })
}

fn build_chart(profile: &Profile) -> Chart {
    let points = iter_plotted_values(profile)
        .map(|(row, value)| {
            Point::new(row.order as f64, value)
                .with_label(&format_readable_name(&row.readable_name))
        })
        .collect();
    // The x axis covers the complete step, whatever the filters select.
    let included_values = vec![0.0, profile.tensors.saturating_sub(1) as f64];
    Chart {
        x_axis: ChartAxis { included_values, ..ChartAxis::new_integer(t!("Execution order")) },
        y_axis: ChartAxis::new(t!("Largest finite magnitude"), Scale::Log),
        series: vec![Series {
            name: String::new(),
            style: SeriesStyle::Dots,
            color: ChartColor::Series(0),
            points,
        }],
        reference_lines: Vec::new(),
    }
}
