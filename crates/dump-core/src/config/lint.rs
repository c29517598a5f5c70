//! Warns about keys that MindSpore silently ignores.

use super::json::{Node, Value};
use super::report::Report;
use super::{common, e2e};
use crate::message;
use crate::message::Message;
use foldhash::HashSet;

const BLOCKS: [(&str, &[&str]); 2] = [(common::BLOCK, common::KEYS), (e2e::BLOCK, e2e::KEYS)];
/// The minimum normalised Levenshtein similarity at which a known key is suggested.
const MIN_SIMILARITY: f64 = 0.7;

pub(super) fn check_keys(root: &Node<'_>, report: &mut Report) {
    check_block(root, &BLOCKS.map(|block| block.0), report);
    for (name, known_keys) in BLOCKS {
        if let Some(block) = root.get(name) {
            check_block(block, known_keys, report);
        }
    }
    if let Some(block) = root.get(e2e::BLOCK)
        && !matches!(block.value, Value::Object(_))
    {
        report.add_warning(
            block,
            message!(
                "config.expected_object",
                "Expected a block in braces, found %{found}.",
                found = block
            ),
        );
    }
}

fn check_block(block: &Node<'_>, known_keys: &[&str], report: &mut Report) {
    let mut seen = HashSet::default();
    for member in block.members().iter().rev() {
        if !seen.insert(&member.key) {
            report.add_warning(
                member,
                message!(
                    "config.key_duplicate",
                    "The key is given again further down, and only the last counts. Remove one."
                ),
            );
        } else if !known_keys.contains(&&*member.key) {
            report.add_warning(member, describe_unknown_key(&member.key, known_keys));
        }
    }
}

fn describe_unknown_key(key: &str, known_keys: &[&str]) -> Message {
    if matches!(key, "async_dump_settings" | "DumpSettings" | "DumpSettingsSpec") {
        return message!(
            "config.legacy_block",
            "Only MindSpore 1.2 and earlier read this block. Move its settings into \"common_dump_settings\"."
        );
    }
    if let Some((block, _)) = BLOCKS.iter().find(|block| block.1.contains(&key)) {
        return message!(
            "config.key_in_wrong_block",
            "MindSpore ignores this key here. Move it into \"%{block}\".",
            block = block
        );
    }
    let key = key.to_ascii_lowercase();
    let scored = known_keys
        .iter()
        .map(|known_key| (strsim::normalized_levenshtein(&key, known_key), known_key));
    match scored.filter(|(score, _)| *score >= MIN_SIMILARITY).max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((_, suggestion)) => message!(
            "config.key_misspelled",
            "MindSpore ignores this unknown key. Did you mean \"%{meant}\"?",
            meant = suggestion
        ),
        None => message!("config.key_unknown", "MindSpore ignores this unknown key. Remove it."),
    }
}
