//! What a dump lacks for a complete answer, as data and as text.

use dump_api::{Message, StepId, message};
use dump_core::config::Iterations;
use itertools::Itertools;

/// The number of ranges in one message, and of gaps of one kind in a report. It keeps a report on
/// hundreds of ranks within one screen.
pub const MAX_LISTED_ITEMS: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gap {
    EmptyRun,
    /// Each of `ranks` has directories but no tensors in each of `iterations`.
    EmptySteps {
        ranks: Vec<u32>,
        iterations: Vec<u32>,
    },
    /// Each of `ranks` should have each of `iterations`.
    MissingSteps {
        ranks: Vec<u32>,
        iterations: Vec<u32>,
    },
    MissingRanks {
        ranks: Vec<u32>,
    },
    /// Each of `ranks` has each of `iterations` only from before the latest execution began.
    OlderSteps {
        ranks: Vec<u32>,
        iterations: Vec<u32>,
    },
    /// Nothing shows which of several processes ran last.
    UnorderedExecutions,
    /// A step has a part of the tensors that another step shows it should have.
    MissingTensors {
        step: StepId,
        tensor_count: u64,
        expected_count: u64,
    },
    /// A step has a part of the kernels that its graph files list.
    MissingKernels {
        step: StepId,
        missing_count: u64,
    },
    /// A step lacks a graph whose iteration list names it.
    MissingGraph {
        step: StepId,
        graph: u32,
    },
    UnreadableFiles {
        file_count: u64,
    },
    /// The dumped statistics of `tensor_count` tensors cannot show a NaN.
    InsufficientStatistics {
        tensor_count: u64,
    },
    /// The dump has only minima and maxima, from a release in which these can omit a NaN.
    UnreliableExtremes,
    /// Only the first `element_count` elements of each tensor were dumped.
    SampledTensors {
        element_count: u32,
    },
    /// The reference lacks each of `iterations` on each of `ranks`.
    UnpairedSteps {
        ranks: Vec<u32>,
        iterations: Vec<u32>,
    },
    /// The reference has no run of the same name.
    UnpairedRun,
    /// No rule of a check reached a verdict.
    NoRuleChecked,
    /// A rule that the user named reached no verdict.
    RuleNotChecked {
        rule: String,
    },
}

impl Gap {
    /// Returns the step that is only partly there, if that is the gap.
    pub fn get_partial_step(&self) -> Option<StepId> {
        match *self {
            Self::MissingTensors { step, .. }
            | Self::MissingKernels { step, .. }
            | Self::MissingGraph { step, .. } => Some(step),
            _ => None,
        }
    }

