//! A scope or a call, with its children, while the tree is being built.

use dump_api::ModelNodeKind;
use dump_core::model::CallId;
use itertools::Itertools;

pub struct Scope {
    pub kind: ModelNodeKind,
    /// The attribute of a module, or the number of a micro-step. It is empty for an operator.
    pub label: String,
    pub class: String,
    /// Empty for a node that has the path of its parent.
    pub module_path: String,
    /// The calls that this node stands for: an operator, and the records of modules.
    pub calls: Vec<CallId>,
    pub children: Vec<Scope>,
    /// Equal for siblings that are repetitions of each other.
    pub signature: u64,
}

impl Scope {
    pub fn new(kind: ModelNodeKind, children: Vec<Self>) -> Self {
        let [label, class, module_path] = Default::default();
        Self { kind, label, class, module_path, calls: Vec::new(), children, signature: 0 }
    }

    /// Lists the calls of this node and its descendants.
    pub fn list_calls(&self) -> Vec<CallId> {
        self.children.iter().flat_map(Self::list_calls).chain(self.calls.iter().copied()).collect()
    }

    /// Merges a module with its only child, and a phase with its only module. A module without
    /// children becomes a call.
    pub fn merge_only_child(&mut self) {
        use ModelNodeKind::{Call, MicroStep, Module, Phase};
        match (self.kind, &self.children[..]) {
            (Module, []) => return self.kind = Call,
            (Module, [only]) => {
                // A training wrapper has an empty path, and its attribute says nothing.
                let own_label = if self.module_path.is_empty() { "" } else { &self.label };
                self.label =
                    [own_label, &only.label].iter().filter(|part| !part.is_empty()).join(".");
                self.kind = only.kind;
            }
            (Phase | MicroStep, [only]) if only.kind == Module => {}
            _ => return,
        }
        let mut child = self.children.remove(0);
        child.calls.append(&mut self.calls);
        (self.calls, self.children) = (child.calls, child.children);
        if !child.class.is_empty() {
            self.class = child.class;
        }
        if !child.module_path.is_empty() {
            self.module_path = child.module_path;
        }
    }
}
