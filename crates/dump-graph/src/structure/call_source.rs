//! The line of Python that made a call.

use dump_core::model::StackFrame;

/// The innermost line of a call's stack that is not in a framework.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallSource<'a> {
    pub frame: &'a StackFrame,
    /// False if the compiler gave the call the stack of another call.
    pub is_reliable: bool,
    /// For an unreliable `frame`, the line of the nearest producer whose line is reliable.
    pub producer: Option<&'a StackFrame>,
    /// Like `producer`, for the nearest consumer.
    pub consumer: Option<&'a StackFrame>,
}

impl<'a> CallSource<'a> {
    pub(super) fn from_own_frame(frame: &'a StackFrame) -> Self {
        Self { frame, is_reliable: true, producer: None, consumer: None }
    }
}
