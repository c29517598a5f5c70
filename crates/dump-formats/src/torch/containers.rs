//! Finds the tensors in the dictionaries, lists and objects of a parsed pickle.

use super::pickle::{Node, NodeId, Pickle};
use crate::members::check_member_capacity;
use dump_core::{ReadError, message};

/// The path of every tensor is stored, and its length also bounds the recursion.
const MAX_PATH_BYTES: usize = 1024;
/// The functions with which NumPy pickles an array.
const NUMPY_CONSTRUCTORS: [&str; 2] = ["_reconstruct", "_frombuffer"];

/// Returns the dotted path and the node of every tensor or array, in insertion order.
pub(super) fn find_tensors(pickle: &Pickle<'_>) -> Result<Vec<(String, NodeId)>, ReadError> {
    let is_visited = vec![false; pickle.node_count()];
    let mut search = Search { pickle, is_visited, path: String::new(), tensors: Vec::new() };
    search.visit_node(pickle.root)?;
    Ok(search.tensors)
}

struct Search<'a> {
    pickle: &'a Pickle<'a>,
    /// A container is searched once, because references can form cycles or repeat exponentially.
    is_visited: Vec<bool>,
    /// The path to the current node, with a dot before each component.
    path: String,
    tensors: Vec<(String, NodeId)>,
}

impl Search<'_> {
    fn visit_node(&mut self, mut id: NodeId) -> Result<(), ReadError> {
        let pickle = self.pickle;
        loop {
            if is_tensor(pickle, id) {
                check_member_capacity(self.tensors.len())?;
                self.tensors.push((self.path.get(1..).unwrap_or_default().to_owned(), id));
                return Ok(());
            }
            if std::mem::replace(&mut self.is_visited[id], true) {
                return Ok(());
            }
            // The state and the arguments of a dictionary's subclass repeat its items.
            id = match (pickle.get_items(id), pickle.get_state(id), &pickle[id]) {
                (items @ [_, ..], ..) => return self.visit_items(items.iter().copied()),
                (_, Some(state), _) => state,
                (.., Node::Call { arguments, .. }) => *arguments,
                (.., Node::Tuple(items)) => {
                    return self.visit_items(items.iter().map(|&item| (None, item)));
                }
                _ => return Ok(()),
            };
        }
    }

    fn visit_items(
        &mut self,
        items: impl Iterator<Item = (Option<NodeId>, NodeId)>,
    ) -> Result<(), ReadError> {
        let parent_length = self.path.len();
        for (index, (key, value)) in items.enumerate() {
            if self.pickle[value].is_scalar() {
                continue;
            }
            self.path.push('.');
            match key.map(|key| &self.pickle[key]) {
                Some(Node::String(name)) => self.path.push_str(name),
                Some(Node::Int(number)) => self.path.push_str(&number.to_string()),
                _ => self.path.push_str(&index.to_string()),
            }
            if self.path.len() > MAX_PATH_BYTES {
                return Err(ReadError::too_large(message!(
                    "format.torch.path_too_long",
                    "the path to a value exceeds the limit of %{limit} bytes",
                    limit = MAX_PATH_BYTES
                )));
            }
            self.visit_node(value)?;
            self.path.truncate(parent_length);
        }
        Ok(())
    }
}

/// Whether the node has numeric values, even if of a kind that is not read and must be reported.
fn is_tensor(pickle: &Pickle<'_>, id: NodeId) -> bool {
    match pickle[id] {
        Node::Persistent(_) => true,
        Node::Call { function, .. } => matches!(
            pickle[function],
            Node::Global(name) if name.starts_with("_rebuild_") || NUMPY_CONSTRUCTORS.contains(&name)
        ),
        _ => false,
    }
}
