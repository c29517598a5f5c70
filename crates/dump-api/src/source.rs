//! The line of Python that made a call.

use crate::macros::wire;
use dump_core::model::StackFrame;
use dump_core::{Message, message};

wire! {
    /// A call's frame in user code. A gradient operator has that of its forward operator.
    #[derive(Eq, Hash)]
    pub struct SourceLine {
        #[serde(flatten)]
        pub frame: StackFrame,
        /// False if the compiler gave the call the line of another call.
        pub is_reliable: bool,
        /// If the line is unreliable, that of the nearest call that feeds this one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub producer: Option<StackFrame>,
        /// If the line is unreliable, that of the nearest call that reads this one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub consumer: Option<StackFrame>,
    }
}

/// The position of a call relative to a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineRelation {
    At,
    After,
    Before,
    /// The line is unreliable, and no neighbor has one.
    Unconfirmed,
}

impl SourceLine {
    /// Returns the lines that locate the call: its own if that is reliable, and else those of its
    /// neighbors. The list is never empty.
    pub fn list_leading_frames(&self) -> Vec<(LineRelation, &StackFrame)> {
        use LineRelation::{After, At, Before, Unconfirmed};
        match (&self.producer, &self.consumer) {
            _ if self.is_reliable => vec![(At, &self.frame)],
            (Some(producer), Some(consumer)) => vec![(After, producer), (Before, consumer)],
            (Some(producer), None) => vec![(After, producer)],
            (None, Some(consumer)) => vec![(Before, consumer)],
            (None, None) => vec![(Unconfirmed, &self.frame)],
        }
    }

    /// Formats the leading lines without their code: `train.py:44`, or
    /// `after train.py:44, before train.py:45`.
    pub fn format_location(&self) -> String {
        let frames = self.list_leading_frames().into_iter();
        let parts =
            frames.map(|(relation, frame)| relation.describe(&frame.format_location()).to_string());
        parts.collect::<Vec<_>>().join(", ")
    }
}

impl LineRelation {
    /// Describes a call by its relation to the line at `location`, such as `train.py:44`.
    pub fn describe(self, location: &str) -> Message {
        match self {
            Self::At => Message::verbatim(location),
            Self::After => message!("source.after", "after %{location}", location = location),
            Self::Before => message!("source.before", "before %{location}", location = location),
            Self::Unconfirmed => {
                message!("source.possibly", "possibly %{location}", location = location)
            }
        }
    }
}
