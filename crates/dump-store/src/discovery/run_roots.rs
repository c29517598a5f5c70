//! Groups the discovered directories into runs.

use super::layout::is_host_name;
use super::walker::DiscoveredDirectory;
use dump_formats::content::ContentKind;
use foldhash::HashSet;
use itertools::Itertools;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

type DirectoriesByRoot = BTreeMap<PathBuf, Vec<DiscoveredDirectory>>;

/// Groups directories by the root of their run. A directory of generic arrays inside a dump is
/// omitted, unless its path matches that dump's layout. So is one of possible checkpoints, if there
/// is any other.
pub(super) fn group_by_run_root(mut directories: Vec<DiscoveredDirectory>) -> DirectoriesByRoot {
    let is_dump =
        |directory: &DiscoveredDirectory| directory.content_kind > ContentKind::PossibleCheckpoints;
    if directories.iter().any(is_dump) {
        directories.retain(is_dump);
    }
    let dump_roots: HashSet<PathBuf> = directories
        .iter()
        .filter(|directory| directory.content_kind > ContentKind::GenericArrays)
        .map(get_run_root)
        .collect();
    let mut groups = DirectoriesByRoot::new();
    for directory in directories {
        let root = get_run_root(&directory);
        let matches_dump_layout = directory.coordinates.depth > 0 && dump_roots.contains(&root);
        let is_generic_inside_dump = directory.content_kind == ContentKind::GenericArrays
            && root.ancestors().any(|ancestor| dump_roots.contains(ancestor));
        if matches_dump_layout || !is_generic_inside_dump {
            groups.entry(root).or_default().push(directory);
        }
    }
    merge_host_directories(&mut groups);
    groups
}

fn get_run_root(directory: &DiscoveredDirectory) -> PathBuf {
    let path = &directory.path;
    path.ancestors().nth(directory.coordinates.depth).unwrap_or(path).to_owned()
}

/// The run roots `{parent}/HOST/{suffix}`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RootPattern<'a> {
    parent: &'a Path,
    suffix: &'a Path,
}

/// Merges the parts of a job whose machines dumped to local disks, such as `node0/rank_0` and
/// `node1/rank_1`. The merged root is their parent, or the first part's root if the parent holds
/// several jobs.
fn merge_host_directories(groups: &mut DirectoriesByRoot) {
    let roots = groups.keys().cloned().collect_vec();
    let mut roots_by_pattern = BTreeMap::<RootPattern<'_>, Vec<&Path>>::new();
    for root in &roots {
        for (host, parent) in root.ancestors().tuple_windows() {
            let Ok(suffix) = root.strip_prefix(host) else { continue };
            let name = host.file_name().unwrap_or_default().to_string_lossy();
            if is_host_name(&name) {
                roots_by_pattern.entry(RootPattern { parent, suffix }).or_default().push(root);
            }
        }
    }
    roots_by_pattern.retain(|_, roots| {
        let parts = roots.iter().map(|&root| &groups[root][..]).collect_vec();
        parts.len() > 1 && have_disjoint_ranks(&parts)
    });
    let job_counts = roots_by_pattern.keys().counts_by(|pattern| pattern.parent);
    let mut merged_roots = HashSet::default();
    for (RootPattern { parent, .. }, roots) in roots_by_pattern {
        if roots.iter().any(|root| merged_roots.contains(root)) {
            continue;
        }
        let is_parent_free = job_counts[parent] == 1 && !groups.contains_key(parent);
        let members = roots.iter().filter_map(|&root| groups.remove(root)).flatten().collect();
        groups.insert(if is_parent_free { parent } else { roots[0] }.to_owned(), members);
        merged_roots.extend(roots);
    }
}

/// Separate jobs also have disjoint ranks if each dumped a selection, so this alone merges nothing.
fn have_disjoint_ranks(parts: &[&[DiscoveredDirectory]]) -> bool {
    let has_layout =
        parts.iter().copied().flatten().all(|directory| directory.coordinates.depth > 0);
    let mut ranks = parts
        .iter()
        .flat_map(|part| part.iter().map(|directory| directory.coordinates.rank).unique());
    has_layout && ranks.all_unique()
}
