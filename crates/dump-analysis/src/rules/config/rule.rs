//! A rule: the tensors that it covers, and what violates it.

use super::condition::Condition;
use super::scope::Scope;

#[derive(Clone, Debug)]
pub struct Rule {
    pub name: String,
    pub is_enabled: bool,
    pub scope: Scope,
    pub criterion: Criterion,
    /// Whether a condition must be met in consecutive iterations. Its key is `lasting`.
    pub requires_persistence: bool,
}

#[derive(Clone, Debug)]
pub enum Criterion {
    /// Any of the conditions is met in one step. There is at least one.
    StepConditions(Vec<Condition>),
    /// The diagnosis finds the origin of a non-finite value that has an impact.
    HarmfulNonFinite,
    /// A device recorded an overflow.
    OverflowRecord,
    /// An input differs from the output that the graph links it to.
    AlteredInput,
    /// A weight differs from the replicas that it was equal to.
    ReplicaMismatch,
    StepInvariant(Invariant),
    Spike {
        factor: f64,
    },
    /// The ratio to the reference run changes.
    Drift {
        factor: f64,
    },
    Growth {
        factor: f64,
    },
    /// A minority of ranks differs from the others.
    OutlierRank {
        factor: f64,
    },
    /// A minority of ranks that agreed with the others no longer does.
    RankDivergence {
        factor: f64,
    },
}

/// Tensors of one iteration that must be equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Invariant {
    /// The results of a collective on the members of its group.
    Collective,
    /// A received tensor and the sent one.
    Transfer,
    /// The outputs of a recomputed call and of its first run.
    Recomputation,
}
