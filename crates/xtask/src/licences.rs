//! The licences of the crates that the binary and its dashboard are made of.

use crate::setup::WASM;
use anyhow::{Context, Result};
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use xshell::{Shell, cmd};

const INTRODUCTION: &str =
    "dumpscope contains these crates. The licence texts that they ship follow.
For a crate that ships none, the standard text of each licence that it names is given.\n\n";

/// How the names of files with licence terms start, in lower case.
const LICENCE_FILES: [&str; 5] = ["license", "licence", "copying", "copyright", "notice"];

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Crate>,
}

#[derive(Deserialize)]
struct Crate {
    name: String,
    version: String,
    license: Option<String>,
    authors: Vec<String>,
    /// Absent for the workspace's own crates.
    source: Option<String>,
    manifest_path: PathBuf,
}

/// A list of the crates in `package`, and then each distinct licence text under the crates that carry it.
pub fn collect_licences(sh: &Shell, package: &str, target: &str) -> Result<String> {
    let mut list = INTRODUCTION.to_owned();
    let mut texts = BTreeMap::<String, BTreeSet<String>>::new();
    for linked in list_linked_crates(sh, package, target)? {
        let title = format!("{} {}", linked.name, linked.version);
        let licence = linked.license.with_context(|| format!("{title} names no licence"))?;
        list += format!("{title} ({licence}) {}", linked.authors.join(", ")).trim_end();
        list.push('\n');
        let mut own = Vec::new();
        for file in find_licence_files(sh, &linked.manifest_path.with_file_name(""))? {
            own.push(String::from_utf8_lossy(&sh.read_binary_file(file)?).replace('\r', ""));
        }
        for text in if own.is_empty() { get_standard_texts(&licence)? } else { own } {
            texts.entry(text.trim().to_owned()).or_default().insert(title.clone());
        }
    }
    let rule = "=".repeat(80);
    let section = |(text, crates): (String, BTreeSet<String>)| {
        format!("\n{rule}\n{}\n{rule}\n\n{text}\n", Vec::from_iter(crates).join("\n"))
    };
    Ok(list + &texts.into_iter().map(section).collect::<String>())
}

/// The text of each licence in an expression such as `MIT OR Apache-2.0`.
fn get_standard_texts(licences: &str) -> Result<Vec<String>> {
    let expression = spdx::Expression::parse_mode(licences, spdx::ParseMode::LAX)?;
    let texts = expression.requirements().map(|it| Some(it.req.license.id()?.text().to_owned()));
    texts.collect::<Option<_>>().with_context(|| format!("{licences} has no standard text"))
}

fn list_linked_crates(sh: &Shell, package: &str, target: &str) -> Result<Vec<Crate>> {
    let mut tree = String::from("\n");
    for (package, target) in [(package, target), ("frontend", WASM)] {
        let list = cmd!(sh, "cargo tree --locked --package {package} --target {target}");
        tree += &list.args(["--edges=normal,no-proc-macro", "--prefix=none"]).read()?;
        tree.push('\n');
    }
    let metadata = cmd!(sh, "cargo metadata --locked --format-version 1");
    let json = metadata.args(["--filter-platform", target, "--filter-platform", WASM]).read()?;
    let mut crates = serde_json::from_str::<Metadata>(&json)?.packages;
    crates.retain(|it| {
        it.source.is_some() && tree.contains(&format!("\n{} v{}", it.name, it.version))
    });
    Ok(crates)
}

/// Looks in subdirectories too, where a crate keeps the terms of code that it took from others.
fn find_licence_files(sh: &Shell, directory: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in sh.read_dir(directory)? {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        if path.is_dir() {
            files.extend(find_licence_files(sh, &path)?);
        } else if LICENCE_FILES.iter().any(|start| name.starts_with(start))
            && !name.ends_with(".rs")
        {
            files.push(path);
        }
    }
    Ok(files)
}
