//! How well the dump supports a conclusion.

use dump_graph::InputLink;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Confidence {
    /// The graph or the values establish it.
    Certain,
    /// It is inferred from order, shapes or similar statistics.
    Guessed,
}

impl Confidence {
    pub fn from_link(input: &InputLink) -> Self {
        if input.is_exact { Self::Certain } else { Self::Guessed }
    }

    pub fn is_guessed(self) -> bool {
        self == Self::Guessed
    }
}
