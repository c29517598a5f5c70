//! `stack.json`: the Python stack of each call.

use super::json_stream::visit_members_ignoring_truncation;
use super::json_value::{as_items, as_str};
use crate::hook_key::{Direction, HookKey};
use dump_core::ReadError;
use dump_core::model::StackFrame;
use foldhash::HashMap;
use jiter::JsonValue;

/// The stacks of one rank's step.
#[derive(Clone, Debug, Default)]
pub struct Stacks {
    stacks: Vec<Vec<StackFrame>>,
    indices_by_key: HashMap<Box<str>, usize>,
}

impl Stacks {
    pub const FILE_NAME: &'static str = "stack.json";

    /// Parses `{key: [frames]}` or `{"0": [[keys], [frames]]}`. A truncated file yields its
    /// complete stacks.
    pub fn parse(bytes: &[u8]) -> Result<Self, ReadError> {
        let mut parsed = Self::default();
        // The first form repeats a stack for each call that has it.
        let mut indices_by_text = HashMap::<String, usize>::default();
        visit_members_ignoring_truncation(bytes, |key, value| {
            let (keys, frames) = match as_items(value) {
                [keys @ JsonValue::Array(_), frames] => {
                    (collect_strings(keys), collect_strings(frames))
                }
                _ => (vec![key], collect_strings(value)),
            };
            let index = *indices_by_text.entry(frames.concat()).or_insert_with(|| {
                parsed.stacks.push(frames.into_iter().filter_map(parse_frame).collect());
                parsed.stacks.len() - 1
            });
            parsed.indices_by_key.extend(keys.into_iter().map(|key| (key.into(), index)));
        })?;
        Ok(parsed)
    }

    /// Returns the frames of a call, innermost first. A backward call has those of its forward
    /// call, because its own stack shows only the start of the backward pass.
    pub fn get_frames(&self, key: &str) -> &[StackFrame] {
        if let Some(parsed_key) = HookKey::parse(key)
            && parsed_key.direction != Direction::Forward
        {
            let forward_frames =
                self.get_recorded_frames(&parsed_key.get_counterpart().to_string());
            if !forward_frames.is_empty() {
                return forward_frames;
            }
        }
        self.get_recorded_frames(key)
    }

    fn get_recorded_frames(&self, key: &str) -> &[StackFrame] {
        self.indices_by_key.get(key).map_or(&[], |&index| &self.stacks[index])
    }
}

fn collect_strings<'a>(list: &'a JsonValue<'_>) -> Vec<&'a str> {
    as_items(list).iter().filter_map(as_str).collect()
}

/// Parses `File {path}, line {n}, in {function}, \n {code}`.
fn parse_frame(text: &str) -> Option<StackFrame> {
    let (location, code) = text.split_once('\n').unwrap_or((text, ""));
    let (file, suffix) = location.strip_prefix("File ")?.rsplit_once(", line ")?;
    let line = suffix.split(',').next()?.trim().parse().ok()?;
    Some(StackFrame { file: file.to_owned(), line, code: code.trim().to_owned() })
}
