//! Opens one step, and renders its diagram as text.

use dump_analysis::model::{ModelMarks, build_diagram};
use dump_api::{ModelDiagram, ModelNode, ModelNodeKind, ModelQuery};
use dump_core::model::Phase;
use dump_graph::StepGraph;
use dump_store::{Step, Store, TaskContext, Volume};
use dump_testkit::script::create_scripted_dump;
use dump_testkit::unpack_llama_dump;
use itertools::Itertools;
use std::path::Path;
use std::sync::Arc;
use tempfile::TempDir;

pub struct OpenStep {
    store: Arc<Store>,
    step: Arc<Step>,
    _index_directory: TempDir,
}

impl OpenStep {
    /// Opens `iteration` of the first rank of the run at `path`.
    pub fn open(path: &Path, iteration: u32) -> Self {
        let index_directory = tempfile::tempdir().unwrap();
        let store = Store::new(index_directory.path(), 256 << 20).unwrap();
        let (volume, task) = (Volume::scan(path).unwrap(), TaskContext::default());
        store.indexer.index_runs(volume.runs(), &task).unwrap();
        let run = &volume.runs()[0];
        let mut ids = run.get_steps().iter().map(|step| step.id).collect_vec().into_iter();
        let id = ids.find(|id| id.iteration == Some(iteration)).unwrap();
        let step = Arc::new(store.steps.load_step(run, id, &task).unwrap());
        Self { store, step, _index_directory: index_directory }
    }

    pub fn open_llama() -> Self {
        Self::open(&unpack_llama_dump(), 0)
    }

    /// The diagram needs only the index, so the dump is not kept.
    pub fn from_script(script: &str) -> Self {
        Self::open(create_scripted_dump(script).path(), 0)
    }

    pub fn create_graph(&self) -> StepGraph<'_> {
        StepGraph::new(&self.store, self.step.clone())
    }

    pub fn draw(&self, query: &ModelQuery) -> ModelDiagram {
        let graph = self.create_graph();
        build_diagram(&graph, &ModelMarks::load_non_finite(&graph), query)
    }

    /// Opens every scope of `phase`. Each repeat shows its member `member_index`.
    pub fn draw_phase(&self, phase: Phase, member_index: u32) -> ModelDiagram {
        let mut query = ModelQuery::default();
        loop {
            let mut diagram = self.draw(&query);
            let scopes = diagram.nodes.iter().filter(|node| node.phase == Some(phase));
            let scopes = scopes.filter(|node| node.kind.has_children());
            let open = scopes.map(|node| format!("{}:{member_index}", node.id)).join(",");
            if open == query.open {
                diagram.nodes.retain(|node| node.phase == Some(phase));
                return diagram;
            }
            query.open = open;
        }
    }
}

/// Formats the contents of the first node, such as `Gather layers×2(attn(MatMul Add)) head`.
pub fn format_outline(nodes: &[ModelNode]) -> String {
    let descendants = nodes[1..].iter().take_while(|node| node.depth > nodes[0].depth);
    let children = (1..)
        .zip(descendants)
        .filter(|(_, node)| node.depth == nodes[0].depth + 1 && node.kind != ModelNodeKind::Input);
    let mut parts = children.map(|(index, node)| {
        let count = node.members.as_ref().map(|members| format!("×{}", members.count));
        let title = format!("{}{}", node.label, count.unwrap_or_default());
        if node.is_open { format!("{title}({})", format_outline(&nodes[index..])) } else { title }
    });
    parts.join(" ")
}

/// Formats the edges for which `is_listed` holds, such as `Gather→attn`.
pub fn format_edges(
    diagram: &ModelDiagram,
    is_listed: impl Fn(&dump_api::ModelEdge) -> bool,
) -> String {
    let find_label = |id: &str| Some(&diagram.nodes.iter().find(|node| node.id == id)?.label);
    let edges = diagram.edges.iter().filter(|edge| is_listed(edge));
    let labels = edges.filter_map(|edge| find_label(&edge.source).zip(find_label(&edge.target)));
    labels.map(|(source, target)| format!("{source}→{target}")).join(" ")
}

/// Returns a script of kernels with the names `names`, each of which reads the one before it.
pub fn write_chain(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let calls = (2..).zip(names);
    calls
        .map(|(value, name)| format!("{} {value} 0.5 > {} 0.5", name.as_ref(), value + 1))
        .join(";")
}
