//! Reads the files that options name: rules, name maps and dump configs.

use anyhow::{Context, Result, anyhow, ensure};
use dump_core::config::MAX_CONFIG_BYTES;
use dump_engine::RuleSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

const MAX_TEXT_BYTES: usize = 1 << 20;

/// Returns the built-in rules, with the changes in the file at `path` if there is one.
pub fn read_rules(path: Option<&Path>) -> Result<RuleSet> {
    let Some(path) = path else { return Ok(RuleSet::default()) };
    let text = read_text(path, "rules file")?;
    RuleSet::parse(&text).map_err(|error| anyhow!("{} {error}", path.display()))
}

/// Returns the text of the name map at `path`, or an empty one.
pub fn read_name_map(path: Option<&Path>) -> Result<String> {
    path.map_or(Ok(String::new()), |path| read_text(path, "name map"))
}

/// Returns the bytes of a dump config. Its validation rejects one that exceeds the size limit.
pub fn read_config(path: &Path) -> Result<Vec<u8>> {
    read_bytes(path, "config", MAX_CONFIG_BYTES)
}

/// Decodes the file as UTF-8, or as its byte order mark says. Invalid sequences are replaced,
/// since they usually are in a comment. `file_kind` names the file in errors.
fn read_text(path: &Path, file_kind: &str) -> Result<String> {
    let bytes = read_bytes(path, file_kind, MAX_TEXT_BYTES)?;
    let path = path.display();
    ensure!(bytes.len() <= MAX_TEXT_BYTES, "the {file_kind} {path} is over 1 MiB, the size limit");
    let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!text.contains('\0'), "{path} line 1: expected UTF-8 text, found a NUL byte");
    Ok(text.into_owned())
}

/// Reads at most `max_bytes + 1` bytes, so that the caller can detect a larger file.
fn read_bytes(path: &Path, file_kind: &str, max_bytes: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(max_bytes as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| {
            format!("cannot read the {file_kind} {}; check the path", path.display())
        })?;
    Ok(bytes)
}