    pub fn render(&self) -> Message {
        match self {
            Self::EmptyRun => message!("diagnosis.gap_empty_run", "The run holds no data."),
            Self::EmptySteps { ranks, iterations } => message!(
                "diagnosis.gap_empty_steps",
                "There is no data for rank %{ranks} in iteration %{iterations}.",
                ranks = format_ranges(ranks),
                iterations = format_ranges(iterations),
            ),
            Self::MissingSteps { ranks, iterations } => message!(
                "coverage.missing_steps",
                "Iteration %{iterations} of rank %{ranks} is missing from the dump.",
                ranks = format_ranges(ranks),
                iterations = format_ranges(iterations),
            ),
            Self::MissingRanks { ranks } => message!(
                "diagnosis.gap_missing_ranks",
                "These ranks are not in the dump: %{ranks}.",
                ranks = format_ranges(ranks),
            ),
            Self::OlderSteps { ranks, iterations } => message!(
                "coverage.older_steps",
                "Iteration %{iterations} of rank %{ranks} is older than the rest, and the dump does not show whether it is from an earlier job or was copied separately.",
                ranks = format_ranges(ranks),
                iterations = format_ranges(iterations),
            ),
            Self::UnorderedExecutions => message!(
                "coverage.unordered_executions",
                "Several processes wrote the dump, and their modification times do not show which ran last."
            ),
            Self::MissingTensors { step, tensor_count, expected_count } => message!(
                "coverage.missing_tensors",
                "Iteration %{iteration} of rank %{rank} ends early or lacks files: it has %{count} of %{expected} tensors.",
                iteration = step.iteration.unwrap_or_default(),
                rank = step.rank,
                count = tensor_count,
                expected = expected_count,
            ),
            Self::MissingKernels { step, missing_count } => message!(
                "coverage.missing_kernels",
                "Iteration %{iteration} of rank %{rank} ends early or lacks files: at least %{count} of its graph's kernels are missing.",
                iteration = step.iteration.unwrap_or_default(),
                rank = step.rank,
                count = missing_count,
            ),
            Self::MissingGraph { step, graph } => message!(
                "coverage.missing_graph",
                "Graph %{graph} ran in iteration %{iteration} of rank %{rank}, and is missing from the dump.",
                graph = graph,
                iteration = step.iteration.unwrap_or_default(),
                rank = step.rank,
            ),
            Self::UnreadableFiles { file_count } => message!(
                "coverage.unreadable_files",
                "Files or directories that could not be read: %{count}.",
                count = file_count,
            ),
            Self::InsufficientStatistics { tensor_count } => message!(
                "diagnosis.gap_insufficient_statistics",
                "The statistics of %{count} tensors would not show a NaN. Dump max, min and l2norm too.",
                count = tensor_count,
            ),
            Self::UnreliableExtremes => message!(
                "coverage.unreliable_extremes",
                "The dump has only max and min, which can hide a NaN in MindSpore 2.3 and 2.4. Dump l2norm too."
            ),
            Self::SampledTensors { element_count } => message!(
                "coverage.sampled_tensors",
                "The dump holds at most %{count} elements of each tensor. Set sample_mode to 0.",
                count = element_count,
            ),
            Self::UnpairedSteps { ranks, iterations } => message!(
                "coverage.unpaired_steps",
                "The reference lacks iteration %{iterations} of rank %{ranks}.",
                ranks = format_ranges(ranks),
                iterations = format_ranges(iterations),
            ),
            Self::UnpairedRun => {
                message!("coverage.unpaired_run", "The reference has no run of this name.")
            }
            Self::NoRuleChecked => {
                message!("coverage.no_rule_checked", "No rule could be checked.")
            }
            Self::RuleNotChecked { rule } => message!(
                "coverage.rule_not_checked",
                "The rule %{rule} could not be checked.",
                rule = rule
            ),
        }
    }
}

/// Returns one gap for each group of ranks that has the same iterations in `steps`.
pub(super) fn group_steps(
    steps: impl IntoIterator<Item = StepId>,
    create_gap: impl Fn(Vec<u32>, Vec<u32>) -> Gap,
) -> Vec<Gap> {
    let pairs = steps.into_iter().filter_map(|id| Some((id.rank, id.iteration?)));
    let iterations_by_rank = pairs.into_group_map().into_iter().sorted();
    let ranks_by_iterations =
        iterations_by_rank.map(|(rank, iterations)| (iterations, rank)).into_group_map();
    let groups = ranks_by_iterations.into_iter().sorted_by_key(|(_, ranks)| ranks[0]);
    groups.take(MAX_LISTED_ITEMS).map(|(iterations, ranks)| create_gap(ranks, iterations)).collect()
}

/// Attributes `gap` to one run of a volume.
pub fn prefix_run_name(run_name: &str, gap: Message) -> Message {
    message!("coverage.in_run", "%{run}: %{inner}", run = run_name).with_inner(gap)
}

/// Attributes `gap` to the reference of a comparison.
pub fn prefix_reference(gap: Message) -> Message {
    message!("coverage.in_reference", "In the reference: %{inner}").with_inner(gap)
}

/// Formats `numbers` as in `0, 2-23`, with at most [`MAX_LISTED_ITEMS`] ranges.
pub fn format_ranges<'a>(numbers: impl IntoIterator<Item = &'a u32>) -> String {
    let text = Iterations::from_iter(numbers.into_iter().copied()).to_string();
    let mut ranges = text.split('|');
    let list = ranges.by_ref().take(MAX_LISTED_ITEMS).join(", ");
    if ranges.next().is_some() { format!("{list}, …") } else { list }
}
