//! `construct.json`: the module that each call ran in.

use super::json_stream::visit_members_ignoring_truncation;
use super::json_value::{as_items, as_str, as_u64};
use crate::hook_key::{Direction, HookKey};
use dump_core::ReadError;
use dump_core::model::{ModuleNesting, StringInterner, Symbol};
use foldhash::HashMap;

/// Exceeds the depth of any model. It ends the traversal of parent links that form a cycle.
const MAX_DEPTH: usize = 256;

/// The module tree of one rank's step.
#[derive(Clone, Debug, Default)]
pub struct Construct {
    parents: StringInterner,
    nodes: HashMap<Box<str>, Node>,
}

#[derive(Clone, Copy, Debug)]
struct Node {
    parent: Option<Symbol>,
    micro_step: Option<u32>,
}

impl Construct {
    pub const FILE_NAME: &'static str = "construct.json";

    /// Parses `{key: parent}` or `{key: [parent, micro_step]}`. A truncated file yields its
    /// complete entries.
    pub fn parse(bytes: &[u8]) -> Result<Self, ReadError> {
        let Self { mut parents, mut nodes } = Self::default();
        visit_members_ignoring_truncation(bytes, |key, value| {
            let fields = as_items(value);
            let parent = match fields.first().and_then(as_str) {
                None | Some("") => None,
                Some(parent) => Some(parents.intern(parent)),
            };
            let micro_step = fields.get(1).and_then(as_u64).and_then(|step| step.try_into().ok());
            if parent.is_some() || micro_step.is_some() {
                nodes.insert(key.into(), Node { parent, micro_step });
            }
        })?;
        Ok(Self { parents, nodes })
    }

    /// Returns the key of the enclosing module, or a name such as `optimizer`. A call at the top
    /// level has no parent.
    pub fn get_parent(&self, key: &str) -> Option<&str> {
        Some(&self.parents[self.nodes.get(key)?.parent?])
    }

    /// Iterates over the ancestors of a call, innermost first.
    fn iter_ancestors(&self, key: &str) -> impl Iterator<Item = &str> {
        std::iter::successors(self.get_parent(key), |key| self.get_parent(key)).take(MAX_DEPTH)
    }

    /// Returns the micro-batch of a call or of its nearest ancestor. Only Megatron runs record it.
    pub fn find_micro_step(&self, key: &str) -> Option<u32> {
        let get_micro_step = |key: &str| self.nodes.get(key)?.micro_step;
        get_micro_step(key).or_else(|| self.iter_ancestors(key).find_map(get_micro_step))
    }

    /// Whether the call ran in the optimizer's step or in gradient clipping.
    pub fn is_in_optimizer(&self, key: &str) -> bool {
        self.iter_ancestors(key).any(|ancestor| matches!(ancestor, "optimizer" | "clip_grad"))
    }

    /// Describes the modules that enclose the call that is recorded under `key`.
    pub fn get_nesting(&self, key: &str) -> ModuleNesting<'_> {
        let is_backward = |ancestor| {
            HookKey::parse(ancestor)
                .is_some_and(|ancestor| ancestor.direction == Direction::Backward)
        };
        let get_path =
            |parent| HookKey::parse(parent).map_or(Some(parent), |parent| parent.module_path());
        ModuleNesting {
            parent_path: self.get_parent(key).and_then(get_path),
            backward_ancestor_depth: self.iter_ancestors(key).position(is_backward),
            is_in_optimizer: self.is_in_optimizer(key),
            micro_step: self.find_micro_step(key),
        }
    }
}
