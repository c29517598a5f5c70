//! Determines who can read the files of a dump.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

const GROUP_AND_OTHER_BITS: [u32; 2] = [0o070, 0o007];
const SEARCH_BITS: u32 = 0o111;

/// Returns the permission bits that all the files `names` in `directory` have, without those of a
/// class that cannot search `directory` or one of its ancestors up to `root`. A path that cannot be
/// examined counts as private.
pub(crate) fn compute_common_mode<'a>(
    directory: &Path,
    names: impl IntoIterator<Item = &'a str>,
    root: &Path,
) -> u32 {
    let mut mode =
        names.into_iter().fold(0o777, |mode, name| mode & read_mode(&directory.join(name)));
    for ancestor in directory.ancestors().take_while(|ancestor| ancestor.starts_with(root)) {
        let search_bits = read_mode(ancestor) & SEARCH_BITS;
        for class_bits in GROUP_AND_OTHER_BITS {
            if search_bits & class_bits == 0 {
                mode &= !class_bits;
            }
        }
    }
    mode
}

fn read_mode(path: &Path) -> u32 {
    std::fs::metadata(path).map_or(0o400, |metadata| metadata.mode())
}
