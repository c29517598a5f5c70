//! The direction of the dependencies between the workspace's crates.

use crate::sources::list_crate_directories;
use std::fs;

/// The workspace crates that each crate may depend on outside its tests.
const ALLOWED_DEPENDENCIES: &[(&str, &[&str])] = &[
    ("dump-core", &[]),
    ("dump-ops", &["dump-core"]),
    ("dump-api", &["dump-core"]),
    ("dump-chart", &["dump-api", "dump-core"]),
    ("dump-formats", &["dump-core"]),
    ("dump-store", &["dump-core", "dump-formats"]),
    ("dump-graph", &["dump-core", "dump-ops", "dump-store"]),
    ("dump-analysis", &["dump-api", "dump-core", "dump-graph", "dump-ops", "dump-store"]),
    (
        "dump-engine",
        &["dump-analysis", "dump-api", "dump-core", "dump-formats", "dump-graph", "dump-store"],
    ),
    ("dumpscope", &["dump-api", "dump-chart", "dump-core", "dump-engine"]),
    ("dumpscope-python", &["dump-api", "dump-engine", "dumpscope"]),
    ("frontend", &["dump-api", "dump-chart", "dump-core"]),
    ("dump-testkit", &[]),
    ("xtask", &[]),
];

#[test]
fn each_crate_depends_only_on_the_layers_below_it() {
    let is_workspace_crate =
        |name: &str| ALLOWED_DEPENDENCIES.iter().any(|(other, _)| *other == name);
    for directory in list_crate_directories() {
        let manifest: toml::Table =
            fs::read_to_string(directory.join("Cargo.toml")).unwrap().parse().unwrap();
        let name = manifest["package"]["name"].as_str().unwrap();
        let entry = ALLOWED_DEPENDENCIES.iter().find(|(other, _)| *other == name);
        let (_, allowed) = entry.unwrap_or_else(|| panic!("add {name} to ALLOWED_DEPENDENCIES"));
        for dependency in manifest["dependencies"].as_table().unwrap().keys() {
            assert!(
                !is_workspace_crate(dependency) || allowed.contains(&dependency.as_str()),
                "{name} must not depend on {dependency}"
            );
        }
    }
}
