//! Finds where a job ran again into a layout without timestamps, whose step directories it reuses.
//!
//! msprobe overwrites `stepN/rankR`, so the steps and ranks that a rerun does not reach stay in
//! place. They are older than steps that they should follow. So are the steps of a copy in
//! arbitrary order, but a copy proceeds without a pause.

use super::segment_ref::SegmentRef;
use crate::directory::{WriteTimes, is_restart_pause};
use foldhash::HashMap;

/// The write times of one directory of a step.
#[derive(Clone, Copy)]
struct StepWrite {
    rank: u32,
    iteration: u32,
    times: WriteTimes,
}

impl StepWrite {
    fn from_segment(segment: &SegmentRef) -> Option<Self> {
        let coordinates = &segment.directory.coordinates;
        let times = segment.summary.as_ref()?.write_times?;
        Some(Self { rank: coordinates.rank, iteration: coordinates.iteration?, times })
    }
}

/// The time at which each execution but the first had written its first step.
#[derive(Default)]
pub(super) struct Restarts {
    times_s: Vec<u64>,
}

impl Restarts {
    /// `segments` are those of all ranks.
    pub fn detect<'a>(segments: impl Iterator<Item = &'a SegmentRef>) -> Self {
        Self::from_writes(segments.filter_map(StepWrite::from_segment).collect())
    }

    fn from_writes(mut writes: Vec<StepWrite>) -> Self {
        writes.sort_by_key(|write| (write.times.last_s, write.iteration, write.rank));
        let end_by_rank_s: HashMap<u32, u64> =
            writes.iter().map(|write| (write.rank, write.times.last_s)).collect();
        let mut restarts = Self::default();
        let mut execution = ExecutionState::default();
        for write in writes {
            if execution.is_restart(write) {
                restarts.times_s.push(write.times.last_s);
                execution = ExecutionState::default();
            }
            execution.add_write(write, end_by_rank_s[&write.rank]);
        }
        restarts
    }

    pub fn get_latest_execution(&self) -> u32 {
        self.times_s.len() as u32
    }

    /// A segment without an indexed file belongs to the latest execution.
    pub fn find_execution(&self, segment: &SegmentRef) -> u32 {
        let end_s = StepWrite::from_segment(segment).map_or(u64::MAX, |write| write.times.last_s);
        self.times_s.partition_point(|&time_s| time_s <= end_s) as u32
    }
}

/// The writes of one execution that were visited so far.
#[derive(Default)]
struct ExecutionState {
    end_s: u64,
    /// The time at which its ranks write for the last time, in any execution.
    rank_end_s: u64,
    max_iteration: u32,
    max_iteration_by_rank: HashMap<u32, u32>,
}

impl ExecutionState {
    fn is_restart(&self, write: StepWrite) -> bool {
        if !is_restart_pause(self.end_s, write.times.first_s) {
            return false;
        }
        match self.max_iteration_by_rank.get(&write.rank) {
            Some(&max_iteration) => write.iteration < max_iteration,
            // Ranks are often copied one by one. Only a directory that existed before the other
            // ranks ended shows that this rank ran again without them.
            None => {
                write.iteration < self.max_iteration
                    && write.times.directory_s <= self.end_s
                    && self.rank_end_s <= self.end_s
            }
        }
    }

    fn add_write(&mut self, write: StepWrite, rank_end_s: u64) {
        self.end_s = write.times.last_s;
        self.rank_end_s = self.rank_end_s.max(rank_end_s);
        self.max_iteration = self.max_iteration.max(write.iteration);
        let max_iteration = self.max_iteration_by_rank.entry(write.rank).or_default();
        *max_iteration = write.iteration.max(*max_iteration);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each write is a rank, an iteration, and the times of its directory, first and last file.
    fn list_restart_times(writes: &[(u32, u32, [u64; 3])]) -> Vec<u64> {
        let writes = writes.iter().map(|&(rank, iteration, [directory_s, first_s, last_s])| {
            StepWrite { rank, iteration, times: WriteTimes { directory_s, first_s, last_s } }
        });
        Restarts::from_writes(writes.collect()).times_s
    }

    #[test]
    fn a_step_that_was_written_after_a_later_one_and_a_pause_is_a_restart() {
        let writes = [(0, 0, [10, 90, 95]), (0, 1, [20, 50, 55]), (0, 2, [30, 30, 35])];
        assert_eq!(list_restart_times(&writes), [55, 95]);
    }

    #[test]
    fn a_copy_in_any_order_has_no_restart() {
        let by_step = [(0, 2, [10, 10, 40]), (0, 0, [40, 41, 70]), (0, 1, [70, 70, 99])];
        let by_rank = [(1, 0, [10, 10, 11]), (1, 1, [11, 11, 12]), (0, 0, [90, 90, 91])];
        assert!(list_restart_times(&by_step).is_empty());
        assert!(list_restart_times(&by_rank).is_empty());
    }

    #[test]
    fn a_rerun_on_fewer_ranks_is_a_restart_but_a_slow_rank_is_not() {
        let mut writes = vec![(1, 0, [10, 11, 11]), (1, 1, [11, 12, 12]), (0, 0, [10, 90, 90])];
        assert_eq!(list_restart_times(&writes), [90]);
        writes.push((1, 2, [12, 95, 95]));
        assert!(list_restart_times(&writes).is_empty());
    }
}
