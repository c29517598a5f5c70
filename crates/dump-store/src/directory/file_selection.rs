//! Which of the files in a directory belong to a tensor directory.

use dump_formats::{Reader, parse_file_rank};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FileSelection {
    /// Every readable file that cannot be a checkpoint.
    DumpFiles,
    /// Every readable file, because the volume has no other dump.
    AllFiles,
    /// The dump files of one rank, in a directory that several ranks share.
    Rank(u32),
}

impl FileSelection {
    pub fn includes_file(self, name: &str, reader: &dyn Reader) -> bool {
        match self {
            Self::AllFiles => true,
            _ if reader.may_be_checkpoint() => false,
            Self::DumpFiles => true,
            Self::Rank(rank) => parse_file_rank(name).unwrap_or(0) == rank,
        }
    }

    /// Returns a distinct number for each selection, for the key of the index.
    pub fn to_number(self) -> u64 {
        match self {
            Self::DumpFiles => 0,
            Self::AllFiles => 1,
            Self::Rank(rank) => u64::from(rank) + 2,
        }
    }
}
