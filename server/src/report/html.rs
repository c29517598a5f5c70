//! Renders a document as one HTML file that has no script and loads nothing.
//!
//! Maud escapes every value. `PreEscaped` wraps only the style sheets and the SVG of plotters,
//! which escapes its own text.

use super::document::{Block, Document, Row, Severity, Style, Text};
use super::language::Language;
use dump_api::Message;
use dump_chart::{Chart, PixelSize, draw_chart};
use maud::{DOCTYPE, Markup, PreEscaped, html};

/// The dashboard's themes and chart colors, and then the layout of a report.
const STYLE_SHEETS: [&str; 3] = [
    include_str!("../../../frontend/style/00-theme.css"),
    include_str!("../../../frontend/style/04-charts.css"),
    include_str!("report.css"),
];
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
/// Two charts fill the width of a page at this size.
const CHART_SIZE: PixelSize = PixelSize { width: 500.0, height: 220.0 };
/// The last of an odd number of charts fills it alone.
const WIDE_CHART_SIZE: PixelSize = PixelSize { width: 1040.0, ..CHART_SIZE };
/// The charts follow the verdict and the first finding.
const SECTIONS_BEFORE_FIGURES: usize = 2;

pub struct Figure {
    pub title: Message,
    pub chart: Chart,
}

pub fn render_page(
    title: &Message,
    document: &Document,
    figures: &[Figure],
    language: Language,
) -> String {
    let title = language.translate(title);
    let sections = &document.sections;
    let (leading, trailing) = sections.split_at(sections.len().min(SECTIONS_BEFORE_FIGURES));
    let page = html! {
        (DOCTYPE)
        html lang=(language.get_tag()) {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(CONTENT_SECURITY_POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { @for sheet in STYLE_SHEETS { (PreEscaped(sheet)) } }
            }
            body {
                main {
                    h1 { (title) }
                    @for section in leading { (render_section(section, language)) }
                    (render_figures(figures, language))
                    @for section in trailing { (render_section(section, language)) }
                }
                footer.muted { "dumpscope " (env!("CARGO_PKG_VERSION")) }
            }
        }
    };
    page.into_string() + "\n"
}

fn render_section(blocks: &[Block], language: Language) -> Markup {
    html! { section { @for block in blocks { (render_block(block, language)) } } }
}

fn render_block(block: &Block, language: Language) -> Markup {
    html! {
        @match block {
            Block::Verdict(severity, text) => {
                p.verdict.(get_css_class(*severity)) { (render_text(text, language)) }
            }
            // The colon that introduces a table in a terminal has no use here.
            Block::Heading(text) => { h2 { (text.translate(language).trim_end_matches([':', '：'])) } }
            Block::Line(text) => { p { (render_text(text, language)) } }
            Block::Fields(rows) => { (render_fields(rows, language)) }
            Block::Table { header, rows } => { (render_table(header.as_ref(), rows, language)) }
            Block::Listing(text) => { pre { (text) } }
        }
    }
}

fn get_css_class(severity: Severity) -> &'static str {
    match severity {
        Severity::Success => "severity-success",
        Severity::Incomplete => "severity-warning",
        Severity::Finding => "severity-nan",
    }
}

fn render_text(text: &Text, language: Language) -> Markup {
    html! {
        @for span in &text.0 {
            @let content = language.translate(&span.message);
            @match &span.style {
                Style::Plain => { (content) }
                Style::Code => { code { (content) } }
                Style::Name { dump_name } => { code title=(dump_name) { (content) } }
                Style::Highlight => { strong.nan { (content) } }
            }
        }
    }
}

fn render_fields(rows: &[Row], language: Language) -> Markup {
    html! {
        dl {
            @for [label, value] in rows.iter().filter_map(|row| row.as_array()) {
                @if !label.is_empty() { dt { (render_text(label, language)) } }
                dd { (render_text(value, language)) }
            }
        }
    }
}

/// The last cell of a short row spans the remaining columns.
fn render_table(header: Option<&Row>, rows: &[Row], language: Language) -> Markup {
    let column_count = rows.iter().map(Vec::len).max().unwrap_or(0);
    let get_span = |row: &Row, index: usize| {
        if index + 1 == row.len() && row.len() < column_count {
            Some(column_count - index)
        } else {
            None
        }
    };
    html! {
        table {
            @if let Some(header) = header {
                thead { tr { @for cell in header { th scope="col" { (render_text(cell, language)) } } } }
            }
            tbody {
                @for row in rows {
                    tr {
                        @for (index, cell) in row.iter().enumerate() {
                            td colspan=[get_span(row, index)] { (render_text(cell, language)) }
                        }
                    }
                }
            }
        }
    }
}

fn render_figures(figures: &[Figure], language: Language) -> Markup {
    let (pairs, remainder) = figures.as_chunks::<2>();
    html! {
        @for pair in pairs {
            div.figures { @for figure in pair { (render_figure(figure, CHART_SIZE, language)) } }
        }
        @for figure in remainder { (render_figure(figure, WIDE_CHART_SIZE, language)) }
    }
}

fn render_figure(Figure { title, chart }: &Figure, size: PixelSize, language: Language) -> Markup {
    let (title, drawing) = (language.translate(title), draw_chart(chart, size));
    let view_box = format!("0 0 {} {}", size.width, size.height);
    html! {
        figure {
            figcaption { (title) }
            svg.plotters viewBox=(view_box) role="img" aria-label=(title) {
                (PreEscaped(&drawing.svg))
                g.markers {
                    @for group in &drawing.markers.groups {
                        path class=(group.get_css_class()) color=(group.color.to_css()) d=(group.format_path_data()) {}
                    }
                }
            }
            div.legend {
                @for series in chart.iter_legend_entries() {
                    @let style = format!("color: {}", series.color.to_css());
                    span {
                        i.legend-symbol data-symbol=(series.style.legend_symbol()) aria-hidden="true" style=(style) {}
                        (series.name)
                    }
                }
            }
        }
    }
}
