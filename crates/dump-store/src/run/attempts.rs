//! Orders the executions of a layout that has separate directories for each one.

use super::segment_ref::SegmentRef;
use itertools::Itertools;

const MONTHS_PER_YEAR: u32 = 12;

/// The directories that share a process id or a start time.
pub(super) struct Attempt {
    pub name: String,
    /// The first and the last modification time of a directory, in seconds since the Unix epoch.
    pub span_s: (u64, u64),
}

/// Returns the attempts of one rank, in order of time.
pub(super) fn list_attempts(segments: &[SegmentRef]) -> Vec<Attempt> {
    let times = segments.iter().filter_map(|segment| {
        let modified_s = segment.summary.as_ref().map_or(0, |summary| summary.modified_s);
        Some((segment.directory.coordinates.attempt.as_ref()?, modified_s))
    });
    let attempts = times.into_group_map().into_iter().map(|(name, times)| {
        let span_s = times.into_iter().filter(|&time_s| time_s > 0).minmax().into_option();
        // An attempt without an indexed file has only just started.
        Attempt { name: name.clone(), span_s: span_s.unwrap_or((u64::MAX, u64::MAX)) }
    });
    sort_attempts(attempts.collect())
}

fn sort_attempts(mut attempts: Vec<Attempt>) -> Vec<Attempt> {
    attempts.sort_by(|a, b| (a.name.len(), &a.name).cmp(&(b.name.len(), &b.name)));
    if attempts.iter().all(is_start_time) {
        let first_index = find_first_of_yearless(&attempts).unwrap_or(0);
        attempts.rotate_left(first_index);
        return attempts;
    }
    // Process ids wrap around and differ between hosts.
    if are_times_disjoint(&attempts) {
        attempts.sort_by_key(|attempt| attempt.span_s);
    }
    attempts
}

/// Whether the names or the modification times of `attempts` show which is the latest.
pub(super) fn is_order_known(attempts: &[Attempt]) -> bool {
    attempts.iter().all(is_start_time) || are_times_disjoint(attempts)
}

fn is_start_time(attempt: &Attempt) -> bool {
    attempt.name.starts_with(|character: char| character.is_ascii_digit())
}

/// Overlapping times are those of a copy, or of concurrent processes.
fn are_times_disjoint(attempts: &[Attempt]) -> bool {
    let spans = attempts.iter().map(|attempt| attempt.span_s).sorted();
    spans.tuple_windows().all(|((_, end_s), (start_s, _))| end_s < start_s)
}

/// For sorted names of the form `MM-DD…`, returns the index of the one after the longest pause.
fn find_first_of_yearless(attempts: &[Attempt]) -> Option<usize> {
    let parse_month = |attempt: &Attempt| attempt.name.split_once('-')?.0.parse::<u8>().ok();
    let months: Vec<u32> = attempts
        .iter()
        .map(|attempt| parse_month(attempt).map(u32::from))
        .collect::<Option<_>>()?;
    let year_end_pause = (months.first()? + MONTHS_PER_YEAR).saturating_sub(*months.last()?);
    let pauses = months.iter().tuple_windows().map(|(previous, next)| next.abs_diff(*previous));
    std::iter::once(year_end_pause).chain(pauses).map(std::cmp::Reverse).position_min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sort_names(attempts: &[(&str, (u64, u64))]) -> String {
        let attempts = attempts.iter().map(|&(name, span_s)| Attempt { name: name.into(), span_s });
        sort_attempts(attempts.collect()).iter().map(|attempt| &attempt.name).join(" ")
    }

    #[test]
    fn process_ids_are_ordered_by_time_unless_the_times_overlap() {
        assert_eq!(sort_names(&[("proc9", (30, 40)), ("proc80", (10, 20))]), "proc80 proc9");
        assert_eq!(sort_names(&[("proc9", (11, 13)), ("proc80", (10, 12))]), "proc9 proc80");
    }

    #[test]
    fn start_times_without_a_year_may_span_the_end_of_one() {
        assert_eq!(sort_names(&[("01-01_00", (1, 1)), ("12-31_23", (2, 2))]), "12-31_23 01-01_00");
        assert_eq!(sort_names(&[("04-01_00", (1, 1)), ("03-31_23", (2, 2))]), "03-31_23 04-01_00");
    }
}
