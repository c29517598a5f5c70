//! The three-way outcome that every report has.

use dump_core::FileError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Everything was read, and there is no finding.
    Success,
    /// There is a finding. It takes precedence over input that could not be read.
    Finding,
    /// There is no finding, but part of the input was not examined.
    Incomplete,
}

impl Status {
    pub(crate) fn new(has_finding: bool, is_complete: bool) -> Self {
        if has_finding {
            Self::Finding
        } else if is_complete {
            Self::Success
        } else {
            Self::Incomplete
        }
    }

    /// Returns the status of an operation that produces no findings.
    pub(crate) fn from_errors(errors: &[FileError]) -> Self {
        Self::new(false, errors.is_empty())
    }
}

/// A report with its status.
#[derive(Clone, Debug)]
pub struct Assessed<T> {
    pub report: T,
    pub status: Status,
}
