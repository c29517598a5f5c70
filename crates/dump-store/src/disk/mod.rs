//! Every system call on the files and directories of a dump.
//!
//! Files are opened read-only, and never through a symbolic link that leaves the volume root. They
//! are not memory-mapped, so a file that shrinks causes an error and not `SIGBUS`.

mod directory_entry;
mod directory_handle;
mod file_handle;
mod file_version;
mod paths;
mod permissions;

pub(crate) use directory_entry::list_entries;
pub(crate) use directory_handle::DirectoryHandle;
pub(crate) use file_handle::FileHandle;
pub(crate) use file_version::FileVersion;
pub(crate) use paths::{
    canonicalize, find_mount_point, is_directory, is_entry_missing, is_target_missing, resolve_link,
};
pub(crate) use permissions::compute_common_mode;
