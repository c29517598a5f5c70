//! The dump directory that a cache directory was built from.

use crate::disk;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// A path cannot contain this byte.
const SEPARATOR: u8 = 0;

pub(super) struct SourceLocation<'a> {
    path: &'a Path,
    /// Unlike a device id, it is the same after a reboot and on other machines.
    mount_point: &'a Path,
}

impl<'a> SourceLocation<'a> {
    /// Returns `None` if `path` does not exist.
    pub fn find(path: &'a Path) -> Option<Self> {
        Some(Self { path, mount_point: disk::find_mount_point(path)? })
    }

    pub fn encode(&self) -> Vec<u8> {
        [self.path, self.mount_point].map(|path| path.as_os_str().as_bytes()).join(&SEPARATOR)
    }

    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        let fields = bytes.split(|&byte| byte == SEPARATOR);
        let mut paths = fields.map(|field| Path::new(OsStr::from_bytes(field)));
        Some(Self { path: paths.next()?, mount_point: paths.next()? })
    }

    /// Returns whether the directory is missing, and its nearest existing ancestor is under
    /// `volume_root` and on the original file system. An unmounted volume may return, and its index
    /// can take hours to rebuild.
    pub fn is_deleted(&self, volume_root: &Path) -> bool {
        let mut ancestors =
            self.path.ancestors().take_while(|ancestor| ancestor.starts_with(volume_root));
        ancestors.find_map(disk::find_mount_point) == Some(self.mount_point)
            && disk::is_target_missing(self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_directory_is_deleted_only_if_its_file_system_is_still_mounted() {
        let volume = tempfile::tempdir().unwrap();
        let path = volume.path().join("run");
        std::fs::create_dir(&path).unwrap();
        let bytes = SourceLocation::find(&path).unwrap().encode();
        let location = SourceLocation::decode(&bytes).unwrap();
        assert!(!location.is_deleted(volume.path()));

        std::fs::remove_dir(&path).unwrap();
        assert!(location.is_deleted(volume.path()));
        assert!(!location.is_deleted(&volume.path().join("other")));
        let unmounted = SourceLocation { mount_point: volume.path(), ..location };
        assert!(!unmounted.is_deleted(volume.path()));
    }
}
