//! Creates directories inside the index directory, whose content only its user may read.

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

/// MindSpore makes a dump readable by its owner only, and the index is as sensitive.
pub(crate) const PRIVATE_MODE: u32 = 0o700;

/// Creates `path` and its missing ancestors.
pub(crate) fn create_private_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(PRIVATE_MODE).create(path)
}
