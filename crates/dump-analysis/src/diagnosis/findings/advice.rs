//! What to dump next.

#[derive(Clone, Copy, Debug)]
pub enum DumpAdvice {
    /// The iterations before the first dumped one.
    EarlierIterations,
    /// Every operator since a weight was last finite.
    WeightUpdates,
    /// The ranks that sent the value.
    SenderRanks,
    /// The undumped operators that feed the origin.
    Producers,
    /// The origin's tensors, of which the dump lacks the values.
    OriginTensors,
    /// The inputs and outputs of every operator of the iteration.
    AllOperators,
    /// The calls inside the origin, which is a module.
    InnerCalls,
    /// An operator that msprobe hooks only once it is registered.
    UnhookedOperator,
    /// An update that ran outside msprobe's recording, or in operators that it does not hook.
    UnhookedUpdate,
}
