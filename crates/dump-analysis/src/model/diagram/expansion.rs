//! Which nodes are open, and which member each repeat shows.

use crate::model::marks::ModelMarks;
use crate::model::structure::{ModelTree, NodeIndex, ROOT_INDEX};
use dump_api::{ModelNodeKind, ModelQuery};
use foldhash::{HashMap, HashSet};

/// The first view opens no further scope beyond this many nodes, about two screens of a chain.
const MAX_INITIAL_NODES: usize = 30;

pub struct Expansion<'a> {
    tree: &'a ModelTree,
    marks: &'a ModelMarks,
    focus: Option<NodeIndex>,
    open_ids: HashSet<u32>,
    /// By the id of a repeat.
    member_indices: HashMap<u32, usize>,
}

impl<'a> Expansion<'a> {
    /// An id in `query` that no node has is ignored, so a URL applies to any step.
    pub fn new(
        tree: &'a ModelTree,
        marks: &'a ModelMarks,
        focus: Option<NodeIndex>,
        query: &ModelQuery,
    ) -> Self {
        let (open_ids, member_indices) = Default::default();
        let mut expansion = Self { tree, marks, focus, open_ids, member_indices };
        expansion.open_main_scopes();
        let around_focus = focus.into_iter().flat_map(|node| tree.iter_ancestors(node).skip(1));
        expansion.open_ids.extend(around_focus.map(|node| tree.get_node(node).id));
        for entry in query.open.split(',') {
            let (id, member) = entry.split_once(':').unwrap_or((entry, ""));
            let Some(id) = parse_id(id) else { continue };
            expansion.open_ids.insert(id);
            expansion.member_indices.extend(member.parse().map(|index| (id, index)));
        }
        for id in query.closed.split(',').filter_map(parse_id) {
            expansion.open_ids.remove(&id);
        }
        expansion
    }

    /// Opens the first phase, and then each scope that holds most of the calls around it. With
    /// a focus, only those around it are opened.
    fn open_main_scopes(&mut self) {
        let tree = self.tree;
        let mut next = tree.get_node(ROOT_INDEX).children.first().copied();
        let mut node_count = 0;
        while let Some(node) = next {
            let contents = self.list_contents(node);
            if node_count > 0 && node_count + contents.len() > MAX_INITIAL_NODES {
                break;
            }
            node_count += contents.len();
            self.open_ids.insert(tree.get_node(node).id);
            let call_count: u64 =
                contents.iter().map(|&child| tree.get_node(child).call_count).sum();
            next = contents.into_iter().find(|&child| {
                let child = tree.get_node(child);
                self.focus.is_none()
                    && child.kind.has_children()
                    && 2 * child.call_count > call_count
            });
        }
    }

    pub fn is_open(&self, node: NodeIndex) -> bool {
        let node = self.tree.get_node(node);
        node.kind.has_children() && self.open_ids.contains(&node.id)
    }

    /// Returns the index of the requested member of `repeat`, or else of the one with the focus,
    /// the one in which a fault originates, or the first.
    pub fn select_member(&self, repeat: NodeIndex) -> usize {
        let members = &self.tree.get_node(repeat).children;
        if let Some(&index) = self.member_indices.get(&self.tree.get_node(repeat).id) {
            return index.min(members.len() - 1);
        }
        if let Some(focus) = self.focus
            && self.tree.contains(repeat, focus)
        {
            return members.partition_point(|&member| member <= focus).saturating_sub(1);
        }
        members
            .iter()
            .position(|&member| self.marks.get_mark(member).state.is_origin())
            .unwrap_or(0)
    }

    /// Lists the nodes that are drawn directly inside `node` while it is open.
    pub fn list_contents(&self, node: NodeIndex) -> Vec<NodeIndex> {
        let children = &self.tree.get_node(node).children;
        if !self.tree.get_node(node).kind.has_members() {
            return children.clone();
        }
        let member = children[self.select_member(node)];
        match self.tree.get_node(member).kind {
            ModelNodeKind::Call | ModelNodeKind::Repeat | ModelNodeKind::Loop => vec![member],
            _ => self.tree.get_node(member).children.clone(),
        }
    }
}

pub fn format_id(id: u32) -> String {
    format!("{id:08x}")
}

fn parse_id(text: &str) -> Option<u32> {
    u32::from_str_radix(text, 16).ok()
}
