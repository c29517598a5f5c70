//! The scopes of a step as a tree, with its phases, micro-steps and layers.

use crate::cache::Cacheable;
use dump_api::{ScopeNode, Structure};
use dump_core::NonFinite;
use dump_core::graph::scope::is_within;
use dump_core::model::{CallTable, Phase};
use dump_graph::StepStructure;
use foldhash::HashMap;
use std::collections::BTreeSet;

/// A deeper scope is counted in its ancestor at this depth.
const MAX_DEPTH: usize = 32;
const MAX_LISTED_CHILDREN: usize = 1000;
const ROOT_INDEX: usize = 0;
/// An estimate of a node's entry in its parent and of its allocations' headers.
const NODE_OVERHEAD_BYTES: usize = 32;

#[derive(Default)]
pub struct ScopeTree {
    /// The root has an empty path. A parent precedes its children.
    nodes: Vec<Node>,
    phases: BTreeSet<Phase>,
    micro_steps: BTreeSet<u32>,
    layers: BTreeSet<u32>,
}

#[derive(Default)]
struct Node {
    path: String,
    parent: usize,
    /// In the order of their first calls.
    children: Vec<usize>,
    /// Includes the descendants, as does `non_finite`.
    tensor_count: u64,
    non_finite: NonFinite,
}

impl Node {
    fn add_tensors(&mut self, tensor_count: u64, non_finite: NonFinite) {
        self.tensor_count += tensor_count;
        self.non_finite |= non_finite;
    }
}

impl ScopeTree {
    pub fn new(table: &CallTable, structure: &StepStructure) -> Self {
        let mut tree = Self { nodes: vec![Node::default()], ..Self::default() };
        let mut indices_by_path = HashMap::from_iter([("", ROOT_INDEX)]);
        for call in table.calls() {
            tree.phases.extend(structure.get_phase(call));
            tree.micro_steps.extend(structure.get_micro_step(call));
            tree.layers.extend(structure.get_layer(call));
            let scope = structure.get_scope(call);
            let index = match indices_by_path.get(scope) {
                Some(&index) => index,
                None => tree.insert_scope(scope, &mut indices_by_path),
            };
            for tensor in call.tensors() {
                tree.nodes[index].add_tensors(1, tensor.infer_non_finite());
            }
        }
        for index in (ROOT_INDEX + 1..tree.nodes.len()).rev() {
            let Node { parent, tensor_count, non_finite, .. } = tree.nodes[index];
            tree.nodes[parent].add_tensors(tensor_count, non_finite);
        }
        tree
    }

    /// Lists the tree in preorder, expanded down to `selected_scope`.
    pub fn describe(&self, selected_scope: &str) -> Structure {
        let mut scopes = Vec::new();
        self.list_children(&self.nodes[ROOT_INDEX], selected_scope, &mut scopes);
        Structure {
            scopes,
            phases: self.phases.iter().copied().collect(),
            micro_steps: self.micro_steps.iter().copied().collect(),
            layers: self.layers.iter().copied().collect(),
        }
    }

    /// Adds the missing nodes on the path to `scope`, and returns the index of the last.
    fn insert_scope<'a>(
        &mut self,
        scope: &'a str,
        indices_by_path: &mut HashMap<&'a str, usize>,
    ) -> usize {
        let path_ends = scope.match_indices('/').map(|(end, _)| end).chain([scope.len()]);
        let mut current = ROOT_INDEX;
        for end in path_ends.take(MAX_DEPTH) {
            let (parent, path) = (current, &scope[..end]);
            current = *indices_by_path.entry(path).or_insert_with(|| {
                let index = self.nodes.len();
                self.nodes.push(Node { path: path.to_owned(), parent, ..Node::default() });
                self.nodes[parent].children.push(index);
                index
            });
        }
        current
    }

    fn list_children(&self, parent: &Node, selected_scope: &str, scopes: &mut Vec<ScopeNode>) {
        let children = parent.children.iter().map(|&index| &self.nodes[index]);
        let total_count: u64 = children.clone().map(|child| child.tensor_count).sum();
        for child in children.take(MAX_LISTED_CHILDREN) {
            // Models are wrapped in cells with little else, so a dominant child is expanded too.
            let is_expanded =
                is_within(selected_scope, &child.path) || 2 * child.tensor_count > total_count;
            let listed_count =
                if is_expanded { child.children.len().min(MAX_LISTED_CHILDREN) } else { 0 };
            scopes.push(ScopeNode {
                path: child.path.clone(),
                tensor_count: child.tensor_count,
                non_finite: child.non_finite,
                child_count: child.children.len() as u64,
                listed_child_count: listed_count as u64,
            });
            if is_expanded {
                self.list_children(child, selected_scope, scopes);
            }
        }
    }
}

impl Cacheable for ScopeTree {
    fn estimate_bytes(&self) -> usize {
        let path_bytes: usize = self.nodes.iter().map(|node| node.path.len()).sum();
        path_bytes + self.nodes.len() * (size_of::<Node>() + NODE_OVERHEAD_BYTES)
    }
}
