//! Places the labels of reference lines in rows above the data, so that no label overlaps another
//! label or is crossed by a line. Lengths are in pixels.

/// A label that fits in none of these rows is omitted.
const MAX_ROW_COUNT: usize = 3;

#[derive(Clone, Copy)]
pub(crate) struct LabelRequest {
    /// The offset of the line from the left edge of the plot area.
    pub x: f64,
    /// The width of the label, including its gap from the line.
    pub width: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct LabelPlacement {
    /// Row 0 is directly above the data. A line extends up to the row of its label.
    pub row: usize,
    pub is_left_of_line: bool,
}

/// Returns the placement of each label. A line with no label is `None` in both lists.
pub(crate) fn place_labels(
    requests: &[Option<LabelRequest>],
    plot_width: f64,
) -> Vec<Option<LabelPlacement>> {
    let mut placements = vec![None; requests.len()];
    for row in 0..MAX_ROW_COUNT {
        // The lines without a label in a lower row pass through this one.
        let mut lines = Vec::new();
        for (index, request) in requests.iter().enumerate() {
            if let (Some(request), None) = (request, placements[index]) {
                lines.push((index, *request));
            }
        }
        // A line occupies an interval of no width.
        let mut occupied: Vec<_> = lines.iter().map(|(_, line)| (line.x, line.x)).collect();
        for (index, LabelRequest { x, width }) in lines {
            for (is_left_of_line, start, end) in [(false, x, x + width), (true, x - width, x)] {
                let is_free = occupied.iter().all(|&(left, right)| right <= start || end <= left);
                if is_free && start >= 0.0 && end <= plot_width {
                    placements[index] = Some(LabelPlacement { row, is_left_of_line });
                    occupied.push((start, end));
                    break;
                }
            }
        }
    }
    placements
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the row and `is_left_of_line` of labels of width 50 in a plot of width 400.
    fn place(offsets: &[f64]) -> Vec<Option<(usize, bool)>> {
        let requests: Vec<_> =
            offsets.iter().map(|&x| Some(LabelRequest { x, width: 50.0 })).collect();
        let placements = place_labels(&requests, 400.0).into_iter();
        placements
            .map(|placement| placement.map(|label| (label.row, label.is_left_of_line)))
            .collect()
    }

    #[test]
    fn label_is_right_of_its_line_unless_it_would_leave_the_plot() {
        assert_eq!(place(&[0.0, 390.0]), [Some((0, false)), Some((0, true))]);
    }

    #[test]
    fn close_lines_have_outward_labels_in_successive_rows() {
        let expected = [(0, true), (1, true), (1, false), (0, false)].map(Some);
        assert_eq!(place(&[180.0, 190.0, 200.0, 210.0]), expected);
    }

    #[test]
    fn label_beyond_the_last_row_is_omitted() {
        let expected = [None, Some((2, false)), Some((1, false)), Some((0, false))];
        assert_eq!(place(&[0.0, 10.0, 20.0, 30.0]), expected);
    }
}
