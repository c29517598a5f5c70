//! The enums that classify calls and their tensors. File-name decoding and the model share them.

use serde::{Deserialize, Serialize};

/// Whether a tensor is an input or an output of its call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Io {
    Input,
    Output,
}

impl Io {
    pub fn name(self) -> &'static str {
        match self {
            Self::Input => "input",
            Self::Output => "output",
        }
    }
}

/// The kind of entity that a call represents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum CallKind {
    /// A kernel or an API call.
    Operator,
    /// A cell or module. It follows the operators inside it, and repeats their tensors.
    Module,
    /// A weight, an optimizer state tensor or a graph input, saved at the end of the iteration.
    Parameter,
    /// Parameter gradients that are recorded separately from any call.
    Gradient,
    Constant,
    /// A tensor whose file name does not identify a producer.
    #[serde(rename = "loose")]
    Standalone,
}

/// The part of a training step in which a call ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Forward,
    Recomputed,
    Backward,
    Optimizer,
}
