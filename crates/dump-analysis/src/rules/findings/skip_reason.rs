//! Why a rule could not be checked.

/// The reasons of one rule are reported in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SkipReason {
    EmptyScope,
    MissingReference,
    TooFewIterations,
    TooFewRanks,
    MissingOverflowRecords,
    /// The dump lacks graph files or inputs.
    MissingGraphLinks,
    /// A weight was equal on ranks that may hold different shards, stages or experts.
    UnknownReplication,
    UnknownGroup,
    UnpairedTransfers,
    MissingContent,
    IncompleteDiagnosis,
    MissingPreviousIteration,
    MissingStatistic,
    MissingValues,
    BudgetExceeded,
    NonFiniteValues,
    /// The rule for outlier ranks is disabled, although the dump has enough ranks.
    Disabled,
}
