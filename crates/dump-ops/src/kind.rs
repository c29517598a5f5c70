//! The classification of operators by dataflow.

/// How an operator's outputs relate to its inputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum OperatorKind {
    /// Any operator of no other kind.
    #[default]
    Compute,
    /// The output holds the elements of the first input, in the same order.
    View,
    /// Updates a weight from its gradient.
    Optimizer,
    /// The output depends on the inputs of other ranks in a process group.
    Collective,
    /// Sends its input to one rank.
    Send,
    /// Receives its output from one rank.
    Receive,
    /// May drop or replace a non-finite input element.
    Select,
    /// Reports whether values are finite.
    Check,
    /// The output does not depend on the values of the first input.
    Fill,
    /// The outputs are the batch.
    Batch,
}

impl OperatorKind {
    /// Whether the operator exchanges data with another rank.
    pub fn is_communication(self) -> bool {
        matches!(self, Self::Collective | Self::Send | Self::Receive)
    }
}

/// How a call distributes data among ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CommunicationPattern {
    /// One or more sends and receives.
    PointToPoint,
    /// Every member of the group gets the same first output.
    Replicating,
    /// Every member sends another part to each member, as expert parallelism does.
    AllToAll,
    /// Any other collective.
    Other,
}
