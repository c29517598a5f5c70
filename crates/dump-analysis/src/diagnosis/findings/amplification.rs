//! Why the input of an origin was so large.

#[derive(Debug)]
pub enum AmplificationCause {
    /// The input differs from the output that `producer` wrote.
    AlteredInput {
        producer: String,
    },
    /// A weight or other state was already large at the start of the iteration.
    LargeState {
        name: String,
        magnitude: f64,
    },
    LargeBatch {
        name: String,
        magnitude: f64,
    },
    /// An input that no dumped call produced was already large.
    LargeUnlinkedInput {
        magnitude: f64,
    },
    /// A call scaled its input up.
    Gain {
        op_type: String,
        input_magnitude: f64,
        output_magnitude: f64,
    },
}
