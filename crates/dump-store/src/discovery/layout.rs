//! Applies the directory layouts of dump-formats to paths.

use dump_formats::content::ContentKind;
use dump_formats::directories::{self, DirectoryCoordinates};
use std::borrow::Cow;
use std::net::Ipv4Addr;
use std::path::Path;

/// The words that mark a directory's name as that of a machine.
const HOST_WORDS: [&str; 7] = ["node", "host", "worker", "master", "server", "machine", "pod"];

/// Returns the coordinates of `path` if its components alone identify it as a tensor directory.
pub(super) fn recognize_path(path: &Path) -> Option<DirectoryCoordinates> {
    apply_to_components(path, directories::match_layout)
}

/// Returns whether `path` has the form of one rank's step in an msprobe dump.
pub(super) fn is_msprobe_step_path(path: &Path) -> bool {
    apply_to_components(path, directories::match_msprobe_step).is_some()
}

/// Returns the coordinates of a directory that is known to contain files of `content_kind`.
pub(super) fn infer_coordinates(path: &Path, content_kind: ContentKind) -> DirectoryCoordinates {
    apply_to_components(path, |components| {
        let coordinates = match content_kind {
            ContentKind::RankLogs => directories::match_rank_directory(components),
            _ => directories::match_layout(components),
        };
        coordinates.unwrap_or_else(|| directories::infer_coordinates(components))
    })
}

/// Returns whether `path` is a directory of metadata, such as `graphs`.
pub(super) fn is_metadata_directory(path: &Path) -> bool {
    apply_to_components(path, directories::is_graph_metadata_directory)
}

/// Calls `function` with the components of the absolute `path`, excluding the leading `/`.
fn apply_to_components<T>(path: &Path, function: impl FnOnce(&[&str]) -> T) -> T {
    let names: Vec<Cow<'_, str>> = path.iter().skip(1).map(|name| name.to_string_lossy()).collect();
    let components: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    function(&components)
}

pub(super) fn is_host_name(name: &str) -> bool {
    let name = name.to_lowercase();
    let mut words = name.split(|character: char| !character.is_alphabetic());
    words.any(|word| HOST_WORDS.contains(&word)) || name.parse::<Ipv4Addr>().is_ok()
}
