//! Parses the comments that map a node to Python: `# In file train.py:60, 12~22/    x = f(y)/`.

use dump_core::model::StackFrame;
use foldhash::HashMap;

const MAX_FRAMES_PER_NODE: usize = 256;
const FRAME_PREFIX: &str = "In file ";

/// The order in which a file lists the frames of a stack.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FrameOrder {
    InnermostFirst,
    OutermostFirst,
}

/// The frames of a graph, each parsed and stored once.
#[derive(Default)]
pub(super) struct FrameInterner<'a> {
    frames: Vec<StackFrame>,
    frames_by_line: HashMap<&'a str, Option<InternedFrame>>,
}

#[derive(Clone, Copy)]
struct InternedFrame {
    index: u32,
    is_user_code: bool,
}

/// One of the stacks of a node. A fused operator has one for each original operator.
#[derive(Default)]
struct CandidateStack {
    frame_indices: Vec<u32>,
    is_forward: bool,
    has_user_code: bool,
    is_reversed: bool,
}

impl CandidateStack {
    fn get_priority(&self) -> (bool, bool, bool) {
        (self.has_user_code, !self.frame_indices.is_empty(), self.is_forward)
    }
}

impl<'a> FrameInterner<'a> {
    /// Returns the frame indices of the most informative stack in `trace`, innermost first.
    pub fn parse_stack(&mut self, trace: &'a str, order: FrameOrder) -> Vec<u32> {
        let mut best = CandidateStack::default();
        let mut keep_if_better = |candidate: CandidateStack| {
            if candidate.get_priority() > best.get_priority() {
                best = candidate;
            }
        };
        let is_reversed = order == FrameOrder::OutermostFirst;
        let mut current = CandidateStack { is_reversed, ..CandidateStack::default() };
        for line in trace.lines().filter_map(|line| line.trim_start().strip_prefix('#')) {
            let line = line.trim_start();
            if line.starts_with("Corresponding") {
                let is_forward = line.contains("forward");
                keep_if_better(current);
                current = CandidateStack { is_forward, is_reversed, ..CandidateStack::default() };
            } else if line.starts_with("- ") {
                // A bulleted stack is innermost first in both file formats.
                let is_forward = current.is_forward;
                keep_if_better(current);
                current = CandidateStack { is_forward, ..CandidateStack::default() };
            }
            let line = line.trim_start_matches(['-', ' ']).trim_start_matches("inlined:");
            if let Some(line) = line.strip_prefix(FRAME_PREFIX)
                && let Some(frame) = self.intern_frame(line)
                && current.frame_indices.len() < MAX_FRAMES_PER_NODE
            {
                current.frame_indices.push(frame.index);
                current.has_user_code |= frame.is_user_code;
            }
        }
        keep_if_better(current);
        if best.is_reversed {
            best.frame_indices.reverse();
        }
        best.frame_indices.dedup_by_key(|&mut index| {
            let frame = &self.frames[index as usize];
            (frame.line, &frame.file)
        });
        best.frame_indices
    }

    pub fn into_frames(self) -> Vec<StackFrame> {
        self.frames
    }

    fn intern_frame(&mut self, line: &'a str) -> Option<InternedFrame> {
        *self.frames_by_line.entry(line).or_insert_with(|| {
            let frame = parse_frame(line)?;
            let index = self.frames.len() as u32;
            let is_user_code = !frame.is_framework();
            self.frames.push(frame);
            Some(InternedFrame { index, is_user_code })
        })
    }
}

/// Parses `{path}{position}/{code}/`. Returns `None` for a frame that spans a whole definition.
fn parse_frame(text: &str) -> Option<StackFrame> {
    // Both the path and the code can contain slashes, so search for the first valid position.
    let (file, (line, is_line_range, code)) = text
        .match_indices([':', '('])
        .find_map(|(offset, _)| Some((&text[..offset], parse_position(&text[offset + 1..])?)))?;
    let code = code.split("/<~~").next().unwrap_or(code).trim_end();
    let code = code.strip_suffix('/').unwrap_or(code).trim();
    let is_definition =
        ["def ", "async def ", "class ", "@"].iter().any(|prefix| code.starts_with(prefix));
    if is_line_range && is_definition {
        return None;
    }
    Some(StackFrame { file: file.into(), line, code: code.into() })
}

/// Splits `175)/code`, `60, 12~22/code` or `59~65/code` into the line number, whether it starts a
/// range of lines, and the code.
fn parse_position(text: &str) -> Option<(u32, bool, &str)> {
    let suffix = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let line = text[..text.len() - suffix.len()].parse().ok()?;
    let code = suffix.trim_start_matches(|c: char| c.is_ascii_digit() || "~, )".contains(c));
    let code = if code.is_empty() { code } else { code.strip_prefix('/')? };
    Some((line, suffix.starts_with('~'), code))
}
