//! The names that the entries of a config's `kernels` are matched against.

use dump_core::config::NodeName;
use dump_core::model::{Call, CallKind};
use dump_core::names::mangle_name;
use dump_graph::StepStructure;
use dump_store::{Step, Store};
use foldhash::HashMap;
use std::cell::OnceCell;
use std::sync::Arc;

/// The names of the calls of one step. The graph files are read on first use.
pub struct NodeNames<'a> {
    store: &'a Store,
    step: &'a Step,
    graph_names: OnceCell<GraphNames>,
}

struct GraphNames {
    structure: Arc<StepStructure>,
    /// The name of each graph parameter, by its mangled name in the dump.
    parameters: HashMap<String, String>,
}

impl<'a> NodeNames<'a> {
    pub fn new(store: &'a Store, step: &'a Step) -> Self {
        Self { store, step, graph_names: OnceCell::new() }
    }

    pub fn get_name<'n>(&'n self, call: Call<'n>) -> NodeName<'n> {
        let names = self.graph_names.get_or_init(|| self.load_graph_names());
        let full_name = if call.kind() == CallKind::Parameter {
            names.parameters.get(call.op_name()).map(String::as_str)
        } else {
            names.structure.get_node(call).map(|matched| matched.node.full_name.as_str())
        };
        NodeName::from_call(call.op_type(), call.op_name(), full_name)
    }

    fn load_graph_names(&self) -> GraphNames {
        let structure = StepStructure::load(self.store, self.step);
        let parameters = structure
            .iter_graphs()
            .flat_map(|graph| &graph.parameters)
            .map(|parameter| (mangle_name(&parameter.name), parameter.name.clone()))
            .collect();
        GraphNames { structure, parameters }
    }
}
